"""Masked-word and next-sentence scores over all of a text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from rubert_jax.config.source import Source
from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import every_row
from rubert_jax.data.preparation import tokenize_sources
from rubert_jax.data.records import Alphabet, Record
from rubert_jax.data.rows import EMPTY, take_rows
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.inference import Predictor
from rubert_jax.evaluation.words import score_words, sentences_of
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Model, Weights
from rubert_jax.training.mesh import make_mesh
from rubert_jax.training.objective import labels_by_task
from rubert_jax.training.tuning import choose_numerics

# No run's settings or seed reach these, so every recipe meets the same pairs and masks.
EXAMPLES = ExampleConfig(length=128, pairs="balanced", pack=True, mask_rate=0.15)
SEED = 0


class TokenScores(NamedTuple):
    masked_lm_accuracy: float
    masked_lm_loss: float
    masked_tokens: int
    next_sentence_accuracy: float
    next_sentence_loss: float
    pairs: int


class Scores(NamedTuple):
    """What eval.json holds. The last three do not depend on the vocabulary."""

    masked_lm_accuracy: float
    masked_lm_loss: float
    masked_tokens: int
    next_sentence_accuracy: float
    next_sentence_loss: float
    pairs: int
    word_accuracy: float
    bits_per_character: float
    hidden_words: int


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
        rows = every_row(records, alphabet, EXAMPLES.model_copy(update={"length": length}), SEED)
        if most_rows:
            rows = take_rows(rows, np.random.default_rng(SEED).permutation(len(rows.tokens.ids))[:most_rows])
        if (rows.pair_labels == EMPTY).all():
            raise RubertError("there is too little text to evaluate on: no document has two words")
        self._rows, self._predictor = rows, Predictor(architecture, mesh, nm)

    def __call__(self, weights: Weights) -> TokenScores:
        found, scores = self._predictor(weights, self._rows), []
        for task, labels in labels_by_task(self._rows).items():
            (losses, guesses), count = found[task], int((labels != EMPTY).sum())
            scores += [int((guesses == labels).sum()) / count, float(losses.sum(dtype=float)) / count, count]
        return TokenScores._make(scores)


def score(
    model: Model,
    records: Sequence[Record],
    mesh: Mesh,
    nm: Numerics,
    documents: Iterable[Sequence[str]] | None = None,
) -> Scores:
    """Every host must call it. `documents` are the words that `records` were made of, where still known."""
    arch, weights, tokenizer = model
    by_token = Scorer(arch, tokenizer.alphabet, records, mesh, nm)(weights)
    documents = documents or [" ".join(each).split() for each in sentences_of(records, tokenizer)]
    return Scores(*by_token, *score_words(model, documents, Predictor(arch, mesh, nm)))


def score_sources(model: Model, sources: Sequence[Source]) -> Scores:
    records, documents = tokenize_sources(sources, model.tokenizer)
    return score(model, records, make_mesh(), choose_numerics(), documents)
