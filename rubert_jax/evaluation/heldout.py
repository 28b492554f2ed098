"""Masked-word and next-sentence scores over all of a text."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import blank_batch, every_row
from rubert_jax.data.records import Record
from rubert_jax.data.rows import Batch, join_rows, take_rows
from rubert_jax.errors import RubertError
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Model, Weights, bind
from rubert_jax.progress import Progress
from rubert_jax.training.mesh import AXIS, BY_ROW, compiler_options, own_rows, to_devices, to_every_device
from rubert_jax.training.objective import Tally, tally_batch

# No run's settings or seed reach these, so every recipe meets the same pairs and masks.
EXAMPLES = ExampleConfig(length=128, pairs="balanced", pack=True, mask_rate=0.15)
SEED = 0
ROWS_PER_DEVICE = 16


class Scores(NamedTuple):
    masked_lm_accuracy: float
    masked_lm_loss: float
    next_sentence_accuracy: float
    next_sentence_loss: float
    masked_tokens: int
    pairs: int


def score(model: Model, records: Sequence[Record], mesh: Mesh, nm: Numerics) -> Scores:
    """Every host must call it."""
    length = min(EXAMPLES.length, model.architecture.max_position_embeddings)
    examples = EXAMPLES.model_copy(update={"length": length})
    rows = every_row(records, model.tokenizer.alphabet, examples, SEED)
    count, size = len(rows.tokens.ids), ROWS_PER_DEVICE * mesh.size
    rows = join_rows([rows, blank_batch(examples, -count % size)])

    @functools.partial(jax.jit, compiler_options=compiler_options(nm))
    @jax.shard_map(mesh=mesh, in_specs=(PartitionSpec(), BY_ROW), out_specs=PartitionSpec(), check_vma=False)
    def tally(weights: Weights, batch: Batch) -> dict[str, Tally]:
        return lax.psum(tally_batch(bind(model.architecture, weights), batch, nm), AXIS)

    weights, own = to_every_device(mesh, model.weights), np.array(own_rows(mesh, size))
    tallies = [
        jax.device_get(tally(weights, to_devices(mesh, take_rows(rows, start + own), size)))
        for start in Progress(range(0, count, size), desc="evaluating", unit="batches")
    ]
    total = jax.tree.map(lambda *parts: float(np.sum(parts, dtype=np.float64)), *tallies)
    words, pairs = total["masked_lm"], total["next_sentence"]
    if not pairs.examples:
        raise RubertError("there is too little text to evaluate on: no document has two words")
    return Scores(
        masked_lm_accuracy=words.correct / words.examples,
        masked_lm_loss=words.loss / words.examples,
        next_sentence_accuracy=pairs.correct / pairs.examples,
        next_sentence_loss=pairs.loss / pairs.examples,
        masked_tokens=int(words.examples),
        pairs=int(pairs.examples),
    )
