"""The training stage of a run folder: start or resume, and train to the last step."""

import math
from pathlib import Path

from jax.sharding import Mesh

from rubert_jax.config.schema import Config
from rubert_jax.data.batches import Batches
from rubert_jax.data.dataset import open_split
from rubert_jax.data.records import Split
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.heldout import EXAMPLES, Scorer
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.weights import Model, Weights
from rubert_jax.progress import log
from rubert_jax.runs.changes import source_digest, training_settings
from rubert_jax.runs.folder import RunFolder, Stages
from rubert_jax.training import hosts, tuning
from rubert_jax.training.checkpoints import Checkpoints
from rubert_jax.training.hardware import flops_per_row
from rubert_jax.training.loop import Validation, train
from rubert_jax.training.shelf import Notes
from rubert_jax.training.step import Trainer
from rubert_jax.transfer.start import starting_model

VALIDATION_SHARE = 0.01  # of the training time
VALIDATION_MASKS = 4000  # at least, even where that takes longer


def make_trainer(config: Config, arch: Architecture, mesh: Mesh) -> Trainer:
    nm = tuning.choose_numerics(config.train.precision)
    if nm.on_cpu:
        tuning.keep_freed_memory()
    passes = tuning.choose_accumulation(config, arch, nm, devices=mesh.size, memory=tuning.device_memory())
    return Trainer(arch, config.train, mesh, nm, passes, config.model.dropout, config.seed)


def pretrain(config: Config, folder: RunFolder, dataset: Path, mesh: Mesh) -> tuple[Model, int]:
    """The model to export, and its step. Every host must call it, with the folder's data set on its disk."""
    with Checkpoints(folder.checkpoints, keep=config.train.keep_checkpoints) as checkpoints:
        tokenizer = hosts.together(folder.tokenizer)
        trainer = _train(config, folder, dataset, tokenizer, checkpoints, mesh)
        like = trainer.abstract_state.weights
        weights, step = checkpoints.chosen_weights(like, best=config.train.export == "best")
    return Model(trainer.architecture, hosts.to_host(weights), tokenizer), step


def validation_rows(config: Config, arch: Architecture) -> int:
    """Scoring a token, with no backward pass, costs a third of training on one."""
    between = config.train.checkpoint_every * config.train.batch_size * config.examples.length
    tokens = max(3 * VALIDATION_SHARE * between, VALIDATION_MASKS / EXAMPLES.mask_rate)
    return math.ceil(tokens / min(EXAMPLES.length, arch.max_position_embeddings))


def _train(
    config: Config,
    folder: RunFolder,
    dataset: Path,
    tokenizer: TextTokenizer,
    checkpoints: Checkpoints,
    mesh: Mesh,
) -> Trainer:
    training, heldout = hosts.together(lambda: [open_split(dataset, name) for name in ("train", "heldout")])
    stages = Stages.model_validate(hosts.on_leader(lambda: folder.stages().model_dump()))
    if checkpoints.steps and (arch := stages.architecture):
        trainer = make_trainer(config, arch, mesh)
        state, notes = checkpoints.resume(trainer.abstract_state)
        log.info("resuming from step %s", f"{checkpoints.steps[-1]:,}")
        digest, rows = stages.source_digest, stages.validation_rows or validation_rows(config, arch)
    elif hosts.on_leader(folder.has_trained):
        raise RubertError(
            f"{folder.path} has an export but no checkpoint to go on from: choose another output"
        )
    else:
        arch, weights, _ = hosts.together(
            lambda: starting_model(config.model, tokenizer, training, seed=config.seed)
        )
        trainer = make_trainer(config, arch, mesh)
        state, notes = trainer.start(hosts.from_leader(weights)), Notes()
        del weights
        digest, rows = hosts.on_leader(lambda: source_digest(config.model)), validation_rows(config, arch)

    validation = _validation(trainer, tokenizer, heldout, mesh, rows)
    hosts.on_leader(
        lambda: folder.record(
            trained_with=training_settings(config),
            source_digest=digest,
            architecture=trainer.architecture,
            validation_rows=rows,
            exports_best=config.train.export == "best",
            finished_at=None,
        )
    )
    if config.train.steps not in checkpoints.steps:
        log.info("%s", _describe(trainer, config, mesh))
    size = config.train.batch_size
    batches = Batches(training, tokenizer.alphabet, config.examples, batch_size=size, seed=config.seed)
    flops = size * flops_per_row(arch, config.examples)
    train(
        trainer, state, notes, batches.at, checkpoints, validation, folder=folder.path, flops_per_step=flops
    )
    return trainer


def _validation(
    trainer: Trainer, tokenizer: TextTokenizer, heldout: Split, mesh: Mesh, rows: int
) -> Validation:
    scorer = Scorer(trainer.architecture, tokenizer.alphabet, heldout.records, mesh, trainer.numerics, rows)

    def score(weights: Weights) -> dict[str, float]:
        scores = scorer(weights)._asdict()
        return {f"heldout_{name}": x for name, x in scores.items() if name.endswith(("_loss", "_accuracy"))}

    return Validation(score, "heldout_masked_lm_loss")  # the next-sentence loss overfits long before


def _describe(trainer: Trainer, config: Config, mesh: Mesh) -> str:
    passes = f", in {trainer.accumulation} passes" if trainer.accumulation > 1 else ""
    return (
        f"training on {mesh.size} x {mesh.devices[0].device_kind} in {trainer.numerics.dtype}: "
        f"{config.train.steps:,} steps of {config.train.batch_size:,} rows "
        f"of {config.examples.length} tokens{passes}, with dropout {config.model.dropout:g}"
    )
