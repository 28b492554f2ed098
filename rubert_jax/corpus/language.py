"""Tell text that is partly or wholly Roman Urdu from English, by its common words."""

import re
import tomllib
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Int

from rubert_jax.corpus.blocks import Block, sum_runs
from rubert_jax.corpus.copies import plain_words

# Both were chosen on MultiSenti's training file.
MIN_SHARE = 0.03  # of a document's words, so that one stray "ki" does not keep an English page
TOO_SHORT_TO_TELL = 10  # words

_DOUBLED = re.compile(r"(.)\1+")


def is_roman_urdu(block: Block) -> Bool[np.ndarray, "documents"]:
    """A short text with no known word of either language is kept: spellings vary more in Roman Urdu."""
    text = block.comparable
    parts, counts = plain_words(text.distinct)

    def count(marks: list[bool]) -> Int[np.ndarray, "documents"]:
        in_words = sum_runs(np.array(marks, bool), counts)[text.words]
        return sum_runs(sum_runs(in_words, text.lengths), block.document_lengths)

    roman_urdu_words, english_words = _word_lists()
    words = parts.to_pylist()
    roman_urdu = count([_single(word) in roman_urdu_words and word not in english_words for word in words])
    english = count([word in english_words for word in words])
    latin = count([word.isascii() for word in words])
    unclear = (english == 0) & (latin <= TOO_SHORT_TO_TELL)
    return (latin > 0) & ((roman_urdu >= MIN_SHARE * latin) | unclear)


def _single(word: str) -> str:
    return _DOUBLED.sub(lambda match: match[1], word)


@cache
def _word_lists() -> tuple[set[str], set[str]]:
    lists = tomllib.loads(Path(__file__).with_name("language_words.toml").read_text(encoding="utf-8"))
    return set(map(_single, lists["roman_urdu"].split())), set(lists["english"].split())
