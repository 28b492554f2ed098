"""The last stage of a run folder: its scores, sample guesses and export."""

import hashlib

from etils import epath

from rubert_jax import storage
from rubert_jax.config.training import TrainConfig
from rubert_jax.evaluation.heldout import Scores
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import Model
from rubert_jax.progress import log
from rubert_jax.runs.card import model_card
from rubert_jax.runs.folder import RunFolder

_WEIGHTS = "model.safetensors"


def is_finished(folder: RunFolder, config: TrainConfig) -> bool:
    stages = folder.stages()
    outputs = (folder.export / _WEIGHTS, folder.path / "eval.json", folder.path / "samples.json")
    return (
        stages.finished_at == config.steps
        and stages.exports_best == (config.export == "best")
        and all(path.exists() for path in outputs)
    )


def finish(
    folder: RunFolder, model: Model, scores: Scores, samples: dict[str, list[str]], *, step: int, last: int
) -> None:
    """`model` is that of `step`, in a run that trained to `last`."""
    folder.write_json("eval.json", {**scores._asdict(), "step": step})
    folder.write_json("samples.json", samples)
    with storage.staged(folder.path) as scratch:
        export_model(model, scratch / folder.export.name, card=model_card(folder, step))
        _keep_earlier_export(folder, epath.Path(scratch) / folder.export.name)
        folder.record(exported_step=None)
    folder.record(exported_step=step, finished_at=last)


def _keep_earlier_export(folder: RunFolder, new: epath.Path) -> None:
    step, old = folder.stages().exported_step, folder.export
    if step is not None and (old / _WEIGHTS).exists() and _digest(old / _WEIGHTS) != _digest(new / _WEIGHTS):
        place = storage.free_name(folder.path / f"export-step-{step}")
        storage.move(old, place)
        log.info("the earlier export is now in %s", place)


def _digest(path: epath.Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
