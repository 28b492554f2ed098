"""Masked-word and next-sentence scores over all of a text."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import blank_batch, every_row
from rubert_jax.data.records import Alphabet, Record
from rubert_jax.data.rows import EMPTY, Batch, join_rows, take_rows
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Model, Weights, bind
from rubert_jax.progress import Progress
from rubert_jax.training.mesh import AXIS, compiler_options, over_rows, own_rows, to_devices, to_every_device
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


class Scorer:
    """Compiles once, to score any weights of one architecture. Every host must call it."""

    def __init__(
        self,
        architecture: Architecture,
        alphabet: Alphabet,
        records: Sequence[Record],
        mesh: Mesh,
        nm: Numerics,
        most_rows: int | None = None,
    ) -> None:
        """`most_rows` takes a fixed sample, which does not depend on the mesh."""
        length = min(EXAMPLES.length, architecture.max_position_embeddings)
        examples = EXAMPLES.model_copy(update={"length": length})
        rows = every_row(records, alphabet, examples, SEED)
        if most_rows:
            rows = take_rows(rows, np.random.default_rng(SEED).permutation(len(rows.tokens.ids))[:most_rows])
        if (rows.pair_labels == EMPTY).all():
            raise RubertError("there is too little text to evaluate on: no document has two words")
        self._mesh, self._size = mesh, ROWS_PER_DEVICE * mesh.size
        self._rows = join_rows([rows, blank_batch(examples, -len(rows.tokens.ids) % self._size)])

        def tally(weights: Weights, batch: Batch) -> dict[str, Tally]:
            return lax.psum(tally_batch(bind(architecture, weights), batch, nm), AXIS)

        self._tally = jax.jit(over_rows(tally, mesh), compiler_options=compiler_options(nm))

    def __call__(self, weights: Weights) -> Scores:
        mesh, size = self._mesh, self._size
        weights, own = to_every_device(mesh, weights), np.array(own_rows(mesh, size))
        tallies = [
            jax.device_get(self._tally(weights, to_devices(mesh, take_rows(self._rows, start + own), size)))
            for start in Progress(
                range(0, len(self._rows.tokens.ids), size), desc="evaluating", unit="batches"
            )
        ]
        total = jax.tree.map(lambda *parts: float(np.sum(parts, dtype=np.float64)), *tallies)
        words, pairs = total["masked_lm"], total["next_sentence"]
        return Scores(
            masked_lm_accuracy=words.correct / words.examples,
            masked_lm_loss=words.loss / words.examples,
            next_sentence_accuracy=pairs.correct / pairs.examples,
            next_sentence_loss=pairs.loss / pairs.examples,
            masked_tokens=int(words.examples),
            pairs=int(pairs.examples),
        )


def score(model: Model, records: Sequence[Record], mesh: Mesh, nm: Numerics) -> Scores:
    """Every host must call it."""
    return Scorer(model.architecture, model.tokenizer.alphabet, records, mesh, nm)(model.weights)
