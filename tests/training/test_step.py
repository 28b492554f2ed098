"""What must not change the loss or its gradients: packing, devices, accumulation, the order of tokens."""

import functools

import jax
import numpy as np
import pytest

from rubert_jax.config.training import TrainConfig
from rubert_jax.data.batches import blank_batch
from rubert_jax.data.rows import EMPTY, pad_rows
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import WORD_BIAS, WORD_EMBEDDINGS, bind
from rubert_jax.training.mesh import compiler_options, make_mesh, to_devices
from rubert_jax.training.step import Trainer
from tests import small

MODEL, BATCH = small.model(), small.batches(rows=16).at(0)
FLOAT32 = Numerics("float32", on_cpu=True)


def trainer(devices=1, nm=FLOAT32, accumulation=1, dropout=0.0, **settings):
    mesh = make_mesh(jax.devices()[:devices])
    return Trainer(MODEL.architecture, TrainConfig(**settings), mesh, nm, accumulation, dropout)


def gradients(batch, **options):
    made = trainer(**options)
    work = jax.jit(made.gradients, compiler_options=compiler_options(made.numerics))
    return jax.device_get(work(MODEL.weights, batch, np.int32(3)))


@functools.cache
def reference(dropout):
    return gradients(BATCH, dropout=dropout)


def assert_same(found, wanted, tolerance=1e-5):
    for ours, theirs in zip(found, wanted, strict=True):
        small.assert_close(ours, theirs, tolerance)


def unpacked(batch):
    """Each pair in a row of its own, with the same masks."""
    rows, slots = np.nonzero(np.arange(batch.cls_places.shape[1]) < batch.tokens.segment_ids.max(1)[:, None])
    alone = blank_batch(small.EXAMPLES, len(rows))
    for new, (row, slot) in enumerate(zip(rows, slots, strict=True)):
        own = batch.tokens.segment_ids[row] == slot + 1
        for target, source in zip(alone.tokens, batch.tokens, strict=True):
            target[new, : own.sum()] = source[row, own]
        masks = own[batch.masked_places[row]] & (batch.masked_labels[row] != EMPTY)
        alone.masked_places[new, masks] = batch.masked_places[row, masks] - batch.cls_places[row, slot]
        alone.masked_labels[new, masks] = batch.masked_labels[row, masks]
        alone.pair_labels[new, 0] = batch.pair_labels[row, slot]
    return alone


def test_packed_loss_and_gradients_equal_unpacked_ones():
    alone = unpacked(BATCH)
    assert len(alone.tokens.ids) > 1.3 * len(BATCH.tokens.ids)
    assert_same(gradients(alone), reference(0.0))


def test_rows_of_padding_count_for_nothing():
    assert_same(gradients(pad_rows(BATCH, 16), devices=2), reference(0.0))


@pytest.mark.parametrize(("devices", "accumulation"), [(8, 1), (1, 2), (1, 16), (2, 4)])
def test_devices_and_accumulation_change_nothing_even_with_dropout(devices, accumulation):
    assert_same(gradients(BATCH, devices=devices, accumulation=accumulation, dropout=0.1), reference(0.1))
    assert reference(0.1)[1] != reference(0.0)[1]


def test_bfloat16_gradients_are_float32s_to_rounding():
    assert_same(gradients(BATCH, nm=Numerics("bfloat16", on_cpu=True), dropout=0.1), reference(0.1), 0.02)


def test_the_accelerators_bfloat16_form_gives_those_gradients_too(monkeypatch):
    def widened(_, equation, a, b):  # the CPU has no bfloat16 kernel for some of an accelerator's products
        assert a.dtype == b.dtype == "bfloat16"
        return jax.numpy.einsum(
            equation, *jax.lax.optimization_barrier((a * np.float32(1), b * np.float32(1)))
        )

    monkeypatch.setattr(Numerics, "_product", widened)
    assert_same(gradients(BATCH, nm=Numerics("bfloat16"), dropout=0.1), reference(0.1), 0.02)


def test_a_permuted_vocabulary_gives_permuted_logits():
    order = np.random.default_rng(0).permutation(MODEL.architecture.vocab_size)
    permuted = MODEL.weights | {name: MODEL.weights[name][order] for name in (WORD_EMBEDDINGS, WORD_BIAS)}

    @jax.jit
    def logits(weights, ids):
        tokens = BATCH.tokens._replace(ids=ids)
        words, _ = bind(MODEL.architecture, weights)(
            tokens, BATCH.masked_places, BATCH.cls_places, Numerics()
        )
        return words.logits(Numerics())

    wanted = logits(MODEL.weights, BATCH.tokens.ids)[:, order]
    small.assert_close(logits(permuted, order.argsort()[BATCH.tokens.ids]), wanted, 1e-6)


def test_sharded_weights_take_the_same_steps_and_the_old_state_is_donated():
    def train(made):
        state = made.start(MODEL.weights)
        for _ in range(3):
            old, (state, _) = state, made.step(state, to_devices(made.mesh, BATCH, 16))
        assert all(x.is_deleted() for x in old.weights.values())
        return state

    settings = {"steps": 10, "learning_rate": 1e-3}
    whole, split = train(trainer(**settings)), train(trainer(8, shard_weights=True, **settings))
    assert split.first_moments["pooler.kernel"].addressable_shards[0].data.shape == (8, 64)
    small.assert_close(jax.device_get(split.weights), jax.device_get(whole.weights), 1e-5)
    assert np.abs(whole.weights["pooler.kernel"] - MODEL.weights["pooler.kernel"]).mean() > 1e-3
