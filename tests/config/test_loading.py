import re
from operator import attrgetter
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from rubert_jax.config.loading import SHIPPED, load_config, parse_overrides, setting_names
from rubert_jax.config.schema import Config
from rubert_jax.errors import RubertError


@pytest.mark.parametrize("name", sorted(file.stem for file in SHIPPED.glob("*.yaml")))
def test_every_shipped_config_loads_by_name(name):
    config = load_config(name)
    assert config.output == f"runs/{name}"
    assert config.corpus.sources


def test_the_paper_configs_hold_the_papers_recipe():
    names = ("paper-bilingual", "paper-multilingual", "paper-monolingual", "tiny-paper")
    configs = [load_config(name) for name in names]
    assert [config.train.learning_rate for config in configs] == [2e-5, 2e-5, 1e-4, 2e-5]
    assert [config.model.from_scratch for config in configs] == [False, False, True, False]
    for config in configs:
        train, examples = config.train, config.examples
        assert (train.steps, train.batch_size, train.warmup_share, train.weight_decay) == (
            10_000,
            32,
            0.1,
            0.01,
        )
        assert (train.embedding_rate_factor, train.bias_correction, train.export) == (1, False, "last")
        assert (examples.length, examples.pairs, examples.pack, examples.mask_rate) == (
            128,
            "paper",
            False,
            0.15,
        )
        assert "steps" in train.model_fields_set and "dropout" in config.model.model_fields_set
        assert (config.model.transfer, config.model.dropout) == ("keep-index", 0.1)
        assert (config.vocabulary.size, config.corpus.cleaning, len(config.corpus.sources)) == (
            30522,
            "paper",
            6,
        )


def test_a_file_extends_another_and_overrides_win(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: tiny\ntrain: {steps: 5, log_every: 3}\nmodel:\n")
    (tmp_path / "b.yaml").write_text("\ufeffextends: a.yaml\r\ntrain.steps: 7\r\nseed: 1\r\n")
    overrides = parse_overrides(("seed=2", "output=007", "corpus.sources=[x.txt, {path: y.csv, column: 2}]"))
    config = load_config(tmp_path / "b.yaml", overrides | {"train.learning_rate": "1e-4"})
    assert (config.train.steps, config.train.log_every, config.train.learning_rate) == (7, 3, 1e-4)
    assert (config.seed, config.output, config.model) == (2, "007", load_config("tiny").model)
    assert [(source.path, source.column) for source in config.corpus.sources] == [
        ("x.txt", None),
        ("y.csv", 2),
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.stepz": 1}, "unknown setting train.stepz; did you mean train.steps?"),
        ({"trian.steps": 1}, "did you mean train.steps?"),
        ({"batch_size": 1}, "did you mean train.batch_size?"),
        ({"train.dropout": 1}, "did you mean model.dropout?"),
        ({"corpus.sources": {"path": "x", "colum": "y"}}, "did you mean corpus.sources.column?"),
        ({"train.steps": "many"}, "train.steps: Input should be a valid integer"),
        ({"train.learning_rate": "nan"}, "train.learning_rate: "),
    ],
)
def test_a_wrong_setting_is_named_with_the_nearest_right_one(overrides, message):
    with pytest.raises(RubertError, match=re.escape(message)):
        load_config("tiny", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: c.yaml", "extends itself"),
        ("a: b\n c: d", r"not valid YAML.*line 2"),
        ("words", "not a config"),
    ],
)
def test_a_wrong_file_is_named(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(RubertError, match=rf"c\.yaml .*{message}"):
        load_config(tmp_path / "c.yaml")


def test_the_manual_lists_every_setting_with_its_default_and_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    listed = dict(re.findall(r"^\| `([\w.]+)` \| (.+?) \|", manual.partition("## Settings")[2], re.MULTILINE))
    sections = {"corpus", "vocabulary", "model", "examples", "train"}
    assert set(listed) == {name for name in setting_names() if name not in sections and name.count(".") < 2}
    for name, shown in listed.items():
        default = attrgetter(name)(Config(output="runs/NAME"))
        if default not in (None, ()):
            assert TypeAdapter(type(default)).validate_python(re.sub("[`,]", "", shown)) == default, name
