"""A smoothed n-gram model over (letter, chunk) pairs, compiled to tables that a batch can step through."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.corpus.transliteration.script import LETTERS

ORDER = 5
DISCOUNT = 0.8
STRENGTH = 0.5
SLOTS = 16  # the chunks that one letter may stand for; a symbol is `letter * SLOTS + slot`
EDGE = 0  # the letter, and the symbol, at both ends of a word

_ALPHABET = len(LETTERS) + 1


@dataclass(frozen=True)
class PairNgrams:
    """A state is a run of symbols seen in training. A row holds what may follow a state, for one letter."""

    keys: Int[np.ndarray, " rows"]  # `state * _ALPHABET + letter`, sorted
    log_probabilities: Float[np.ndarray, "rows slots"]
    next_states: Int[np.ndarray, "rows slots"]
    shorter_states: Int[np.ndarray, " states"]  # the same run without its oldest symbol
    log_backoffs: Float[np.ndarray, " states"]

    @property
    def start(self) -> int:
        return int(self.next_states[EDGE, 0])

    def find_rows(
        self, states: Int[np.ndarray, " n"], letters: Int[np.ndarray, " n"]
    ) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"]]:
        """The row of the longest context that has met the letter, and the cost of backing off to it."""
        rows, costs = np.empty(len(states), np.int64), np.zeros(len(states), np.float32)
        waiting = np.arange(len(states))
        while len(waiting):  # ends at the empty state, which has a row for every letter
            wanted = states.astype(np.int64) * _ALPHABET + letters
            rows[waiting] = found = np.searchsorted(self.keys[:-1], wanted)
            missed = self.keys[found] != wanted
            waiting, states, letters = waiting[missed], states[missed], letters[missed]
            costs[waiting] += self.log_backoffs[states]
            states = self.shorter_states[states]
        return rows, costs


def count_ngrams(
    symbols: Int[np.ndarray, " n"], places: Int[np.ndarray, " n"], weights: Float[np.ndarray, " n"]
) -> PairNgrams:
    """Learn from words laid end to end, each between two EDGE symbols; `places` counts from 0 in each word.

    The smoothing is Kneser-Ney with power-law discounts (Huang and Renals 2010), which takes fractional counts.
    """
    # Number the n-grams, shortest first. An n-gram's number is also the state that it leads to.
    levels, first_state = [], 1
    ending_here = np.zeros(len(symbols), np.int64)
    for order in range(1, ORDER + 1):
        at = np.flatnonzero(places >= max(order - 1, 1))
        codes = ending_here[at - 1] * (_ALPHABET * SLOTS) + symbols[at]
        codes, inverse = np.unique(codes, return_inverse=True)
        shorter = np.empty(len(codes), np.int64)
        shorter[inverse] = ending_here[at]
        # An n-gram that can be made longer is counted through its extensions instead.
        longest = (places[at] == order - 1) | (order == ORDER)
        levels.append((codes, shorter, np.bincount(inverse, weights[at] * longest), first_state))
        ending_here[at] = first_state + inverse
        ending_here[places == 0] = 1  # the unigram EDGE
        first_state += len(codes)

    shorter_states = np.concatenate([[0], *(shorter for _, shorter, _, _ in levels)])
    counts = np.concatenate([[0], *(own for _, _, own, _ in levels)])
    tables = np.zeros(first_state)
    for codes, shorter, _, first in reversed(levels):
        level = slice(first, first + len(codes))
        tables[level] = np.minimum(counts[level], counts[level] ** DISCOUNT)
        counts += np.bincount(shorter, tables[level], first_state)
    contexts = np.concatenate([codes for codes, _, _, _ in levels]) // (_ALPHABET * SLOTS)
    totals = np.bincount(contexts, counts[1:], first_state) + STRENGTH
    backoffs = (DISCOUNT * np.bincount(contexts, tables[1:], first_state) + STRENGTH) / totals
    shares = (counts[1:] - DISCOUNT * tables[1:]) / totals[contexts]

    keys = np.union1d(np.arange(_ALPHABET), np.concatenate([codes for codes, _, _, _ in levels]) // SLOTS)
    probabilities = np.full((len(keys), SLOTS), 1e-12, np.float32)
    next_states = np.zeros((len(keys), SLOTS), np.int32)
    for order, (codes, _, _, first) in enumerate(levels, 1):
        rows, ngrams = np.searchsorted(keys, codes // SLOTS), first + np.arange(len(codes))
        if order > 1:
            new = np.unique(rows)
            states, letters = np.divmod(keys[new], _ALPHABET)
            lower = np.searchsorted(keys, shorter_states[states] * _ALPHABET + letters)
            probabilities[new] = backoffs[states, None] * probabilities[lower]
            next_states[new] = next_states[lower]
        probabilities[rows, codes % SLOTS] += shares[ngrams - 1]
        if order < ORDER:
            next_states[rows, codes % SLOTS] = ngrams
    return PairNgrams(
        keys, np.log(probabilities), next_states, shorter_states, np.log(backoffs, dtype=np.float32)
    )
