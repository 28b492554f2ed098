"""Spells words that the lexicon lacks, by a beam search over many words at once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.corpus.transliteration.alignment import CHUNKS, PAIRS, align, chunk_text, letter_ids
from rubert_jax.corpus.transliteration.lexicon import Lexicon, Spellings
from rubert_jax.corpus.transliteration.ngrams import EDGE, SLOTS, count_ngrams
from rubert_jax.corpus.transliteration.script import LETTERS

BEAM = 16  # at most SLOTS, which is all that the first letter offers
WORDS_PER_BATCH = 512
RIVAL_ODDS = 0.5  # a spelling less likely than this, against the best, is more often a mistake than a variant

_PLAIN_WORD = re.compile(f"[{LETTERS}]{{1,20}}")
_PLAIN_SPELLING = re.compile("[A-Za-z]+")


class SpellingModel:
    """A pair n-gram model, in which each Urdu letter stands for up to three Roman ones."""

    def __init__(self, lexicon: Lexicon) -> None:
        words, spellings, shares = zip(*_examples(lexicon), strict=True)
        groups, weights = align(words, spellings), np.array(shares)

        uses = np.bincount(np.concatenate([pairs.ravel() for _, pairs in groups]), minlength=PAIRS)
        commonest = np.argsort(-uses.reshape(-1, CHUNKS), axis=1, kind="stable")[:, :SLOTS]
        pair_of_symbol = (CHUNKS * np.arange(len(commonest))[:, None] + commonest).ravel()
        symbol_of_pair = np.full(PAIRS, -1)
        symbol_of_pair[pair_of_symbol] = np.arange(len(pair_of_symbol))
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
        """Each word with its best spelling and any close rivals. No word's result depends on the others."""
        by_length = defaultdict(list)
        for word in words:
            by_length[len(word)].append(word)
        for group in by_length.values():
            for start in range(0, len(group), WORDS_PER_BATCH):
                batch = group[start : start + WORDS_PER_BATCH]
                paths, scores = self._search(letter_ids(batch))
                texts, odds = self._texts(paths), np.exp(scores - scores.max(axis=1, keepdims=True))
                for index, (word, row) in enumerate(zip(batch, odds.tolist(), strict=True)):
                    yield word, _likeliest(texts[index * BEAM : (index + 1) * BEAM], row)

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

    def _texts(self, paths: Int[np.ndarray, "words beam letters"]) -> list[str]:
        line_ends = np.full((*paths.shape[:2], 1), b"\n")
        padded = np.concatenate([self._chunks[paths], line_ends], axis=2).tobytes()
        return padded.translate(None, delete=b"\0").decode().splitlines()


def _examples(lexicon: Lexicon) -> Iterator[tuple[str, str, float]]:
    """Every word weighs the same, however common: the words to be spelt are rare ones."""
    for word, spellings in lexicon.items():
        if _PLAIN_WORD.fullmatch(word):
            total = sum(spellings.values())
            for spelling, count in spellings.items():
                if _PLAIN_SPELLING.fullmatch(spelling):
                    yield word, spelling.lower(), count / total


def _likeliest(texts: list[str], odds: list[float]) -> Spellings:
    spellings: Spellings = {}
    for text, weight in zip(texts, odds, strict=True):
        if text:  # no word may vanish
            spellings[text] = spellings.get(text, 0) + weight  # several cuts can give one spelling
    least = RIVAL_ODDS * max(spellings.values())
    return dict(sorted(item for item in spellings.items() if item[1] >= least))
