"""Sentence pairs in which half are true continuations and nothing but the words tells which."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from rubert_jax.data.records import Alphabet, Record
from rubert_jax.data.rows import EMPTY

SPECIALS = 3  # [CLS] first [SEP] second [SEP]


class Pool(NamedTuple):
    """Records laid end to end. A passage is what one record holds of one document."""

    tokens: Int[np.ndarray, " tokens"]
    sentence_starts: Int[np.ndarray, " sentences+1"]
    passage_starts: Int[np.ndarray, " passages+1"]  # in sentences
    documents: Int[np.ndarray, " passages"]

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Pool":
        tokens, lengths, documents = map(np.concatenate, zip(*records, strict=True))
        opens = np.append(np.diff(documents, prepend=-1) != 0, True)
        opens[np.cumsum([len(record.sentence_lengths) for record in records])] = True
        passage_starts = np.flatnonzero(opens)
        return cls(tokens, np.append(0, lengths.cumsum()), passage_starts, documents[passage_starts[:-1]])


class Pairs(NamedTuple):
    """Spans of a pool's tokens. A lone word has no second half and the label `EMPTY`."""

    first_starts: Int[np.ndarray, " pairs"]
    first_lengths: Int[np.ndarray, " pairs"]
    second_starts: Int[np.ndarray, " pairs"]
    second_lengths: Int[np.ndarray, " pairs"]
    labels: Int[np.ndarray, " pairs"]

    @property
    def lengths(self) -> Int[np.ndarray, " pairs"]:
        return self.first_lengths + self.second_lengths + SPECIALS - (self.second_lengths == 0)


def balanced_pairs(pool: Pool, alphabet: Alphabet, length: int, rng: np.random.Generator) -> Pairs:
    """Cut all of the text into true pairs, then let half of them trade second halves two by two.

    Traders are alike in length and in the kind of cut, and no text is left out.
    """
    room = length - SPECIALS
    word_starts = np.flatnonzero(np.append(~alphabet.continues_word[pool.tokens], True))
    starts, documents = np.array(list(_stretches(pool, word_starts, room))).T
    ends = np.append(starts[1:], len(pool.tokens))

    sentence_cuts = _random_cut(pool.sentence_starts, starts, ends, rng)
    between_sentences = sentence_cuts < ends
    cuts = np.where(between_sentences, sentence_cuts, _random_cut(word_starts, starts, ends, rng))
    first_lengths, second_lengths = cuts - starts, ends - cuts

    a, b = _traders(second_lengths, between_sentences, documents, rng)
    partners = np.arange(len(starts))
    partners[a], partners[b] = b, a
    labels = np.where(second_lengths > 0, partners != np.arange(len(starts)), EMPTY)
    return Pairs(
        starts,
        first_lengths,
        cuts[partners],
        np.minimum(second_lengths[partners], room - first_lengths),
        labels,
    )


def _stretches(pool: Pool, word_starts: Int[np.ndarray, " words+1"], room: int) -> Iterator[tuple[int, int]]:
    """Where each pair's text starts, and its document: as many whole sentences of a passage as fit."""
    bounds, passages = pool.sentence_starts.tolist(), pool.passage_starts.tolist()
    for first, last, document in zip(passages, passages[1:], pool.documents.tolist(), strict=False):
        start = bounds[first]
        yield start, document
        for sentence in range(first, last):
            while bounds[sentence + 1] - start > room:
                if bounds[sentence] > start:
                    start = bounds[sentence]
                else:  # a sentence longer than a row goes on in the next pair, from a word's start if it can
                    word = int(word_starts[word_starts.searchsorted(start + room, "right") - 1])
                    start = word if word > start else start + room
                yield start, document


def _random_cut(
    places: Int[np.ndarray, " places"],
    starts: Int[np.ndarray, " pairs"],
    ends: Int[np.ndarray, " pairs"],
    rng: np.random.Generator,
) -> Int[np.ndarray, " pairs"]:
    """One of `places` strictly inside each stretch, or its end if there is none."""
    low, high = places.searchsorted(starts, "right"), places.searchsorted(ends)
    return np.where(low < high, places[rng.integers(low, np.maximum(high, low + 1))], ends)


def _traders(
    second_lengths: Int[np.ndarray, " pairs"],
    between_sentences: Bool[np.ndarray, " pairs"],
    documents: Int[np.ndarray, " pairs"],
    rng: np.random.Generator,
) -> Int[np.ndarray, "2 couples"]:
    paired = rng.permutation(np.flatnonzero(second_lengths))
    # Lengths rise through one kind of cut and fall through the other, so that neighbours are always alike.
    rank = np.where(between_sentences, 2 * second_lengths.max() - second_lengths, second_lengths)
    document_of = documents.tolist()
    couples: list[tuple[int, int]] = []
    waiting: list[int] = []  # all of one document
    for pair in paired[rank[paired].argsort(kind="stable")].tolist():
        if waiting and document_of[waiting[-1]] != document_of[pair]:
            couples.append((waiting.pop(), pair))
        else:
            waiting.append(pair)
    wanted = int(len(paired) / 4 + rng.random())
    return rng.permutation(np.array(couples, int).reshape(-1, 2))[:wanted].T
