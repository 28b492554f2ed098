"""Whether a config lowers for a TPU slice, and estimates of its memory and time. It needs no TPU."""

import re
from typing import NamedTuple

import jax
from jax.sharding import AbstractMesh, AxisType, NamedSharding

from rubert_jax.config.schema import Config
from rubert_jax.data.batches import blank_batch
from rubert_jax.data.vocabulary import read_own_vocabulary
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.hub import read_architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.training import hardware, tuning
from rubert_jax.training.mesh import AXIS, BY_ROW
from rubert_jax.training.step import Trainer

# A type's number counts chips, or the two cores of each.
GENERATIONS = {
    "v4": (hardware.V4, 2),
    "v5litepod": (hardware.V5E, 1),
    "v5e": (hardware.V5E, 1),
    "v5p": (hardware.V5P, 2),
    "v6e": (hardware.V6E, 1),
}
MOST_CHIPS = 256
ASSUMED_SHARE_OF_PEAK = 0.35


class Plan(NamedTuple):
    chips: int
    rows_per_chip: int
    accumulation: int
    estimated_bytes: float  # on each chip
    chip_bytes: float
    estimated_seconds: float  # for all the steps
    assumed_share_of_peak: float


def plan(config: Config, tpu: str) -> Plan:
    chip, chips = _parse_slice(tpu)
    rows = tuning.rows_per_device(config.train, chips)
    arch = _architecture(config)
    nm = Numerics("float32" if config.train.precision == "float32" else "bfloat16")
    passes = tuning.choose_accumulation(config, arch, nm, devices=chips, memory=chip.memory)
    mesh = AbstractMesh((chips,), (AXIS,), axis_types=(AxisType.Auto,))
    lower_for_tpu(Trainer(arch, config.train, mesh, nm, passes, config.model.dropout, config.seed), config)
    flops = config.train.steps * rows * hardware.flops_per_row(arch, config.examples)
    if nm.dtype == "float32":
        flops *= 6  # a TPU makes a float32 product out of six bfloat16 ones
    return Plan(
        chips=chips,
        rows_per_chip=rows,
        accumulation=passes,
        estimated_bytes=sum(tuning.memory_needed(config, arch, nm, devices=chips, rows=rows // passes)),
        chip_bytes=chip.memory,
        estimated_seconds=flops / (chip.flops * ASSUMED_SHARE_OF_PEAK),
        assumed_share_of_peak=ASSUMED_SHARE_OF_PEAK,
    )


def lower_for_tpu(trainer: Trainer, config: Config) -> jax.export.Exported:
    by_row = NamedSharding(trainer.mesh, BY_ROW)
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((config.train.batch_size, *x.shape[1:]), x.dtype, sharding=by_row),
        blank_batch(config.examples, 1),
    )
    return jax.export.export(trainer.step, platforms=["tpu"])(trainer.abstract_state, batch)


def _parse_slice(tpu: str) -> tuple[hardware.Chip, int]:
    found = re.fullmatch(rf"({'|'.join(GENERATIONS)})-(\d+)", tpu.lower())
    if not found:
        raise RubertError(f"unknown TPU type {tpu}: write it like v4-32, v5litepod-16, v5p-8 or v6e-8")
    chip, per_chip = GENERATIONS[found[1]]
    chips, odd = divmod(int(found[2]), per_chip)
    if odd or not 1 <= chips <= MOST_CHIPS or (chips % 4 and (chips, per_chip) != (1, 1)):
        raise RubertError(
            f"{tpu} is not a slice that can be planned: it needs a multiple of 4 chips, up to {MOST_CHIPS}"
        )
    return chip, chips


def _architecture(config: Config) -> Architecture:
    """With the largest vocabulary that the corpus could give."""
    arch, vocabulary = read_architecture(config.model.source), config.vocabulary
    size = len(read_own_vocabulary(vocabulary.file)) if vocabulary.file else vocabulary.size
    if config.model.extends_vocabulary:
        size += arch.vocab_size
    keeps_rows = config.model.transfer == "keep-index" and not config.model.from_scratch
    return arch.with_vocabulary(max(size, arch.vocab_size) if keeps_rows else size)
