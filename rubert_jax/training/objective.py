"""Masked-word and next-sentence losses, as sums: only the whole batch knows what to divide by."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rubert_jax.data.rows import EMPTY, Batch
from rubert_jax.model import ops
from rubert_jax.model.bert import BertForPreTraining, Readout
from rubert_jax.model.dropout import NO_DROPOUT, Dropout
from rubert_jax.model.numerics import Numerics


class Tally(NamedTuple):
    loss: Float[Array, ""]
    correct: Int[Array, ""]
    examples: Int[Array, ""]


def labels_by_task(batch: Batch) -> dict[str, Int[Array, " _"]]:
    return {"masked_lm": batch.masked_labels.ravel(), "next_sentence": batch.pair_labels.ravel()}


def tally_batch(
    model: BertForPreTraining, batch: Batch, nm: Numerics, dropout: Dropout = NO_DROPOUT
) -> dict[str, Tally]:
    readouts = model(batch.tokens, batch.masked_places, batch.cls_places, nm, dropout)
    tasks = zip(labels_by_task(batch).items(), readouts, strict=True)
    return {task: _tally(readout, labels, nm) for (task, labels), readout in tasks}


def _tally(readout: Readout, labels: Int[Array, " slots"], nm: Numerics) -> Tally:
    filled = labels != EMPTY
    losses = jnp.where(filled, ops.cross_entropy(nm, *readout, jnp.maximum(labels, 0)), 0)
    return Tally(losses.sum(), (readout.logits(nm).argmax(-1) == labels).sum(), filled.sum())
