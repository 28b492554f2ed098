"""Turns running text into Roman Urdu, word by word."""

import re
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh64_intdigest

from rubert_jax.corpus.transliteration.lexicon import (
    BUILT_IN,
    Lexicon,
    Spellings,
    overlay,
    read_lexicon,
    usual,
)
from rubert_jax.corpus.transliteration.script import LETTERS, has_urdu_script, normalize

MAX_REMEMBERED_WORDS = 200_000

# A longer run of letters is no word. Cutting it up keeps the search's batches wide and its time linear.
_WORD = re.compile(f"([{LETTERS}]{{1,32}})")
# These two letters only ever end a word, and look finished, so typists leave out the space after them.
_RUN_TOGETHER = re.compile("(?<=[ےں])(?=[^ےں].)")
_ARABIC_HEH = "\u0647"


class Choice(NamedTuple):
    """A word's spellings, ready to be drawn by a 64-bit hash."""

    usual: str
    spellings: tuple[str, ...]
    bounds: tuple[float, ...]  # where each spelling's share of the hashes ends, and the next one's begins

    @classmethod
    def among(cls, spellings: Spellings) -> Self:
        *bounds, total = accumulate(spellings.values())
        return cls(usual(spellings), tuple(spellings), tuple([bound / total * 2.0**64 for bound in bounds]))


class Transliterator:
    """Looks words up in a lexicon, and spells the rest with a model learnt from that lexicon."""

    def __init__(self, lexicon: Lexicon) -> None:
        from rubert_jax.corpus.transliteration.model import SpellingModel  # NumPy is slow to import

        self._lexicon = lexicon
        self._model = SpellingModel(lexicon)
        self._phrase_starts = {key[: gap.start()] for key in lexicon for gap in re.finditer(" ", key)}
        self._remembered: dict[str, Choice] = {}

    @classmethod
    def load(cls, lexicons: Sequence[str | Path] = ()) -> Self:
        """The built-in lexicon, with each of these files laid over it in turn."""
        lexicon = read_lexicon(BUILT_IN)
        for path in lexicons:
            lexicon = overlay(lexicon, read_lexicon(path))
        return cls(lexicon)

    def transliterate(self, text: str, *, seed: int | None = None) -> str:
        """Line for line, leaving other scripts as they are. Many lines at once are fastest.

        With a seed, spellings are drawn as often as people use them. A line's draws depend only on the seed
        and its Urdu words, so copies of a line stay copies, and a line spells each of its words one way.
        """
        if not has_urdu_script(text):
            return text
        both = zip(text.split("\n"), normalize(text).split("\n"), strict=True)
        lines = [self._join_phrases(self._split(raw, normal)) for raw, normal in both]
        choices = self._choices({word for parts in lines for word in parts[1::2]})
        for parts in lines:
            words = parts[1::2]
            if seed is None:
                parts[1::2] = [choices[word].usual for word in words]
            else:
                line_seed = xxh64_intdigest(f"{seed} {' '.join(words)}".encode())
                parts[1::2] = [_draw(choices[word], word, line_seed) for word in words]
        return "\n".join(map("".join, lines))

    def _split(self, raw: str, normal: str) -> list[str]:
        """A line's Urdu words at odd places, and the text around them at even ones."""
        parts = _WORD.split(normal)
        if _ARABIC_HEH in raw:  # an Arabic keyboard has one key for both ہ and ھ, so the lexicon decides
            aspirated = _WORD.split(normalize(raw.replace(_ARABIC_HEH, "ھ")))
            for place, word in enumerate(aspirated):
                if word in self._lexicon and parts[place] not in self._lexicon:
                    parts[place] = word
        return parts

    def _join_phrases(self, parts: list[str]) -> list[str]:
        """Make one word of each phrase that the lexicon has, taking the longest from the left."""
        joined, done = [], 0
        for start in range(1, len(parts), 2):
            phrase, end = parts[start], start
            if start > done and phrase in self._phrase_starts:
                longest = None
                while phrase in self._phrase_starts and end + 2 < len(parts) and parts[end + 1] == " ":
                    end += 2
                    phrase += " " + parts[end]
                    if phrase in self._lexicon:
                        longest = phrase, end + 1
                if longest:
                    joined += [*parts[done:start], longest[0]]
                    done = longest[1]
        return joined + parts[done:]

    def _choices(self, words: set[str]) -> dict[str, Choice]:
        if len(self._remembered) > MAX_REMEMBERED_WORDS:
            self._remembered = {}
        choices = self._remembered
        new = words.difference(choices)
        pieces = {word: _RUN_TOGETHER.split(word) for word in new if word not in self._lexicon}
        wanted = (new - pieces.keys()).union(*pieces.values()).difference(choices)
        choices.update((word, Choice.among(self._lexicon[word])) for word in wanted if word in self._lexicon)
        for word, spellings in self._model.spell(wanted.difference(self._lexicon)):
            choices[word] = Choice.among(spellings)
        for word, split in pieces.items():
            if len(split) > 1:
                choices[word] = Choice.among({" ".join(choices[piece].usual for piece in split): 1})
        return choices


def _draw(choice: Choice, word: str, seed: int) -> str:
    return choice.spellings[bisect(choice.bounds, xxh64_intdigest(word.encode(), seed))]
