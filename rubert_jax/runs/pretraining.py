"""The training stage of a run folder: start or resume, and train to the last step."""

from pathlib import Path

from jax.sharding import Mesh

from rubert_jax.config.schema import Config
from rubert_jax.data.batches import Batches
from rubert_jax.data.dataset import open_split
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.weights import Model
from rubert_jax.progress import log
from rubert_jax.runs.changes import training_settings
from rubert_jax.runs.folder import RunFolder
from rubert_jax.training import hosts, tuning
from rubert_jax.training.checkpoints import Checkpoints, Notes
from rubert_jax.training.hardware import flops_per_row
from rubert_jax.training.loop import train
from rubert_jax.training.step import Trainer
from rubert_jax.transfer.start import starting_model


def make_trainer(config: Config, arch: Architecture, mesh: Mesh) -> Trainer:
    nm = tuning.choose_numerics(config.train.precision)
    if nm.on_cpu:
        tuning.keep_freed_memory()
    passes = tuning.choose_accumulation(config, arch, nm, devices=mesh.size, memory=tuning.device_memory())
    return Trainer(arch, config.train, mesh, nm, passes, config.model.dropout, config.seed)


def pretrain(config: Config, folder: RunFolder, dataset: Path, mesh: Mesh) -> Model:
    """Every host must call it. `dataset` is the folder's data set, on this host's disk."""
    tokenizer = folder.tokenizer()
    notes: Notes = {}
    with Checkpoints(folder.checkpoints, keep=config.train.keep_checkpoints) as checkpoints:
        if checkpoints.steps and (arch := folder.stages().architecture):
            trainer = make_trainer(config, arch, mesh)
            state, notes = checkpoints.resume(trainer.abstract_state)
            log.info("resuming from step %s", f"{checkpoints.steps[-1]:,}")
        elif folder.export.exists():
            raise RubertError(
                f"{folder.path} has an export but no checkpoint to go on from: choose another output"
            )
        else:
            arch, weights, _ = starting_model(config.model, tokenizer, seed=config.seed)
            trainer = make_trainer(config, arch, mesh)
            state = trainer.start(weights)
            del weights
        hosts.on_leader(lambda: folder.record(trained_with=training_settings(config), architecture=arch))

        if config.train.steps not in checkpoints.steps:
            log.info("%s", _describe(trainer, config))
            batches = Batches(
                open_split(dataset, "train"),
                tokenizer.alphabet,
                config.examples,
                batch_size=config.train.batch_size,
                seed=config.seed,
            )
            flops = config.train.batch_size * flops_per_row(arch, config.examples)
            state = train(
                trainer, state, notes, batches.at, checkpoints, folder=folder.path, flops_per_step=flops
            )
    return Model(arch, hosts.to_host(state.weights), tokenizer)


def _describe(trainer: Trainer, config: Config) -> str:
    passes = f", in {trainer.accumulation} passes" if trainer.accumulation > 1 else ""
    return (
        f"training on {trainer.mesh.size} x {trainer.mesh.devices[0].device_kind} in {trainer.numerics.dtype}: "
        f"{config.train.steps:,} steps of {config.train.batch_size:,} rows of {config.examples.length} tokens{passes}"
    )
