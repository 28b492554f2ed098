"""Tokenize a block of text, and cut it into records."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from rubert_jax.corpus.blocks import Block, offsets_of
from rubert_jax.data.records import RECORD_TOKENS, Record
from rubert_jax.data.tokenizer import TextTokenizer


class Encoded(NamedTuple):
    tokens: Int[np.ndarray, "tokens"]
    sentence_starts: Int[np.ndarray, "sentences+1"]
    document_starts: Int[np.ndarray, "documents+1"]  # in tokens, too

    def records(self, first_document: int) -> Iterator[Record]:
        """Each ends with a document, unless that would make it more than twice as long as it should be."""
        starts, document_starts = self.sentence_starts.tolist(), self.document_starts.tolist()
        lengths = np.diff(self.sentence_starts).astype(np.int32)
        documents = self.document_starts.searchsorted(self.sentence_starts[:-1], "right") - 1 + first_document
        first = 0
        while first < len(lengths):
            full = min(starts[first] + RECORD_TOKENS, starts[-1])
            document_end = document_starts[bisect_left(document_starts, full)]
            fits = document_end - starts[first] <= 2 * RECORD_TOKENS
            last = bisect_left(starts, document_end if fits else full)
            yield Record(
                self.tokens[starts[first] : starts[last]], lengths[first:last], documents[first:last]
            )
            first = last


def encode_block(block: Block, tokenizer: TextTokenizer) -> Encoded:
    tokens, lengths = block.text.expand(*tokenizer.encode_words(block.text.distinct.to_pylist()))
    starts = offsets_of(lengths)
    cuts = []
    for sentence in np.flatnonzero(lengths > RECORD_TOKENS):
        start, end = starts[sentence : sentence + 2]
        word_starts = start + np.flatnonzero(~tokenizer.alphabet.continues_word[tokens[start:end]])
        # Halves of a record, so that a piece stays within one after its cut has moved to a word's start.
        even = np.linspace(start, end, 1 + -(-2 * (end - start) // RECORD_TOKENS))[1:-1]
        cuts.append(word_starts[word_starts.searchsorted(even, "right") - 1])
    # A sentence without tokens starts where the next one does, so `unique` removes it.
    document_starts = np.unique(starts[offsets_of(block.document_lengths)])
    return Encoded(tokens, np.unique(np.concatenate([starts, *cuts])), document_starts)
