"""Several pairs to a row, each with its own [CLS], positions and attention block."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from rubert_jax.data.pairs import Pairs
from rubert_jax.data.records import Alphabet
from rubert_jax.data.rows import EMPTY, Tokens


def assign_rows(lengths: Int[np.ndarray, " pairs"], length: int, most: int) -> Int[np.ndarray, "rows most"]:
    """The pairs of each row, padded with `EMPTY`: always the longest that still fits."""
    if most == 1:
        return np.arange(len(lengths))[:, None]
    by_length: list[list[int]] = [[] for _ in range(length + 1)]
    left = 0  # bit n is set while a pair of n tokens is left
    for pair, size in enumerate(lengths.tolist()):
        by_length[size].append(pair)
        left |= 1 << size
    rows = []
    while left:
        row: list[int] = []
        room = length
        while len(row) < most and (fitting := left & ((2 << room) - 1)):
            size = fitting.bit_length() - 1
            row.append(by_length[size].pop())
            room -= size
            if not by_length[size]:
                left ^= 1 << size
        rows.append(row + [EMPTY] * (most - len(row)))
    return np.array(rows)


def lay_out(
    text: Int[np.ndarray, " tokens"],
    pairs: Pairs,
    rows: Int[np.ndarray, "rows most"],
    alphabet: Alphabet,
    length: int,
) -> tuple[Tokens, Int[np.ndarray, "rows most"], Int[np.ndarray, "rows most"]]:
    """The rows' tokens, the place of each [CLS] and each pair's label."""
    filled = rows != EMPTY
    sizes = np.where(filled, pairs.lengths[rows], 0)
    cls_places = np.where(filled, sizes.cumsum(1) - sizes, 0)
    row_numbers, slots = np.nonzero(filled)
    chosen = Pairs(*(field[rows[filled]] for field in pairs))
    starts = row_numbers * length + cls_places[filled]
    second_starts = starts + chosen.first_lengths + 2

    ids, type_ids, positions, segment_ids = np.zeros((4, len(rows) * length), np.int32)
    ids[:] = alphabet.pad
    everything = _ranges(starts, chosen.lengths)
    ids[everything] = alphabet.sep
    ids[starts] = alphabet.cls
    ids[_ranges(starts + 1, chosen.first_lengths)] = text[_ranges(chosen.first_starts, chosen.first_lengths)]
    ids[_ranges(second_starts, chosen.second_lengths)] = text[
        _ranges(chosen.second_starts, chosen.second_lengths)
    ]
    type_ids[_ranges(second_starts, starts + chosen.lengths - second_starts)] = 1
    positions[everything] = everything - starts.repeat(chosen.lengths)
    segment_ids[everything] = (slots + 1).repeat(chosen.lengths)
    tokens = Tokens(*(x.reshape(-1, length) for x in (ids, type_ids, positions, segment_ids)))
    return tokens, cls_places.astype(np.int32), np.where(filled, pairs.labels[rows], EMPTY).astype(np.int32)


def pack_sequences(
    sequences: Sequence[Int[np.ndarray, " _"]], alphabet: Alphabet, length: int, most: int
) -> tuple[Tokens, Int[np.ndarray, "rows most"], Int[np.ndarray, "rows most"]]:
    """Single sequences, each cut to fit a row: the tokens, the place of each [CLS], and which is there."""
    lengths = np.array([len(sequence) for sequence in sequences])
    none = np.zeros_like(lengths)
    pairs = Pairs(
        lengths.cumsum() - lengths, np.minimum(lengths, length - 2), none, none, np.arange(len(none))
    )
    return lay_out(
        np.concatenate(sequences), pairs, assign_rows(pairs.lengths, length, most), alphabet, length
    )


def _ranges(starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]) -> Int[np.ndarray, " total"]:
    """`range(start, start + length)` for each, end to end."""
    return np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)
