"""The stages of a run, in order."""

import contextlib
import logging
import time
import uuid
from pathlib import Path
from typing import NamedTuple

import jax
from jax.sharding import Mesh

from rubert_jax import storage
from rubert_jax.config.schema import Config
from rubert_jax.data.dataset import open_split
from rubert_jax.downstream.fill_mask import guess_masks
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.heldout import score
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import Model
from rubert_jax.progress import log
from rubert_jax.runs.card import model_card
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.preparing import claimed, prepare_folder
from rubert_jax.runs.pretraining import pretrain
from rubert_jax.training import hosts, tuning
from rubert_jax.training.mesh import make_mesh

SAMPLES = ("abbas school main [MASK] hai", "aaj mausam bohat [MASK] hai", "mujhe samajh [MASK] aa raha")
SECONDS_TO_SEE_A_FILE = 10  # a network file system shows one host's file to another a little late


class RunResult(NamedTuple):
    export: str  # the PyTorch folder
    scores: dict[str, float]  # as in eval.json
    samples: dict[str, list[str]]  # a few masked sentences, and the model's best guesses


def run(config: Config) -> RunResult:
    tuning.tune_process()
    hosts.join_cluster()
    if not hosts.is_leader():
        log.setLevel(logging.ERROR)
    mesh = make_mesh()
    tuning.rows_per_device(config.train, mesh.size)
    folder = RunFolder(config.output)

    with contextlib.ExitStack() as stack:
        hosts.on_leader(lambda: stack.enter_context(claimed(folder)))
        _require_shared(folder)
        hosts.on_leader(lambda: prepare_folder(config, folder, for_training=True))
        if hosts.on_leader(lambda: _is_finished(config, folder)):
            log.info("training, scores and export are current")
        else:
            _train_and_export(config, folder, stack.enter_context(storage.on_disk(folder.dataset)), mesh)
        scores, samples = hosts.on_leader(
            lambda: [folder.read_json(f"{name}.json") for name in ("eval", "samples")]
        )
    return RunResult(str(folder.export), scores, samples)


def _is_finished(config: Config, folder: RunFolder) -> bool:
    outputs = (folder.export, folder.path / "eval.json", folder.path / "samples.json")
    return folder.stages().exported_step == config.train.steps and all(path.exists() for path in outputs)


def _train_and_export(config: Config, folder: RunFolder, dataset: Path, mesh: Mesh) -> None:
    model = pretrain(config, folder, dataset, mesh)
    scores = score(
        model, open_split(dataset, "heldout").records, mesh, tuning.choose_numerics(config.train.precision)
    )
    hosts.on_leader(lambda: folder.write_json("eval.json", {**scores._asdict(), "step": config.train.steps}))
    hosts.on_leader(lambda: _export(model, folder, config.train.steps))


def _export(model: Model, folder: RunFolder, step: int) -> None:
    texts = [
        text
        for text in SAMPLES
        if len(model.tokenizer.encode(text)) + 2 <= model.architecture.max_position_embeddings
    ]
    guesses = guess_masks(model, texts) if texts else []
    folder.write_json(
        "samples.json",
        {text: [guess.token for guess in masks[0]] for text, masks in zip(texts, guesses, strict=True)},
    )
    earlier = folder.stages().exported_step
    if earlier not in (None, step) and folder.export.exists():  # the run was given more steps
        storage.copy_tree(folder.export, folder.path / f"export-step-{earlier}")
    folder.record(exported_step=None)
    with storage.staged(folder.path) as scratch:
        export_model(model, scratch / folder.export.name, card=model_card(folder, step))
    folder.record(exported_step=step)


def _require_shared(folder: RunFolder) -> None:
    if jax.process_count() == 1:
        return
    probe = folder.path / f".probe-{hosts.on_leader(lambda: uuid.uuid4().hex)}"

    def sees_probe() -> bool:
        deadline = time.monotonic() + SECONDS_TO_SEE_A_FILE
        while not probe.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        return probe.exists()

    hosts.on_leader(lambda: storage.write_whole(probe, "probe"))
    seen = hosts.on_every_host(sees_probe)
    hosts.on_leader(probe.unlink)
    if not all(seen):
        raise RubertError(
            f"the {len(seen)} hosts do not share {folder.path}: set output to a gs:// path or a network folder"
        )
