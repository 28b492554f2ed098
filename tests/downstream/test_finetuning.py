import json
import os
import shutil
import signal

import jax
import pytest
from safetensors.numpy import load_file

import rubert_jax
from rubert_jax import RubertError, Stopped
from rubert_jax.downstream import finetuning
from rubert_jax.downstream.texts import Epochs
from rubert_jax.training import tuning
from rubert_jax.training.mesh import make_mesh
from tests.runs.cluster import on_hosts

RAW_TEXTS = [
    "Yeh phone ACHA hai!",
    "",
    "@bekar acha https://bura.com/kab 0300-1234567 &amp; 😂",
    "یہ فون بہت اچھا ہے",
    "[SEP] bura [PAD] [MASK]\nkal",
    "aur " * 140 + "bekar",  # longer than a training row
    "bura " * 100 + "acha " * 400,  # longer than the model
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_classifier_learns_and_reports(finished):
    folder, report = finished
    assert json.loads((folder / "eval.json").read_text()) == report._asdict()
    assert report.labels == ["=sawal", "khush", "naraz"]
    assert 0.9 < report.macro_f1 <= report.macro_f1_interval[1]
    assert (report.rows, report.rows_seen_in_training) == (sum(map(sum, report.confusion_matrix)), 3)


def test_export_is_of_the_best_validation_step(finished):
    folder, report = finished
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    scores = [(line["validation_macro_f1"], line["step"]) for line in lines if "validation_macro_f1" in line]
    assert max(scores) == (report.validation_macro_f1, report.step)
    assert not (folder / "checkpoints").exists()
    assert not [key for key in load_file(folder / "model.safetensors") if key.startswith("cls.")]


def test_pipeline_predicts_the_same_on_raw_text(finished, reviews):
    pytest.importorskip("torch")
    import transformers

    folder, _ = finished
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(loading.values())
    texts = RAW_TEXTS + [text for text, _ in reviews(20, 5)]
    theirs = transformers.pipeline("text-classification", model=str(folder), truncation=True)(texts)
    ours = list(rubert_jax.predict(folder, texts))
    assert [each.label for each in ours] == [each["label"] for each in theirs]
    assert [each.probability for each in ours] == pytest.approx([each["score"] for each in theirs], abs=1e-5)
    assert model.num_labels == 3


def test_interrupted_finetuning_resumes_to_the_same_model_whatever_the_test_file(
    settings, finished, write_table, reviews, tmp_path, monkeypatch, messages
):
    at = Epochs.at

    def stop_at_step_7(self, step, *args, **options):
        if step == 7:
            os.kill(os.getpid(), signal.SIGTERM)
        return at(self, step, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Epochs, "at", stop_at_step_7)
        rubert_jax.finetune(**settings, output=tmp_path)
    with pytest.raises(RubertError, match="with another learning rate"):
        rubert_jax.finetune(**settings | {"learning_rate": 1e-3}, output=tmp_path)
    rubert_jax.finetune(**settings | {"test": write_table(reviews(9, 3))}, output=tmp_path)
    assert "resuming from step 7" in messages.text
    assert (tmp_path / "model.safetensors").read_bytes() == (finished[0] / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def brief(settings, tmp_path_factory):
    """Settings under which rounding has no time to grow, and the weights that they give."""
    few_steps = settings | {"epochs": 0.5, "batch_size": 64, "learning_rate": 1e-3}
    folder = tmp_path_factory.mktemp("brief")
    rubert_jax.finetune(**few_steps, output=folder)
    weights = load_file(folder / "model.safetensors")
    return few_steps, {name: pytest.approx(weight, abs=1e-5) for name, weight in weights.items()}


def test_a_step_cut_into_passes_gives_the_same_model(brief, tmp_path, monkeypatch):
    settings, weights = brief
    monkeypatch.setattr(tuning, "CPU_ACTIVATION_BYTES", 1)
    monkeypatch.setattr(finetuning, "make_mesh", lambda: make_mesh(jax.devices()[:1]))
    rubert_jax.finetune(**settings, output=tmp_path)
    assert load_file(tmp_path / "model.safetensors") == weights


def test_two_hosts_give_the_same_model(brief, tmp_path):
    settings, weights = brief
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if name != "model"]
    leader, other = on_hosts([["finetune", settings["model"], *options, f"--output={tmp_path}"]] * 2)
    assert (leader.returncode, other.returncode) == (0, 0)
    assert "macro-F1" in leader.stdout
    assert "macro-F1" not in other.stdout
    assert load_file(tmp_path / "model.safetensors") == weights


def test_a_classifier_learns_other_labels_with_no_word_of_pretraining_heads(
    settings, finished, write_table, reviews, tmp_path, messages
):
    rows = [[text, "haan" if label == "khush" else "nahi"] for text, label in reviews(400, 0)]
    other = {"model": finished[0], "train": write_table(rows), "test": None}
    report = rubert_jax.finetune(**settings | other, output=tmp_path)
    assert report.labels == ["haan", "nahi"]
    assert report.macro_f1 > 0.9
    assert "untrained" not in messages.text


def test_finished_folder_is_never_overwritten(settings, finished, write_table, reviews, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    before = contents(folder)
    assert rubert_jax.finetune(**settings, output=folder) == finished[1]
    for change, cause in [
        ({"epochs": 1}, "number of steps"),
        ({"train": write_table(reviews(400, 9))}, "train"),
    ]:
        with pytest.raises(RubertError, match=f"with another {cause}"):
            rubert_jax.finetune(**settings | change, output=folder)
    assert contents(folder) == before
    (folder / "eval.json").unlink()
    with pytest.raises(RubertError, match="lost some of its files"):
        rubert_jax.finetune(**settings, output=folder)


def test_other_folders_and_bad_settings_are_refused(settings, source_model, tmp_path):
    with pytest.raises(RubertError, match="neither empty nor"):
        rubert_jax.finetune(**settings, output=source_model)
    with pytest.raises(RubertError, match=r"epochs: .*greater than 0"):
        rubert_jax.finetune(**settings | {"epochs": 0}, output=tmp_path)
    with pytest.raises(RubertError, match="is not a classifier"):
        rubert_jax.predict(source_model, ["acha"])


def test_masks_are_guessed_as_in_transformers(source_model):
    pytest.importorskip("torch")
    import transformers

    text = "yeh [MASK] bohat [MASK] hai"
    theirs = transformers.pipeline("fill-mask", model=str(source_model))(text)
    for ours, guesses in zip(rubert_jax.fill_mask(source_model, text), theirs, strict=True):
        assert [each.probability for each in ours] == pytest.approx(
            [each["score"] for each in guesses], abs=1e-5
        )
