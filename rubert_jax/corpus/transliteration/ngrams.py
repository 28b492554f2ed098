"""A smoothed n-gram model over (letter, chunk) pairs, compiled to tables that a batch can step through."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.corpus.transliteration.script import LETTERS

ORDER = 5
DISCOUNT = 0.8  # this and the next were chosen on words held out from Dakshina's training set
STRENGTH = 1.0
SLOTS = 16  # the chunks that one letter may stand for; a symbol is `letter * SLOTS + slot`
EDGE = 0  # the letter, and the symbol, at both ends of a word

_ALPHABET = len(LETTERS) + 1
_SYMBOLS = _ALPHABET * SLOTS
_NEVER = 1e-18  # for a slot that holds no chunk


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
    """Learn from words laid end to end, each between two EDGE symbols; `places` counts from 0 in a word."""
    levels = _number_ngrams(symbols, places, weights)
    codes = np.concatenate([level.codes for level in levels])
    shorter_states = np.concatenate([[0], *(level.shorter for level in levels)])
    shares, backoffs = _smooth(levels, codes // _SYMBOLS)

    keys = np.union1d(np.arange(_ALPHABET), codes // SLOTS)
    probabilities = np.full((len(keys), SLOTS), _NEVER, np.float32)
    next_states = np.zeros((len(keys), SLOTS), np.int32)
    for order, level in enumerate(levels, 1):
        rows, slots = np.searchsorted(keys, level.codes // SLOTS), level.codes % SLOTS
        if order > 1:  # a row starts as a copy of the one that it would back off to
            new = np.unique(rows)
            states, letters = np.divmod(keys[new], _ALPHABET)
            lower = np.searchsorted(keys, shorter_states[states] * _ALPHABET + letters)
            probabilities[new] = backoffs[states, None] * probabilities[lower]
            next_states[new] = next_states[lower]
        probabilities[rows, slots] += shares[level.states - 1]
        if order < ORDER:
            next_states[rows, slots] = level.states
    log_backoffs = np.log(backoffs, dtype=np.float32)
    return PairNgrams(keys, np.log(probabilities), next_states, shorter_states, log_backoffs)


class _Level(NamedTuple):
    """The distinct n-grams of one length."""

    states: Int[np.ndarray, " ngrams"]  # each one's number, which is also the state that it leads to
    codes: Int[np.ndarray, " ngrams"]  # `context's state * _SYMBOLS + last symbol`, sorted
    shorter: Int[np.ndarray, " ngrams"]
    counts: Float[np.ndarray, " ngrams"]  # only where no longer n-gram ends at the same place


def _number_ngrams(
    symbols: Int[np.ndarray, " n"], places: Int[np.ndarray, " n"], weights: Float[np.ndarray, " n"]
) -> list[_Level]:
    levels, first = [], 1  # state 0 is the empty context
    ending_here = np.zeros(len(symbols), np.int64)
    for order in range(1, ORDER + 1):
        at = np.flatnonzero(places >= max(order - 1, 1))
        codes, inverse = np.unique(ending_here[at - 1] * _SYMBOLS + symbols[at], return_inverse=True)
        shorter = np.empty(len(codes), np.int64)
        shorter[inverse] = ending_here[at]
        longest = (places[at] == order - 1) | (order == ORDER)
        counts = np.bincount(inverse, weights[at] * longest)
        levels.append(_Level(first + np.arange(len(codes)), codes, shorter, counts))
        ending_here[at] = first + inverse
        ending_here[places == 0] = 1  # the unigram EDGE
        first += len(codes)
    return levels


def _smooth(
    levels: list[_Level], contexts: Int[np.ndarray, " ngrams"]
) -> tuple[Float[np.ndarray, " ngrams"], Float[np.ndarray, " states"]]:
    """Each n-gram's own share of its context's probability, and what each context leaves to a shorter one.

    This is Kneser-Ney with power-law discounts, which can take fractional counts.
    """
    counts = np.concatenate([[0], *(level.counts for level in levels)])
    passed_down = np.zeros(len(counts))
    for level in reversed(levels):
        passed_down[level.states] = np.minimum(counts[level.states], counts[level.states] ** DISCOUNT)
        counts += np.bincount(level.shorter, passed_down[level.states], len(counts))
    totals = np.bincount(contexts, counts[1:], len(counts)) + STRENGTH
    backoffs = (DISCOUNT * np.bincount(contexts, passed_down[1:], len(counts)) + STRENGTH) / totals
    shares = (counts[1:] - DISCOUNT * passed_down[1:]) / totals[contexts]
    shares[contexts == 0] += backoffs[0] / np.sum(contexts == 0)  # below the unigrams, all are equally likely
    return shares, backoffs
