"""Turns running text into Roman Urdu, word by word."""

import hashlib
import random
import re
from collections.abc import Sequence

from rubert_jax.corpus.transliteration.lexicon import BUILT_IN, Lexicon, read_lexicon
from rubert_jax.corpus.transliteration.script import LETTERS, has_urdu_script, normalize

_WORD = re.compile(f"([{LETTERS}]{{1,32}})")


class Transliterator:
    def __init__(self, lexicon: Lexicon) -> None:
        from rubert_jax.corpus.transliteration.model import SpellingModel  # NumPy is slow to import

        self._model = SpellingModel(lexicon)
        self._known = dict(lexicon)

    @classmethod
    def load(cls, lexicons: Sequence[str] = ()) -> "Transliterator":
        lexicon = read_lexicon(BUILT_IN)
        for path in lexicons:
            lexicon |= read_lexicon(path)
        return cls(lexicon)

    def transliterate(self, text: str, *, seed: int | None = None) -> str:
        if not has_urdu_script(text):
            return text
        lines = [_WORD.split(line) for line in normalize(text).split("\n")]
        self._known.update(self._model.spell({w for line in lines for w in line[1::2]} - self._known.keys()))
        for line in lines:
            options = [self._known[word] for word in line[1::2]]
            if seed is None:
                line[1::2] = [max(o, key=o.__getitem__) for o in options]
            else:
                draw = random.Random(hashlib.blake2b(f"{seed}{line[1::2]}".encode()).digest())
                line[1::2] = [draw.choices(list(o), list(o.values()))[0] for o in options]
        return "\n".join(map("".join, lines))
