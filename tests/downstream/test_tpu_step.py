"""A classifier's step, whose batches have no masked words, lowers for a TPU too."""

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding

from rubert_jax.downstream.finetuning import as_run
from rubert_jax.downstream.recipe import Recipe
from rubert_jax.downstream.texts import pack
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import with_classifier
from rubert_jax.training.mesh import AXIS, BY_ROW
from rubert_jax.training.step import Trainer
from tests import small


@pytest.mark.parametrize("passes", [1, 2])
def test_classifier_step_lowers_for_a_slice(passes):
    chips, rows, length = 16, 32, small.ARCHITECTURE.max_position_embeddings
    arch, _, tokenizer = with_classifier(small.model(), ["haan", "nahi"], seed=0)
    run = as_run(Recipe(length, rows, 10, 1e-4, 0), "bfloat16", chips)
    mesh = AbstractMesh((chips,), (AXIS,), axis_types=(AxisType.Auto,))
    trainer = Trainer(arch, run.train, mesh, Numerics("bfloat16"), passes, dropout=0.1)
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((rows, *x.shape[1:]), x.dtype, sharding=NamedSharding(mesh, BY_ROW)),
        pack([np.arange(5, 10)], np.array([1]), tokenizer.alphabet, length),
    )
    exported = jax.export.export(trainer.step, platforms=["tpu"])(trainer.abstract_state, batch)
    assert (exported.platforms, exported.nr_devices) == (("tpu",), chips)
