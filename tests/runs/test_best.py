"""A run that overfits exports its best checkpoint."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from etils import epath

import rubert_jax
from rubert_jax.model.architecture import Architecture
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.pretraining import validation_rows
from rubert_jax.runs.stored import load_checkpoint, load_model
from rubert_jax.training.loop import Validation
from rubert_jax.training.shelf import Notes, Shelf
from tests.runs.reading import flip_bytes, metrics, saved, weights

STEPS, EVERY = 320, 40
LOSS = "heldout_masked_lm_loss"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Far too many steps for a page of text."""
    text = tmp_path_factory.mktemp("page") / "page.txt"
    documents = (Path(rubert_jax.__file__).parent / "sample/news.txt").read_text().split("\n\n")
    text.write_text("\n\n".join(documents[:24]))
    train = {"steps": STEPS, "checkpoint_every": EVERY, "log_every": 25, "keep_checkpoints": 2}
    return {"corpus": {"sources": [str(text)], "heldout_share": 0.5}, "train": train}


@pytest.fixture(scope="module")
def _overfitted(run, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("overfitted")
    run(folder, settings)
    return folder


@pytest.fixture
def overfitted(_overfitted, tmp_path):
    return shutil.copytree(_overfitted, tmp_path / "run")


@pytest.fixture(scope="module")
def best(_overfitted):
    step = min((line for line in metrics(_overfitted) if LOSS in line), key=lambda line: line[LOSS])["step"]
    assert step <= STEPS - 2 * EVERY
    return step


def test_each_checkpoint_step_has_one_line_with_held_out_scores(overfitted):
    checkpoint_steps = list(range(EVERY, STEPS + 1, EVERY))
    assert [line["step"] for line in metrics(overfitted) if LOSS in line] == checkpoint_steps
    logged = sorted({1, *range(25, STEPS, 25), *checkpoint_steps})
    assert [line["step"] for line in metrics(overfitted)] == logged
    (events,) = overfitted.glob("tensorboard/events.*")
    assert events.read_bytes().count(LOSS.encode()) == len(checkpoint_steps)


def test_the_best_checkpoint_outlives_rotation_and_is_exported(overfitted, best, tmp_path):
    assert saved(overfitted) == [str(step) for step in (best, STEPS - EVERY, STEPS)]
    scores = json.loads((overfitted / "eval.json").read_text())
    assert scores["step"] == best
    logged = next(line[LOSS] for line in metrics(overfitted) if line["step"] == best)
    assert scores["masked_lm_loss"] == pytest.approx(logged)  # so small a held-out set is sampled whole
    card = (overfitted / "export/README.md").read_text()
    assert f"trained for {best} steps" in card
    assert f"| Whole words | {scores['hidden_words']} | {scores['word_accuracy']:.3f} |" in card
    assert f"The run went on to step {STEPS}" in card
    rubert_jax.export(overfitted, tmp_path / "by step", step=best)
    assert weights(tmp_path, "by step") == weights(overfitted)


def test_opening_the_run_gives_the_best(overfitted, best):
    model, step = load_checkpoint(RunFolder(overfitted))
    assert step == best
    np.testing.assert_equal(load_model(overfitted).weights, model.weights)
    shutil.rmtree(overfitted / "export")
    np.testing.assert_equal(load_model(overfitted).weights, model.weights)


def test_the_run_says_so_and_the_last_can_be_had_afterwards(run, settings, overfitted, best, caplog):
    caplog.set_level("INFO", "rubert_jax")
    of_best = weights(overfitted)
    run(overfitted, settings)
    assert f"the export is of step {best}" in caplog.text
    assert run(overfitted, settings | {"train.export": "last"}).scores["step"] == STEPS
    assert load_checkpoint(RunFolder(overfitted))[1] == STEPS
    assert weights(overfitted, f"export-step-{best}") == of_best != weights(overfitted)


def test_a_stop_does_not_change_which_is_best(run, stop, settings, overfitted, best, tmp_path):
    folder = stop(tmp_path / "stopped", best + 3, settings)
    assert load_checkpoint(RunFolder(folder))[1] == best
    run(folder, settings)
    assert (weights(folder), metrics(folder)) == (weights(overfitted), metrics(overfitted))


def test_a_damaged_best_gives_way_to_the_next(run, settings, overfitted, best, caplog):
    flip_bytes(overfitted / f"checkpoints/{best}")
    shutil.rmtree(overfitted / "export")
    assert run(overfitted, settings).scores["step"] in (STEPS - EVERY, STEPS)
    assert f"checkpoints/{best} is damaged" in caplog.text


def test_a_run_that_is_ended_where_it_stopped_scores_that_step_too(run, stopped):
    assert run(stopped, {"train.steps": 7}).scores["step"] == 7


def test_the_sample_stays_when_the_checkpoint_interval_changes(stop, stopped):
    rows = RunFolder(stopped).stages().validation_rows
    stop(stopped, 8, {"train.checkpoint_every": 100_000})
    assert RunFolder(stopped).stages().validation_rows == rows


def test_the_sample_costs_a_hundredth_of_training_but_has_thousands_of_masks():
    def rows(every):
        return validation_rows(
            rubert_jax.load_config("base", {"train.checkpoint_every": every}), Architecture()
        )

    config = rubert_jax.load_config("base")
    trained_tokens = 5000 * config.train.batch_size * config.examples.length
    assert rows(5000) * 128 / 3 == pytest.approx(0.01 * trained_tokens, rel=0.01)
    assert rows(1) * 128 * 0.15 >= 4000


def test_a_score_may_be_better_when_it_is_higher(tmp_path):
    shelf, validation = Shelf(epath.Path(tmp_path)), Validation(dict, "f1", higher_is_better=True)
    for step, f1 in enumerate([0.5, 0.7, 0.6, 0.4, 0.3], 1):
        shelf.begin(step)
        shelf.commit(step, Notes(cost=validation.cost({"f1": f1}, step)))
        shelf.rotate(2)
    assert shelf.ranked(best_first=True) == [2, 4, 5]
