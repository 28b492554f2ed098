"""Vectors for tokens from the company that they keep in the corpus, by counting: no training."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg, sparse

from rubert_jax.data.records import Split

SAMPLE_RECORDS = 8000  # about four million tokens, whatever the size of the corpus
CONTEXT_TOKENS = 4000  # the commonest; the others are too rare to tell much about their neighbours
# The offsets of each kind of neighbour, and its weight: the next words give grammar, a wider window topic.
NEIGHBOURS = (([-1], 1.0), ([1], 1.0), ([-2], 0.5), ([2], 0.5), ([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5], 0.5))
SMOOTHING = 0.75  # word2vec's
POWER_ITERATIONS = 4


class Sample(NamedTuple):
    tokens: Int[np.ndarray, " tokens"]
    documents: Int[np.ndarray, " tokens"]

    def counts(self, vocabulary: int) -> Int[np.ndarray, " vocab"]:
        return np.bincount(self.tokens, minlength=vocabulary)


def sample_text(split: Split) -> Sample:
    """All of a small corpus. Of a large one, evenly spaced records, more of them from weightier sources."""
    sizes, weights = map(np.array, zip(*split.shares, strict=True))
    reach = weights.repeat(sizes).cumsum()
    chosen = np.arange(len(reach))
    if len(reach) > SAMPLE_RECORDS:
        chosen = np.unique(reach.searchsorted(np.linspace(0, reach[-1], SAMPLE_RECORDS)))
    tokens, lengths, documents = map(
        np.concatenate, zip(*(split.records[i] for i in chosen.tolist()), strict=True)
    )
    return Sample(tokens, documents.repeat(lengths))


def context_vectors(sample: Sample, vocabulary: int, size: int) -> Float[np.ndarray, "vocab size"]:
    """Each token's associations with its neighbours, along the `size` directions that tell the most."""
    ranks = np.argsort(-sample.counts(vocabulary), kind="stable").argsort()
    blocks = [weight * _associations(sample, ranks, offsets) for offsets, weight in NEIGHBOURS]
    table = sparse.hstack(blocks, "csr")
    basis = np.random.default_rng(0).standard_normal((table.shape[1], size), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = linalg.qr(table.T @ (table @ basis), mode="economic")[0]
    return table @ basis


def _associations(sample: Sample, ranks: Int[np.ndarray, " vocab"], offsets: list[int]) -> sparse.csr_array:
    """log(1 + how many times likelier a neighbour is beside a token than anywhere)."""
    (tokens, documents), shape = sample, (len(ranks), CONTEXT_TOKENS + 1)  # column 0 is a document's edge
    counts = sparse.csr_array(shape, dtype="f4")
    for offset in offsets:
        columns = np.where(np.roll(documents, -offset) == documents, ranks[np.roll(tokens, -offset)] + 1, 0)
        common = columns <= CONTEXT_TOKENS
        counts += sparse.csr_array((np.ones(common.sum(), "f4"), (tokens[common], columns[common])), shape)
    pairs, anywhere = counts.tocoo(), counts.sum(0) ** SMOOTHING
    pairs.data = np.log1p(pairs.data / counts.sum(1)[pairs.row] / (anywhere / anywhere.sum())[pairs.col])
    return pairs.tocsr()
