"""Whether a config lowers for a TPU slice, and estimates of its memory and time. It needs no TPU."""

from typing import NamedTuple

import jax
from jax.sharding import AbstractMesh, AxisType, NamedSharding

from rubert_jax.config.schema import Config
from rubert_jax.config.tpu import TpuType
from rubert_jax.data.batches import blank_batch
from rubert_jax.data.vocabulary import read_own_vocabulary
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.hub import read_architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.training import hardware, tuning
from rubert_jax.training.mesh import AXIS, BY_ROW
from rubert_jax.training.step import Trainer

CHIPS = {"v4": hardware.V4, "v5litepod": hardware.V5E, "v5p": hardware.V5P, "v6e": hardware.V6E}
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
    kind = TpuType.parse(tpu)
    chip, chips = CHIPS[kind.generation], kind.chips
    if chips > MOST_CHIPS:
        raise RubertError(f"{tpu} has {chips:,} chips, and a plan can be made for up to {MOST_CHIPS}")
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


def _architecture(config: Config) -> Architecture:
    """With the largest vocabulary that the corpus could give."""
    arch, vocabulary = read_architecture(config.model.source), config.vocabulary
    size = len(read_own_vocabulary(vocabulary.file)) if vocabulary.file else vocabulary.size
    if config.model.extends_vocabulary:
        size += arch.vocab_size
    keeps_rows = config.model.transfer == "keep-index" and not config.model.from_scratch
    return arch.with_vocabulary(max(size, arch.vocab_size) if keeps_rows else size)
