"""The stages of a run, in order."""

import contextlib
import logging
from pathlib import Path
from typing import NamedTuple

from jax.sharding import Mesh

from rubert_jax import storage
from rubert_jax.config.schema import Config
from rubert_jax.data.dataset import open_split
from rubert_jax.downstream.fill_mask import guess_masks
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.heldout import score
from rubert_jax.model.weights import Model
from rubert_jax.progress import log
from rubert_jax.runs.changes import changed, training_settings
from rubert_jax.runs.finishing import finish, is_finished
from rubert_jax.runs.fitting import with_choices
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.preparing import claimed, prepare_folder
from rubert_jax.runs.pretraining import pretrain
from rubert_jax.training import hosts, tuning
from rubert_jax.training.mesh import make_mesh

SAMPLES = ("abbas school main [MASK] hai", "aaj mausam bohat [MASK] hai", "mujhe samajh [MASK] aa raha")


class RunResult(NamedTuple):
    export: str  # the PyTorch folder
    scores: dict[str, float]  # as in eval.json
    samples: dict[str, list[str]]  # a few masked sentences, and the model's best guesses


def run(config: Config) -> RunResult:
    tuning.tune_process()
    hosts.join_cluster()
    if not hosts.is_leader():
        log.setLevel(logging.ERROR)
    _require_same_settings(config)
    mesh = make_mesh()
    tuning.rows_per_device(config.train, mesh.size)
    folder = hosts.together(lambda: RunFolder(config.output))

    with contextlib.ExitStack() as stack:
        hosts.on_leader(lambda: stack.enter_context(claimed(folder)))
        hosts.require_shared(folder.path)
        chosen = hosts.on_leader(lambda: prepare_folder(config, folder, for_training=True))
        config = with_choices(config, chosen)
        if hosts.on_leader(lambda: is_finished(folder, config.train)):
            log.info("training, scores and export are current")
        else:
            dataset = hosts.together(lambda: stack.enter_context(storage.on_disk(folder.dataset)))
            _train_and_export(config, folder, dataset, mesh)
        scores, samples = hosts.on_leader(
            lambda: [folder.read_json(f"{name}.json") for name in ("eval", "samples")]
        )
    if scores["step"] != config.train.steps:
        log.info(
            "the export is of step %s, whose held-out loss was the lowest; train.export=last takes step %s",
            f"{scores['step']:,}",
            f"{config.train.steps:,}",
        )
    return RunResult(str(folder.export), scores, samples)


def _train_and_export(config: Config, folder: RunFolder, dataset: Path, mesh: Mesh) -> None:
    model, step = pretrain(config, folder, dataset, mesh)
    heldout = open_split(dataset, "heldout").records
    scores = score(model, heldout, mesh, tuning.choose_numerics(config.train.precision))
    hosts.on_leader(
        lambda: finish(folder, model, scores, _samples(model), step=step, last=config.train.steps)
    )


def _samples(model: Model) -> dict[str, list[str]]:
    room = model.architecture.max_position_embeddings - 2
    texts = [text for text in SAMPLES if len(model.tokenizer.encode(text)) <= room]
    guesses = guess_masks(model, texts) if texts else []
    return {text: [guess.token for guess in masks[0]] for text, masks in zip(texts, guesses, strict=True)}


def _require_same_settings(config: Config) -> None:
    """Hosts that disagree would hang, or mix two runs. Only paths may differ."""
    own = training_settings(config) | {f"train.{key}": str(value) for key, value in config.train}
    own |= {"seed": config.seed, "model.source": None}
    first, *others = hosts.on_every_host(lambda: own)
    if keys := sorted({key for other in others for key in changed(first, other)}):
        raise RubertError(f"the hosts differ in {', '.join(keys)}: give each the same command")
