"""Find text that occurs twice, whatever its case, accents and punctuation."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int, UInt64
from xxhash import xxh3_64_intdigest

from rubert_jax.corpus.blocks import Block, Sentences, offsets_of
from rubert_jax.corpus.report import Losses
from rubert_jax.corpus.rules import INSIDE_WORDS

# Two texts seldom share this many words in a row unless one was copied from the other.
PHRASE_WORDS = 8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Keys(NamedTuple):
    """Hashes of the letters and digits alone."""

    documents: UInt64[np.ndarray, "documents"]
    sentences: UInt64[np.ndarray, "sentences"]


def fold(words: pa.StringArray) -> pa.StringArray:
    """Lower case without accents, and a space for each run of anything but letters and digits."""
    words = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(words, "NFKD")), INSIDE_WORDS, "")
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(words, r"[^\pL\pN]+", " "))


def plain_words(words: pa.StringArray) -> tuple[pa.StringArray, Int[np.ndarray, "words"]]:
    """The runs of letters and digits in each word, folded, and how many it has: "Hai,kya?" has two."""
    folded = fold(words)
    filled = pc.not_equal(folded, "").to_numpy(zero_copy_only=False)
    parts = pc.split_pattern(folded.filter(filled), " ")
    counts = np.zeros(len(folded), np.int32)
    counts[filled] = parts.value_lengths().to_numpy()
    return parts.flatten(), counts


def keys_of(block: Block) -> Keys:
    text = block.comparable
    words = pc.replace_substring(fold(text.distinct), " ", "").take(text.words)
    sentence_starts = offsets_of(text.lengths)
    document_starts = sentence_starts[offsets_of(block.document_lengths)]
    return Keys(_hash_runs(words, document_starts), _hash_runs(words, sentence_starts))


def hash_strings(strings: pa.StringArray) -> UInt64[np.ndarray, "strings"]:
    return _hash_runs(strings, np.arange(len(strings) + 1))


def _hash_runs(strings: pa.StringArray, starts: Int[np.ndarray, "runs+1"]) -> UInt64[np.ndarray, "runs"]:
    """Arrow stores strings end to end, so a run of them is hashed without being joined."""
    _, offsets, characters = strings.buffers()
    data = characters.to_pybytes()
    bounds = np.frombuffer(offsets, np.int32)[starts + strings.offset].tolist()
    return np.array([xxh3_64_intdigest(data[start:end]) for start, end in pairwise(bounds)], np.uint64)


def phrases_of(text: Sentences) -> tuple[UInt64[np.ndarray, "phrases"], Int[np.ndarray, "sentences"]]:
    """A hash of the `PHRASE_WORDS` words that start at each word, and the words in each sentence.

    Phrases run on from one sentence to the next, so that it does not matter where a copy's lines break.
    """
    parts, counts = plain_words(text.distinct)
    words, lengths = text.expand(hash_strings(parts), counts)
    phrases = np.zeros(max(0, len(words) - PHRASE_WORDS + 1), np.uint64)
    for place in range(PHRASE_WORDS):
        phrases *= _MULTIPLIER
        phrases += words[place : place + len(phrases)]
    return phrases, lengths


class Seen:
    """A set of hashes at 8 bytes each: sorted arrays, merged whenever two are of a like size."""

    def __init__(self) -> None:
        self._levels: list[UInt64[np.ndarray, "_"]] = []

    def add(self, keys: UInt64[np.ndarray, "keys"]) -> Bool[np.ndarray, "keys"]:
        """Say which keys had come before, in this call or an earlier one."""
        new, first = np.unique(keys, return_index=True)
        for level in self._levels:
            unknown = level.take(level.searchsorted(new), mode="clip") != new
            new, first = new[unknown], first[unknown]
        while self._levels and len(self._levels[-1]) <= 2 * len(new):
            new = np.concatenate([self._levels.pop(), new])
            new.sort()
        if len(new):
            self._levels.append(new)
        repeated = np.ones(len(keys), bool)
        repeated[first] = False
        return repeated


class CopyFilter:
    """Lets the first of each document, and of each long sentence, through."""

    def __init__(self) -> None:
        self._documents = Seen()
        self._sentences = Seen()

    def __call__(self, block: Block, keys: Keys, losses: Losses) -> Block:
        copied = block.each_sentence(self._documents.add(keys.documents))
        long = ~copied & (block.comparable.lengths >= PHRASE_WORDS)
        repeated = np.zeros_like(copied)
        repeated[long] = self._sentences.add(keys.sentences[long])
        block = losses.drop(block, copied, "copy of an earlier document")
        return losses.drop(block, repeated[~copied], "copy of an earlier sentence")
