"""Steps and dropout follow the corpus, unless they are given."""

import json

import pytest
import yaml

import rubert_jax
from rubert_jax.runs.fitting import choose, with_choices
from rubert_jax.runs.folder import RunFolder
from tests.runs.reading import metrics


@pytest.mark.parametrize(
    ("name", "tokens", "given", "wanted"),
    [
        ("base", 2_000, {}, (100, 25, 0.1)),
        ("base", 60_000, {}, (367, 92, 0.1)),
        ("base", 2_000_000, {}, (10_000, 500, 0.1)),
        ("base", 2_000_000, {"train.steps": 1750}, (1750, 500, 0)),
        ("base", 85_000_000, {}, (10_000, 500, 0)),
        ("pod", 85_000_000, {}, (10_000, 1000, 0.1)),
        ("base", 60_000, {"train.steps": 10_000, "model.dropout": 0}, (10_000, 500, 0)),
        ("base", 85_000_000, {"model.dropout": 0.1}, (10_000, 500, 0.1)),
        ("paper-bilingual", 60_000, {}, (10_000, 500, 0.1)),
        ("paper-bilingual", 85_000_000, {}, (10_000, 500, 0.1)),
    ],
)
def test_a_small_corpus_gets_fewer_steps_and_a_large_one_no_dropout(name, tokens, given, wanted, tmp_path):
    (tmp_path / "corpus.json").write_text(json.dumps({"tokens": {"train": tokens}}))
    config = rubert_jax.load_config(name, given)
    config = with_choices(config, choose(config, RunFolder(tmp_path)))
    assert (config.train.steps, config.train.checkpoint_every, config.model.dropout) == wanted


def test_a_run_records_its_choices_and_keeps_its_dropout_when_it_is_lengthened(run, minute_config, tmp_path):
    settings = json.loads(minute_config.read_text())
    del settings["model"]["dropout"], settings["train"]["steps"], settings["train"]["checkpoint_every"]
    settings["corpus"]["sources"] = [str(tmp_path / "page.txt")]
    (tmp_path / "page.txt").write_text("".join(f"aaj {n} ghante barish hui hai\n\n" for n in range(90)))
    (config := tmp_path / "open.yaml").write_text(json.dumps(settings))

    def ran(given):
        run(tmp_path / "run", given, config=config)
        recorded = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
        assert metrics(tmp_path / "run")[-1]["step"] == recorded["train"]["steps"]
        return recorded["train"]["steps"], recorded["model"]["dropout"]

    assert ran({"train.steps": 2}) == (2, 0)
    assert ran({}) == (100, 0)
    assert ran({"train.steps": 104}) == (104, 0)
    assert ran({}) == (104, 0)
