"""A model's guesses for each [MASK] in a text."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from rubert_jax.data.packing import pack_sequences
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
    encoded = [np.array(tokenizer.encode(text), np.int32) for text in texts]
    if not all(alphabet.mask in ids for ids in encoded):
        raise RubertError("the text has no [MASK] to fill")
    if (longest := max(map(len, encoded)) + 2) > arch.max_position_embeddings:
        raise RubertError(f"the text has {longest} tokens; this model takes {arch.max_position_embeddings}")
    tokens, *_ = pack_sequences(encoded, alphabet, longest, 1)
    counts = (tokens.ids == alphabet.mask).sum(1)
    places = np.argsort(tokens.ids != alphabet.mask, stable=True)[:, : counts.max()]

    @jax.jit
    def probabilities(
        weights: Weights, tokens: Tokens, places: Int[Array, "rows masks"]
    ) -> Float[Array, "rows masks vocab"]:
        words = bind(arch, weights)(tokens, places, places[:, :1], Numerics())[0]
        return jax.nn.softmax(words.logits(Numerics())).reshape(*places.shape, -1)

    # Embeddings left at their index may have rows that no token names.
    found = np.asarray(probabilities(weights, tokens, places))[..., : len(tokenizer.tokens)]
    return [
        [
            [Guess(tokenizer.tokens[i], float(odds[i])) for i in np.argsort(-odds)[:top]]
            for odds in row[:count]
        ]
        for row, count in zip(found, counts, strict=True)
    ]
