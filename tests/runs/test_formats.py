"""Runs that earlier versions stored still open and resume. Those of later versions are refused."""

import json
import shutil
from pathlib import Path

import pytest

import rubert_jax
from rubert_jax import RubertError
from rubert_jax.runs.folder import FORMAT_VERSION
from tests.runs.reading import files, metrics


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path, monkeypatch):
    source = Path(__file__).parent / f"stored/format-{request.param}"
    monkeypatch.chdir(shutil.copytree(source, tmp_path / "stored"))
    return Path("run")


def test_a_stored_run_still_gives_its_guesses(stored):
    for text, guesses in json.loads(Path("guesses.json").read_text()).items():
        assert dict(rubert_jax.fill_mask(stored, text)[0]) == pytest.approx(guesses, rel=0.02)


def test_a_stored_run_resumes(run, stored, caplog):
    caplog.set_level("INFO", "rubert_jax")
    before, dataset = metrics(stored), files(stored / "dataset")
    result = run(stored, config="settings.yaml")
    assert "resuming from step 23" in caplog.text
    assert files(stored / "dataset") == dataset
    assert metrics(stored)[: len(before)] == before
    assert [line["step"] for line in metrics(stored)] == [1, 10, 20, 30, 40]
    assert metrics(stored)[-1]["loss"] < before[-1]["loss"]
    assert rubert_jax.fill_mask(result.export, "aaj [MASK] hai")


@pytest.mark.parametrize(("file", "kind"), [("run.json", "run"), ("dataset/metadata.json", "data set")])
def test_a_later_format_is_refused(run, stored, file, kind):
    recorded = json.loads((stored / file).read_text())
    assert recorded["format_version"] >= 1
    (stored / file).write_text(json.dumps(recorded | {"format_version": 99}))
    before = files(stored / "checkpoints")
    with pytest.raises(RubertError, match=f"is in {kind} format 99, .* upgrade it"):
        run(stored, config="settings.yaml")
    assert files(stored / "checkpoints") == before


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1, "prepared_from": 3}'])
def test_a_damaged_record_is_named(run, stored, text):
    (stored / "run.json").write_text(text)
    with pytest.raises(RubertError, match=r"run\.json is damaged"):
        run(stored, config="settings.yaml")
