"""The `rubert` command, as a process."""

import json
import os
import socket
import subprocess
import sys

import pytest

import rubert_jax


def rubert(*arguments, **options):
    command = [sys.executable, "-m", "rubert_jax", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_help_loads_no_heavy_library():
    done = rubert("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "quickstart" in done.stdout
    assert "click" in loaded
    assert loaded.isdisjoint({"jax", "numpy", "pydantic", "pyarrow", "tokenizers"})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.stpes=3", "did you mean train.steps?"),
        ("corpus.sources=missing.txt", "missing.txt"),
        ("corpus.sources=empty.txt", "empty.txt"),
        ("corpus.sources=short.txt", "too small"),
        ("model.source=gpt", "gpt is not a BERT model"),
        ("model.source=someone/some-bert", "cannot download someone/some-bert"),
        ("train.batch_size=12", "does not divide among 8 devices"),
    ],
)
def test_bad_input_gets_one_line_and_trains_nothing(setting, message, minute_config, tmp_path):
    (tmp_path / "empty.txt").write_text("\n\n")
    (tmp_path / "short.txt").write_text("aap kaise hain\nmain theek hoon\n")
    (tmp_path / "gpt").mkdir()
    (tmp_path / "gpt" / "config.json").write_text('{"model_type": "gpt2"}')
    with socket.socket() as deaf:  # bound but not listening, as if there were no network
        deaf.bind(("127.0.0.1", 0))
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        done = rubert("run", minute_config, "output=run", setting, cwd=tmp_path, env=environment)
    assert done.returncode == 1
    *before, error = done.stderr.splitlines()
    assert error.startswith("error: ")
    assert message in error
    assert all("read as" in line for line in before)
    assert not (tmp_path / "run" / "dataset").exists()


def test_a_run_and_its_export_give_the_same_scores_and_guesses(minute_config, tmp_path):
    run, export = tmp_path / "run", tmp_path / "export"
    rubert_jax.run(minute_config, {"output": run})
    assert "step 12" in rubert("export", run, export, check=True).stdout
    assert "never overwrites" in rubert("export", run, export).stderr

    texts = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for number, text in enumerate(texts):
        text.write_text("".join(f"aaj {number} ghante {i} minute barish hui hai\n" for i in range(30)))
    scores = json.loads(rubert("evaluate", export, "--text", *texts, "--json", check=True).stdout)
    assert scores == pytest.approx(rubert_jax.evaluate(run, texts)._asdict())
    assert scores["pairs"] > rubert_jax.evaluate(run, texts[0]).pairs

    (guesses,) = rubert_jax.fill_mask(run, "Abbas school main [MASK] hai", top=3)
    printed = rubert("fill-mask", export, "Abbas school main [MASK] hai", "--top", 3, check=True).stdout
    assert printed.splitlines() == [f"{odds:.3f}  {token}" for token, odds in guesses]
