"""BERT's masks: of the chosen tokens, 80% become [MASK], 10% a random token and 10% stay."""

import numpy as np
from jaxtyping import Int

from rubert_jax.data.records import Alphabet
from rubert_jax.data.rows import EMPTY, Tokens


def mask_slots(length: int, rate: float) -> int:
    return max(1, round(length * rate))


def mask(
    tokens: Tokens, alphabet: Alphabet, rate: float, rng: np.random.Generator
) -> tuple[Tokens, Int[np.ndarray, "rows slots"], Int[np.ndarray, "rows slots"]]:
    """Masks `max(1, round(rate * tokens))` places in each row. Returns the tokens, places and labels."""
    ids = tokens.ids.copy()
    real = tokens.segment_ids > 0
    allowed = real & (ids != alphabet.cls) & (ids != alphabet.sep)
    counts = np.minimum(np.maximum(1, np.round(real.sum(1) * rate)), allowed.sum(1))
    slots = mask_slots(ids.shape[1], rate)
    # The place rides in the low bits of each draw, so there are no ties for sorting to settle its own way.
    draws = (rng.integers(2**32, size=ids.shape) + (~allowed << 32)) << 24 | np.arange(ids.shape[1])
    places = (np.sort(draws)[:, :slots] & (2**24 - 1)).astype(np.int32)
    filled = np.arange(slots) < counts[:, None]

    truth = np.take_along_axis(ids, places, 1)
    fate = np.where(filled, rng.random(places.shape), 1)
    random_ids = rng.integers(len(alphabet.continues_word), size=places.shape)
    np.put_along_axis(
        ids, places, np.where(fate < 0.8, alphabet.mask, np.where(fate < 0.9, random_ids, truth)), 1
    )
    return tokens._replace(ids=ids), places, np.where(filled, truth, EMPTY)
