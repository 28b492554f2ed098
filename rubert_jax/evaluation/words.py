"""Whole-word accuracy and bits per character, which compare models whatever their vocabularies.

The text is cut into windows, and the same 15% of its words are hidden for every model. A hidden word's pieces
are predicted left to right, and the word is right only if every piece is.
"""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from rubert_jax.corpus.blocks import offsets_of
from rubert_jax.data.packing import pack_sequences
from rubert_jax.data.records import Record
from rubert_jax.data.rows import EMPTY, Batch
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import CONTINUATION
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.inference import Predictor
from rubert_jax.model.weights import Model

WINDOW_WORDS = 40
HIDDEN_SHARE = 0.15
SEED = 0
ROW_LENGTH = 256
SEQUENCES_PER_ROW = 16


class WordScores(NamedTuple):
    word_accuracy: float
    bits_per_character: float
    hidden_words: int


class _Question(NamedTuple):
    """A window as the model sees it when asked for the nth piece of each hidden word."""

    shown: Int[np.ndarray, " tokens"]
    places: Int[np.ndarray, " asked"]
    answers: Int[np.ndarray, " asked"]
    words: Int[np.ndarray, " asked"]  # numbered over the whole text


def score_words(model: Model, documents: Iterable[Sequence[str]], predictor: Predictor) -> WordScores:
    """`documents` are lists of clean words."""
    tokenizer = model.tokenizer
    windows = [each[i : i + WINDOW_WORDS] for each in documents for i in range(0, len(each), WINDOW_WORDS)]
    words = [word for window in windows for word in window]
    hidden = choose_hidden(words)
    length = min(ROW_LENGTH, model.architecture.max_position_embeddings)
    questions = list(_questions(tokenizer, words, hidden, [len(window) for window in windows], length - 2))
    if not questions:
        raise RubertError("there is too little text to evaluate on: no word was drawn to be hidden")
    rows, asked = _rows(questions, tokenizer, length)
    outcome, filled = predictor(model.weights, rows)["masked_lm"], asked != EMPTY

    # Predicting [UNK] is no way to spell a word.
    known = rows.masked_labels != tokenizer.unknown
    nats = np.where(known, outcome.losses, math.log(len(tokenizer.tokens)))[filled].sum(dtype=np.float64)
    missed = np.unique(asked[filled & ~(known & (outcome.guesses == rows.masked_labels))])
    scored = np.unique(asked[filled])
    characters = sum(len(words[word]) for word in scored)
    return WordScores(1 - len(missed) / len(scored), float(nats) / math.log(2) / characters, len(scored))


def choose_hidden(words: Sequence[str]) -> Bool[np.ndarray, " words"]:
    draw = random.Random(SEED)
    return np.array([word.isalnum() and draw.random() < HIDDEN_SHARE for word in words])


def sentences_of(records: Iterable[Record], tokenizer: TextTokenizer) -> list[list[str]]:
    """The documents that `records` spell, with punctuation standing apart."""
    documents: dict[int, list[str]] = {}
    for tokens, lengths, numbers in records:
        for sentence, number in zip(np.split(tokens, lengths.cumsum()[:-1]), numbers.tolist(), strict=True):
            pieces = " ".join(tokenizer.tokens[token] for token in sentence.tolist())
            documents.setdefault(number, []).append(pieces.replace(f" {CONTINUATION}", ""))
    return list(documents.values())


def _questions(
    tokenizer: TextTokenizer, words: list[str], hidden: np.ndarray, window_sizes: list[int], room: int
) -> Iterator[_Question]:
    tokens, counts = tokenizer.encode_words(words)
    starts, word_of = offsets_of(counts), np.arange(len(words)).repeat(counts)
    turns = np.where(hidden[word_of], np.arange(len(tokens)) - starts[word_of], EMPTY)
    bounds = starts[offsets_of(np.array(window_sizes))].tolist()
    for start, end in pairwise(bounds):
        for first in range(start, end, room):  # once, unless the window is longer than a row
            part = slice(first, min(first + room, end))
            for turn in np.unique(turns[part][turns[part] != EMPTY]):
                places = np.flatnonzero(turns[part] == turn)
                shown = np.where(turns[part] >= turn, tokenizer.alphabet.mask, tokens[part])
                yield _Question(shown, places, tokens[part][places], word_of[part][places])


def _rows(
    questions: list[_Question], tokenizer: TextTokenizer, length: int
) -> tuple[Batch, Int[np.ndarray, "rows slots"]]:
    """The packed questions, and the word that each slot asks about."""
    shown = [question.shown for question in questions]
    tokens, cls_places, which = pack_sequences(shown, tokenizer.alphabet, length, SEQUENCES_PER_ROW)
    by_row = [
        np.hstack(
            [
                np.stack([questions[i].places + cls + 1, questions[i].answers, questions[i].words])
                for i, cls in zip(row[row != EMPTY], row_cls_places, strict=False)
            ]
        )
        for row, row_cls_places in zip(which, cls_places, strict=True)
    ]
    slots = 8 * math.ceil(max(row.shape[1] for row in by_row) / 8)
    places, labels, words = np.stack(
        [np.pad(row, ((0, 0), (0, slots - row.shape[1])), constant_values=EMPTY) for row in by_row], 1
    ).astype(np.int32)
    no_pair = np.full((len(which), 1), EMPTY, np.int32)
    return Batch(tokens, np.maximum(places, 0), labels, cls_places[:, :1], no_pair), words
