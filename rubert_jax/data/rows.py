"""The arrays of a batch. NumPy on the host, JAX on the devices."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int

Array: TypeAlias = Any  # NumPy's or JAX's; this module does not load JAX

EMPTY = -1  # the label of a slot that holds nothing


class Tokens(NamedTuple):
    ids: Int[Array, "rows length"]
    type_ids: Int[Array, "rows length"]
    positions: Int[Array, "rows length"]  # each sequence counts from 0
    segment_ids: Int[Array, "rows length"]  # which of the row's sequences, from 1; padding is 0


class Batch(NamedTuple):
    tokens: Tokens
    masked_places: Int[Array, "rows slots"]
    masked_labels: Int[Array, "rows slots"]
    cls_places: Int[Array, "rows pairs"]
    pair_labels: Int[Array, "rows pairs"]  # 1: the second half is from elsewhere


def to_arrays(batch: Batch) -> tuple[Array, ...]:
    return (*batch.tokens, *batch[1:])


def from_arrays(*arrays: Array) -> Batch:
    count = len(Tokens._fields)
    return Batch(Tokens(*arrays[:count]), *arrays[count:])


def take_rows(batch: Batch, rows: slice | Int[np.ndarray, " n"]) -> Batch:
    return from_arrays(*(array[rows] for array in to_arrays(batch)))


def pad_rows(batch: Batch, count: int) -> Batch:
    """Adds rows of nothing but padding, which count for nothing."""
    blank = from_arrays(*(np.zeros((count, x.shape[1]), x.dtype) for x in to_arrays(batch)))
    blank.masked_labels[:] = blank.pair_labels[:] = EMPTY
    return join_rows([batch, blank])


def join_rows(batches: list[Batch]) -> Batch:
    return from_arrays(*map(np.concatenate, zip(*map(to_arrays, batches), strict=True)))
