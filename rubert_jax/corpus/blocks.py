"""Text in blocks of about a million words, each distinct word stored once.

Whatever depends only on a word (its tokens, its letters, its language) is worked out once for each distinct
word and then gathered with NumPy. That is where preparation gets its speed.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int, Shaped


def offsets_of(lengths: Int[np.ndarray, "runs"]) -> Int[np.ndarray, "runs+1"]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def sum_runs(
    values: Shaped[np.ndarray, "items"], lengths: Int[np.ndarray, "runs"]
) -> Int[np.ndarray, "runs"]:
    return np.diff(offsets_of(values)[offsets_of(lengths)])


class Sentences(NamedTuple):
    distinct: pa.StringArray  # what lies between spaces, punctuation included
    words: Int[np.ndarray, "words"]  # indices into `distinct`
    lengths: Int[np.ndarray, "sentences"]

    @classmethod
    def split(cls, lines: pa.StringArray) -> "Sentences":
        pieces = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        encoded = pieces.flatten().dictionary_encode()
        return cls(encoded.dictionary, encoded.indices.to_numpy(), pieces.value_lengths().to_numpy())

    def select(self, keep: Bool[np.ndarray, "sentences"]) -> "Sentences":
        if keep.all():
            return self
        words = self.words[np.repeat(keep, self.lengths)]
        used = np.bincount(words, minlength=len(self.distinct)) > 0
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Sentences(self.distinct.filter(used), renumbered[words], self.lengths[keep])

    def expand(
        self, values: Shaped[np.ndarray, "values"], counts: Int[np.ndarray, "distinct"]
    ) -> tuple[Shaped[np.ndarray, "expanded"], Int[np.ndarray, "sentences"]]:
        """Replace every word by its run of `values`; also say how many values each sentence gets."""
        sizes = counts[self.words]
        places = offsets_of(sizes)
        picks = np.repeat(offsets_of(counts)[self.words] - places[:-1], sizes)
        picks += np.arange(len(picks))
        return values[picks], np.diff(places[offsets_of(self.lengths)])


class Block(NamedTuple):
    """Whole documents of one source."""

    text: Sentences
    # Where spellings are varied, the same sentences in their usual spelling: copies are found in these.
    unvaried: Sentences | None
    document_lengths: Int[np.ndarray, "documents"]  # in sentences

    @property
    def comparable(self) -> Sentences:
        return self.unvaried or self.text

    def documents(self) -> list[list[str]]:
        """Each as a list of words."""
        words = self.text.distinct.take(self.text.words).to_pylist()
        bounds = offsets_of(sum_runs(self.text.lengths, self.document_lengths)).tolist()
        return [words[start:end] for start, end in pairwise(bounds)]

    def each_sentence(self, values: Shaped[np.ndarray, "documents"]) -> Shaped[np.ndarray, "sentences"]:
        return np.repeat(values, self.document_lengths)

    def select(self, keep: Bool[np.ndarray, "sentences"]) -> "Block":
        lengths = sum_runs(keep, self.document_lengths)
        unvaried = self.unvaried.select(keep) if self.unvaried else None
        return Block(self.text.select(keep), unvaried, lengths[lengths > 0])
