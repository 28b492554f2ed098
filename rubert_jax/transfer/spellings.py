"""What a token's spelling says of its meaning: nahi, nahin and nhi are one word."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from rubert_jax.data.vocabulary import CONTINUATION

_SAME_SOUND = (("q", "k"), ("v", "w"), ("ph", "f"))
RIDGE = 3.0
ITERATIONS = 25


def skeleton(word: str) -> str:
    """What people agree on. They leave out vowels and h, double letters, and swap some for others."""
    for spelling, sound in _SAME_SOUND:
        word = word.replace(spelling, sound)
    word = _single_letters(word)
    return re.sub("[aeiou]", "a", word[:1]) + re.sub("[aeiouyh]", "", word[1:])


def guess_from_spelling(
    tokens: Sequence[str], vectors: Float[np.ndarray, "vocab size"], trust: Float[np.ndarray, "vocab 1"]
) -> Float[np.ndarray, "vocab size"]:
    """Each vector as a ridge regression on spelling gives it, fitted to the trusted ones above all."""
    columns: dict[str, int] = {}
    own = [[columns.setdefault(feature, len(columns)) for feature in _features(token)] for token in tokens]
    rows = np.arange(len(tokens)).repeat([len(features) for features in own])
    table = sparse.csr_array((np.ones(len(rows), "f4"), (rows, np.concatenate(own))))
    table = table[:, table.sum(0) > 1]  # a feature of one token would only give its vector back
    shape, diagonal = (table.shape[1], vectors.shape[1]), table.T @ trust + RIDGE

    def operator(apply: Callable[[np.ndarray], np.ndarray]) -> LinearOperator:
        return LinearOperator((math.prod(shape),) * 2, lambda x: apply(x.reshape(shape)).ravel(), dtype="f4")

    weights, _ = cg(
        operator(lambda x: table.T @ (trust * (table @ x)) + RIDGE * x),
        (table.T @ (trust * vectors)).ravel(),
        M=operator(lambda x: x / diagonal),
        maxiter=ITERATIONS,
    )
    return table @ weights.reshape(shape)


def _features(token: str) -> list[str]:
    word = token.lower().removeprefix(CONTINUATION)
    start = "#" if token.startswith(CONTINUATION) else "<"
    letters, bones = f"{start}{_single_letters(word)}>", f"{start}{skeleton(word)}>"
    features = [start, f"is {bones}", f"is {bones} ending {letters[-2:]}"]
    features += [letters[i : i + n] for n in (2, 3, 4) for i in range(len(letters) - n + 1)]
    features += [f"has {bones[i : i + 3]}" for i in range(len(bones) - 2)]
    return list(dict.fromkeys(features))


def _single_letters(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", word)
