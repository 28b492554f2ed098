"""Raw texts as a classifier's packed rows, and batches as a pure function of seed and step."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from rubert_jax.data.packing import pack_sequences
from rubert_jax.data.records import Alphabet
from rubert_jax.data.rows import EMPTY, Batch, join_rows, pad_rows, take_rows
from rubert_jax.data.tokenizer import TextTokenizer

Sequences = Sequence[Int[np.ndarray, " _"]]

ROW_LENGTH = 128
TOKENS_PER_SLOT = 8  # a row of 128 has room for 16 texts
TEXTS_PER_CALL = 4096  # the tokenizer holds about 100 bytes for each token of a call
MAX_CHARACTERS = 100_000  # of a text; BERT's 512 tokens end long before


def encode(tokenizer: TextTokenizer, texts: Sequence[str]) -> Sequences:
    """Exactly as the exported tokenizer does it, so with its cleaning and without transliteration."""
    parts = (texts[start : start + TEXTS_PER_CALL] for start in range(0, len(texts), TEXTS_PER_CALL))
    encoded = (tokenizer.encode_texts([text[:MAX_CHARACTERS] for text in part]) for part in parts)
    return [ids for part in encoded for ids in part]


def pack(sequences: Sequences, labels: Int[np.ndarray, " texts"], alphabet: Alphabet, length: int) -> Batch:
    """Each text, cut to fit a row, with its label in the slot of its [CLS]."""
    tokens, cls_places, which = pack_sequences(sequences, alphabet, length, -(-length // TOKENS_PER_SLOT))
    no_masks = np.zeros((len(which), 0), np.int32)
    return Batch(
        tokens,
        no_masks,
        no_masks,
        cls_places,
        np.where(which == EMPTY, EMPTY, labels[which]).astype(np.int32),
    )


class Epochs:
    """One endless series of rows. Each epoch packs every text once, afresh, into the same number of rows."""

    def __init__(
        self,
        sequences: Sequences,
        labels: Int[np.ndarray, " texts"],
        alphabet: Alphabet,
        length: int,
        seed: int,
    ) -> None:
        self._sequences, self._labels, self._alphabet, self._seed = sequences, labels, alphabet, seed
        self._epoch = functools.lru_cache(2)(self._build_epoch)
        self.length = length
        self.rows = len(self._epoch(0).cls_places)

    def at(self, step: int, own: range, *, size: int) -> Batch:
        """The rows `own` of a batch of `size` rows. Any past those are blank, to fill the last devices."""
        start, stop = (step * size + min(row, size) for row in (own.start, own.stop))
        firsts = range(start - start % self.rows, max(stop, start + 1), self.rows)
        parts = [
            take_rows(self._epoch(first // self.rows), slice(max(start - first, 0), stop - first))
            for first in firsts
        ]
        return pad_rows(join_rows(parts), len(own) - (stop - start))

    def _build_epoch(self, number: int) -> Batch:
        rng = np.random.default_rng([self._seed, number])
        order = rng.permutation(len(self._labels))
        rows = pack([self._sequences[i] for i in order], self._labels[order], self._alphabet, self.length)
        return take_rows(rows, rng.permutation(len(rows.cls_places)))
