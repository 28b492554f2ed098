"""A model's guesses for each [MASK] in a text."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from rubert_jax.data.rows import Tokens
from rubert_jax.errors import RubertError
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Model, Weights, bind


class Guess(NamedTuple):
    token: str
    probability: float


def guess_masks(model: Model, texts: Sequence[str], *, top: int = 5) -> list[list[list[Guess]]]:
    """For each text, for each of its masks, the `top` guesses, best first."""
    arch, weights, tokenizer = model
    alphabet = tokenizer.alphabet
    encoded = [[alphabet.cls, *tokenizer.encode(text), alphabet.sep] for text in texts]
    masks = [[place for place, token in enumerate(ids) if token == alphabet.mask] for ids in encoded]
    if not all(masks):
        raise RubertError("the text has no [MASK] to fill")
    if (longest := max(map(len, encoded))) > arch.max_position_embeddings:
        raise RubertError(f"the text has {longest} tokens; this model takes {arch.max_position_embeddings}")
    ids, places = _padded(encoded), _padded(masks)
    real = _padded([[1] * len(row) for row in encoded])

    @jax.jit
    def probabilities(
        weights: Weights, tokens: Tokens, places: Int[Array, "rows masks"]
    ) -> Float[Array, "_ vocab"]:
        words, _ = bind(arch, weights)(tokens, places, places[:, :1], Numerics())
        return jax.nn.softmax(words.logits(Numerics()))

    tokens = Tokens(ids, np.zeros_like(ids), real * np.arange(longest, dtype=np.int32), real)
    # Embeddings left at their index may have rows that no token names.
    found = np.asarray(probabilities(weights, tokens, places)).reshape(*places.shape, -1)[
        ..., : len(tokenizer.tokens)
    ]
    return [
        [
            [Guess(tokenizer.tokens[i], float(odds[i])) for i in np.argsort(-odds)[:top]]
            for odds in row[: len(own)]
        ]
        for row, own in zip(found, masks, strict=True)
    ]


def _padded(rows: list[list[int]]) -> Int[np.ndarray, "rows longest"]:
    longest = max(map(len, rows))
    return np.array([row + [0] * (longest - len(row)) for row in rows], np.int32)
