"""Sentence pairs by the rules of google-research/bert's create_pretraining_data.py, as in the paper.

A passage of one sentence always gets a random partner, so on tweets most pairs are random.
"""

import random
from bisect import bisect_left

import numpy as np

from rubert_jax.data.pairs import SPECIALS, Pairs, Pool
from rubert_jax.data.records import Alphabet

SHORT_SHARE = 0.1
PARTNER_TRIES = 10

Span = tuple[int, int]  # start, length


def paper_pairs(pool: Pool, alphabet: Alphabet, length: int, rng: np.random.Generator) -> Pairs:
    draw = random.Random(int(rng.integers(2**63)))
    room = length - SPECIALS
    bounds, passages, documents = (array.tolist() for array in pool[1:])

    def fill(sentence: int, passage: int, tokens: int) -> int:
        """The end of the shortest run of sentences, one at least, with `tokens` tokens."""
        return bisect_left(bounds, bounds[sentence] + tokens, sentence + 1, passages[passage + 1])

    def span(first: int, last: int) -> Span:
        return bounds[first], bounds[last] - bounds[first]

    def elsewhere(passage: int, tokens: int) -> Span:
        for _ in range(PARTNER_TRIES):
            other = draw.randrange(len(documents))
            if documents[other] != documents[passage]:
                break
        start = draw.randrange(passages[other], passages[other + 1])
        return span(start, fill(start, other, tokens))

    pairs = []
    for passage in range(len(documents)):
        target = draw.randint(2, room) if draw.random() < SHORT_SHARE else room
        sentence = passages[passage]
        while sentence < passages[passage + 1]:
            end = fill(sentence, passage, target)
            cut = draw.randint(sentence + 1, max(end - 1, sentence + 1))
            first = span(sentence, cut)
            is_random = cut == end or draw.random() < 0.5
            second = elsewhere(passage, target - first[1]) if is_random else span(cut, end)
            pairs.append((*_truncate(first, second, room, draw), is_random))
            sentence = cut if is_random else end
    return Pairs(*np.array(pairs).T)


def _truncate(first: Span, second: Span, room: int, draw: random.Random) -> tuple[int, ...]:
    """The longer half loses a token at a time, from either end."""
    spans = [list(first), list(second)]
    for _ in range(first[1] + second[1] - room):
        longer = spans[spans[0][1] <= spans[1][1]]
        longer[0] += draw.random() < 0.5
        longer[1] -= 1
    return (*spans[0], *spans[1])
