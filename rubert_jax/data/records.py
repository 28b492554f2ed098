"""Tokenized text, in the unit that the data set stores and shuffles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

RECORD_TOKENS = 512


class Record(NamedTuple):
    """About `RECORD_TOKENS` tokens of consecutive sentences from one source."""

    tokens: Int[np.ndarray, "tokens"]
    sentence_lengths: Int[np.ndarray, "sentences"]
    document_ids: Int[np.ndarray, "sentences"]  # unique over the split; a long document spans records


class Share(NamedTuple):
    """A source's run of records, and how many times an epoch reads each."""

    records: int
    weight: float


class Split(NamedTuple):
    records: Sequence[Record]
    shares: Sequence[Share]


class Alphabet(NamedTuple):
    """What pairing and masking must know of a vocabulary."""

    pad: int
    cls: int
    sep: int
    mask: int
    continues_word: Bool[np.ndarray, "vocab"]  # the "##" pieces
