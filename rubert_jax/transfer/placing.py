"""Moving each token's embedding to where its use in the corpus, and its spelling, say that it belongs.

The pieces of a Roman Urdu word mean nothing in English, and "main", "to" and "the" are not the English words.
"""

from collections.abc import Collection

import numpy as np
from jaxtyping import Float
from scipy import linalg

from rubert_jax.data.vocabulary import SPECIAL_TOKENS
from rubert_jax.model.weights import WORD_EMBEDDINGS, Model
from rubert_jax.transfer.contexts import Sample, context_vectors
from rubert_jax.transfer.spellings import guess_from_spelling

MOST_DIMENSIONS = 256
HALF_TRUSTED = 16  # a token seen this often is placed half by its neighbours and half by its spelling
KEPT_SHARE = 0.3  # of the re-indexed row


def place_by_context(
    model: Model, sample: Sample, source_tokens: Collection[str], *, only_new: bool = False
) -> Model:
    """`model` has been re-indexed from a source with `source_tokens`, whose rows `only_new` leaves alone."""
    tokens, rows = model.tokenizer.tokens, model.weights[WORD_EMBEDDINGS]
    counts = sample.counts(len(tokens))
    trust = (counts / (counts + HALF_TRUSTED)).astype(np.float32)[:, None]
    vectors = _unit(context_vectors(sample, len(tokens), min(rows.shape[1], MOST_DIMENSIONS)))
    vectors = _unit(vectors - _mean(vectors, trust))
    vectors = trust * vectors + (1 - trust) * guess_from_spelling(tokens, vectors, trust)

    # The tokens of both vocabularies, mostly English words, say how to turn these into the source's space.
    centre, shared = _mean(rows, trust), np.array([token in source_tokens for token in tokens])
    left, _, right = linalg.svd((trust * vectors)[shared].T @ (rows[shared] - centre), full_matrices=False)
    radius = np.sqrt(np.square(rows[shared] - centre).sum(1).mean())
    placed = centre + KEPT_SHARE * (rows - centre) + vectors @ (radius * left @ right)
    stays = (np.isin(tokens, list(SPECIAL_TOKENS.values())) | (shared & (only_new | (counts == 0))))[:, None]
    return model._replace(weights=model.weights | {WORD_EMBEDDINGS: np.where(stays, rows, placed)})


def _unit(vectors: Float[np.ndarray, "vocab size"]) -> Float[np.ndarray, "vocab size"]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _mean(
    vectors: Float[np.ndarray, "vocab size"], trust: Float[np.ndarray, "vocab 1"]
) -> Float[np.ndarray, "size"]:
    return (trust * vectors).sum(0) / trust.sum()
