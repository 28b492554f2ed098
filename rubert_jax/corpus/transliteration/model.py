"""Spells words that the lexicon lacks, by a beam search over many words at once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.corpus.transliteration.alignment import CHUNKS, align, chunk_text, letter_ids
from rubert_jax.corpus.transliteration.lexicon import Lexicon, Spellings
from rubert_jax.corpus.transliteration.ngrams import EDGE, SLOTS, count_ngrams
from rubert_jax.corpus.transliteration.script import LETTERS

BEAM = 8
WORDS_PER_BATCH = 1024

_PLAIN_WORD = re.compile(f"[{LETTERS}]{{1,20}}")
_PLAIN_SPELLING = re.compile("[a-z]+")


class SpellingModel:
    """A pair n-gram model (Bisani and Ney 2008) in which each Urdu letter stands for up to three Roman ones."""

    def __init__(self, lexicon: Lexicon) -> None:
        examples = [
            (word, spelling, count / total)
            for word, spellings in lexicon.items()
            if _PLAIN_WORD.fullmatch(word) and (total := sum(spellings.values()))
            for spelling, count in spellings.items()
            if _PLAIN_SPELLING.fullmatch(spelling)
        ]
        words, romans, shares = zip(*examples, strict=True)
        groups, weights = align(words, romans), np.array(shares)

        uses = np.bincount(
            np.concatenate([pairs.ravel() for _, pairs in groups]), minlength=(len(LETTERS) + 1) * CHUNKS
        )
        commonest = np.argsort(-uses.reshape(-1, CHUNKS), axis=1, kind="stable")[:, :SLOTS]
        symbol_of_pair = np.full(len(uses), -1)
        symbol_of_pair[commonest + CHUNKS * np.arange(len(commonest))[:, None]] = np.arange(
            commonest.size
        ).reshape(-1, SLOTS)
        self._chunks = np.array([chunk_text(chunk) for chunk in commonest.ravel().tolist()], "S")

        columns = []
        for indices, pairs in groups:
            symbols = symbol_of_pair[pairs]
            regular = (symbols >= 0).all(axis=1)  # a rare pair marks an abbreviation, a translation or a slip
            symbols = np.pad(symbols[regular], ((0, 0), (1, 1)), constant_values=EDGE)
            grids = np.broadcast_arrays(symbols, np.arange(symbols.shape[1]), weights[indices[regular], None])
            columns.append([grid.ravel() for grid in grids])
        self._ngrams = count_ngrams(*(np.concatenate(column) for column in zip(*columns, strict=True)))

    def spell(self, words: Iterable[str]) -> Iterator[tuple[str, Spellings]]:
        """Each word with its likely spellings. A word's result does not depend on the other words."""
        by_length = defaultdict(list)
        for word in words:
            by_length[len(word)].append(word)
        for group in by_length.values():
            for start in range(0, len(group), WORDS_PER_BATCH):
                batch = group[start : start + WORDS_PER_BATCH]
                paths, scores = self._search(letter_ids(batch))
                odds = np.exp(scores - scores.max(axis=1, keepdims=True))
                newlines = np.full((*odds.shape, 1), b"\n")
                texts = iter(
                    np.concatenate([self._chunks[paths], newlines], axis=2)
                    .tobytes()
                    .replace(b"\0", b"")
                    .decode()
                    .split("\n")
                )
                for word, row in zip(batch, odds.tolist(), strict=True):
                    spellings: Spellings = {}
                    for weight, text in zip(row, texts, strict=False):
                        spellings[text] = spellings.get(text, 0) + weight
                    yield word, spellings

    def _search(
        self, letters: Int[np.ndarray, "words letters"]
    ) -> tuple[Int[np.ndarray, "words beam letters"], Float[np.ndarray, "words beam"]]:
        ngrams, words = self._ngrams, len(letters)
        word = np.arange(words)[:, None]
        states, scores = np.full((words, 1), ngrams.start), np.zeros((words, 1), np.float32)
        paths = np.zeros((words, 1, letters.shape[1]), np.int16)
        for place, letter in enumerate(letters.T):
            rows, costs = ngrams.find_rows(states.ravel(), letter.repeat(states.shape[1]))
            extended = (ngrams.log_probabilities[rows] + (scores.ravel() + costs)[:, None]).reshape(words, -1)
            best = np.argpartition(-extended, BEAM - 1, axis=1)[:, :BEAM]
            parents, slots = np.divmod(best, SLOTS)
            states = ngrams.next_states[rows.reshape(words, -1)[word, parents], slots]
            scores, paths = extended[word, best], paths[word, parents]
            paths[:, :, place] = letter[:, None] * SLOTS + slots
        rows, costs = ngrams.find_rows(states.ravel(), np.full(states.size, EDGE))
        return paths, scores + (ngrams.log_probabilities[rows, 0] + costs).reshape(words, -1)
