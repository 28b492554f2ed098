"""What is refused, so that nothing trained is lost or mixed up."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import rubert_jax
from rubert_jax import RubertError
from tests.runs.reading import files, weights

SAMPLE = Path(rubert_jax.__file__).parent / "sample"


def test_a_second_run_in_a_live_runs_folder_is_refused(run, stopped, undisturbed, minute_config):
    refused = []

    def intrude():
        for command in (rubert_jax.run, rubert_jax.prepare):
            with pytest.raises(RubertError, match="another run is using") as error:
                command(minute_config, {"output": stopped})
            refused.append(error)

    run(stopped, at={9: intrude})
    assert len(refused) == 2
    assert weights(stopped) == weights(undisturbed)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("corpus.sources", SAMPLE / "news.txt"),
        ("corpus.cleaning", "paper"),
        ("vocabulary.size", 300),
        ("model.source", "google-bert/bert-base-uncased"),
        ("model.dropout", 0.2),
        ("examples.length", 16),
        ("train.batch_size", 16),
        ("seed", 1),
    ],
)
@pytest.mark.parametrize("command", [rubert_jax.run, rubert_jax.prepare])
def test_a_resume_with_a_changed_setting_is_refused_by_name(command, stopped, minute_config, key, value):
    before = files(stopped)
    with pytest.raises(RubertError, match=f"^{key} changed since"):
        command(minute_config, {"output": stopped, key: value})
    assert files(stopped) == before


def test_inputs_count_by_content_and_not_by_place(stopped, minute_config, tmp_path):
    text = shutil.copytree(SAMPLE, tmp_path / "text")
    model = shutil.copytree(minute_config.parent, tmp_path / "model")
    moved = {"output": stopped, "corpus.sources": text, "model.source": model}
    rubert_jax.prepare(minute_config, moved)

    with (text / "news.txt").open("a") as file:
        file.write("\naik aur jumla\n")
    sizes = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(sizes | {"num_hidden_layers": 2}))
    with pytest.raises(RubertError, match=r"^corpus\.sources, model\.source changed"):
        rubert_jax.prepare(minute_config, moved)


def test_other_weights_under_the_source_models_name_are_refused(run, stop, finished, tmp_path):
    settings = {"model.source": finished / "export", "model.from_scratch": False}
    second = stop(tmp_path / "second", 1, settings)
    rubert_jax.export(finished, tmp_path / "earlier", step=4)
    shutil.copy(tmp_path / "earlier/model.safetensors", finished / "export")
    with pytest.raises(RubertError, match=r"^model\.source changed"):
        run(second, settings)
    shutil.rmtree(finished)  # a source that is gone is no obstacle
    with pytest.raises(rubert_jax.Stopped):
        run(second, settings, at={2: lambda: signal.raise_signal(signal.SIGTERM)})


def test_a_finished_run_takes_neither_fewer_steps_nor_another_rate(run, finished):
    with pytest.raises(RubertError, match="is already at step 12"):
        run(finished, {"train.steps": 8})
    with pytest.raises(RubertError, match=r"train\.learning_rate changed"):
        run(finished, {"train.learning_rate": 1e-4})


def test_more_steps_keep_the_earlier_export(run, finished, undisturbed):
    (finished / "export-step-12").mkdir()  # not even this is written over
    assert run(finished, {"train.steps": 16}).scores["step"] == 16
    assert files(finished / "export-step-12-2") == files(undisturbed / "export")
    assert weights(finished) != weights(undisturbed)


def test_an_export_without_checkpoints_is_never_trained_over(run, finished, undisturbed):
    shutil.rmtree(finished / "checkpoints")
    assert run(finished).scores["step"] == 12
    with pytest.raises(RubertError, match="has an export but no checkpoint"):
        run(finished, {"train.steps": 16})
    assert weights(finished) == weights(undisturbed)
    assert rubert_jax.fill_mask(finished, "aaj [MASK] hai")


def test_no_command_writes_into_a_models_folder(finished, minute_config):
    model = finished / "export"
    before = files(model)
    for command in (rubert_jax.run, rubert_jax.prepare):
        with pytest.raises(RubertError, match="neither empty nor a run folder"):
            command(minute_config, {"output": model})
    with pytest.raises(RubertError, match="never overwrites"):
        rubert_jax.export(finished, model, step=4)
    assert files(model) == before
