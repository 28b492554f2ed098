"""What crosses the network in a step, and whether the step lowers for a TPU."""

import math
import re

import pytest

import rubert_jax
from rubert_jax.config.training import TrainConfig
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.training.mesh import make_mesh, to_devices
from rubert_jax.training.step import Trainer
from tests import small

COLLECTIVE = r"= (.*?) (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("


def collectives(rows, *, shard_weights):
    """How many numbers each kind moves."""
    config, mesh = TrainConfig(batch_size=rows, shard_weights=shard_weights), make_mesh()
    trainer = Trainer(small.ARCHITECTURE, config, mesh, Numerics("bfloat16", on_cpu=True), 2, dropout=0.1)
    batch = to_devices(mesh, small.batches(rows).at(0), rows)
    moved = {}
    for shapes, kind in re.findall(
        COLLECTIVE, trainer.step.lower(trainer.abstract_state, batch).compile().as_text()
    ):
        sizes = (map(int, re.findall(r"\d+", shape)) for shape in re.findall(r"\[([\d,]*)\]", shapes))
        moved[kind] = moved.get(kind, 0) + sum(map(math.prod, sizes))
    return moved


@pytest.mark.parametrize("shard_weights", [False, True])
def test_only_weights_and_their_gradients_cross_between_devices_and_only_once(shard_weights):
    weights = sum(x.size for x in small.model().weights.values())
    moved = collectives(16, shard_weights=shard_weights)
    assert moved.keys() == ({"all-reduce", "all-gather"} if shard_weights else {"all-reduce"})
    assert all(count < weights + 100 for count in moved.values())
    # Logits or activations would grow with the batch.
    assert collectives(64, shard_weights=shard_weights) == moved


@pytest.fixture
def base(tmp_path):
    (tmp_path / "config.json").write_text(Architecture().model_dump_json())
    return {"model.source": tmp_path}


@pytest.mark.parametrize(
    ("tpu", "chips", "shard_weights"), [("v4-8", 4, False), ("v6e-256", 256, False), ("v5p-512", 256, True)]
)
def test_bert_base_lowers_for_one_host_and_for_256_chips(base, tpu, chips, shard_weights):
    plan = rubert_jax.plan("pod", base | {"train.shard_weights": shard_weights}, tpu=tpu)
    assert (plan.chips, plan.rows_per_chip) == (chips, 1024 // chips)
    assert 0.5e9 < plan.estimated_bytes < plan.chip_bytes


def test_a_batch_too_large_for_a_chip_is_planned_in_passes(base):
    plan = rubert_jax.plan("pod", base, tpu="v5litepod-1")
    assert plan.accumulation > 1
    assert plan.estimated_bytes < plan.chip_bytes


@pytest.mark.parametrize(
    ("tpu", "message"),
    [("v3-8", "unknown TPU type"), ("v6e-512", "up to 256"), ("v4-6", "multiple of 4"), ("v6e-12", "divide")],
)
def test_a_slice_that_cannot_work_is_refused(base, tpu, message):
    with pytest.raises(rubert_jax.RubertError, match=message):
        rubert_jax.plan("pod", base, tpu=tpu)
