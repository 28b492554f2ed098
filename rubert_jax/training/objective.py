"""Each task's losses, slot by slot: only the whole batch knows what to divide by."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rubert_jax.data.rows import EMPTY, Batch
from rubert_jax.model import ops
from rubert_jax.model.bert import Bert, Readout
from rubert_jax.model.dropout import NO_DROPOUT, Dropout
from rubert_jax.model.numerics import Numerics


class Outcome(NamedTuple):
    losses: Float[Array, "rows slots"]  # 0 where the label is `EMPTY`
    guesses: Int[Array, "rows slots"]


def labels_by_task(batch: Batch) -> dict[str, Int[Array, "rows _"]]:
    if not batch.masked_labels.shape[1]:  # a classifier's rows have no room for masks
        return {"label": batch.pair_labels}
    return {"masked_lm": batch.masked_labels, "next_sentence": batch.pair_labels}


def outcomes(model: Bert, batch: Batch, nm: Numerics, dropout: Dropout = NO_DROPOUT) -> dict[str, Outcome]:
    readouts = model(batch.tokens, batch.masked_places, batch.cls_places, nm, dropout)
    tasks = zip(labels_by_task(batch).items(), readouts, strict=True)
    return {task: _outcome(readout, labels, nm) for (task, labels), readout in tasks}


def label_probabilities(model: Bert, batch: Batch, nm: Numerics) -> Float[Array, "rows texts labels"]:
    readout = model(batch.tokens, batch.masked_places, batch.cls_places, nm)[-1]
    return jax.nn.softmax(readout.logits(nm)).reshape(*batch.cls_places.shape, -1)


def _outcome(readout: Readout, labels: Int[Array, "rows slots"], nm: Numerics) -> Outcome:
    losses = ops.cross_entropy(nm, *readout, jnp.maximum(labels.ravel(), 0)).reshape(labels.shape)
    guesses = nm.row_argmax(readout.logits(nm)).reshape(labels.shape)
    return Outcome(jnp.where(labels != EMPTY, losses, 0), guesses)
