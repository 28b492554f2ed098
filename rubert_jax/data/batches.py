"""Batches as a pure function of data set, seed and step.

Training reads one endless series of rows. Each `POOL_ROWS` of them are paired, packed and masked from their
own few records, so any stretch can be built without those before it.
"""

import functools
import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from jaxtyping import Int

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.masking import mask, mask_slots
from rubert_jax.data.packing import assign_rows, lay_out
from rubert_jax.data.pairs import Pairs, Pool, balanced_pairs
from rubert_jax.data.paper_pairs import paper_pairs
from rubert_jax.data.records import Alphabet, Record, Split
from rubert_jax.data.rows import Batch, from_arrays, join_rows, pad_rows, take_rows

POOL_ROWS = 128
PROBE_RECORDS = 128


class _Stream(IntEnum):
    EPOCH = 0
    POOL = 1
    PROBE = 2


def slot_counts(config: ExampleConfig) -> tuple[int, int]:
    """Room in a row for masks and for pairs. Packed, they add up to a multiple of 8, as accelerators like."""
    masks = mask_slots(config.length, config.mask_rate)
    return masks, 8 * math.ceil((masks + config.length // 10) / 8) - masks if config.pack else 1


def blank_batch(config: ExampleConfig, rows: int) -> Batch:
    """Rows of nothing but padding, which count for nothing."""
    masks, pairs = slot_counts(config)
    widths = [config.length] * 4 + [masks, masks, pairs, pairs]
    return pad_rows(from_arrays(*(np.zeros((0, width), np.int32) for width in widths)), rows)


def every_row(records: Sequence[Record], alphabet: Alphabet, config: ExampleConfig, seed: int) -> Batch:
    """All of `records`, once."""
    rng = np.random.default_rng(seed)
    return _finish(*_pack(list(records), alphabet, config, rng), alphabet, config, rng)


class Batches:
    def __init__(
        self, split: Split, alphabet: Alphabet, config: ExampleConfig, *, batch_size: int, seed: int
    ) -> None:
        self._split, self._alphabet, self._config = split, alphabet, config
        self._batch_size, self._seed = batch_size, seed
        self._pool = functools.lru_cache(2)(self._build_pool)
        self._epoch = functools.lru_cache(2)(self._shuffle_epoch)
        # A pool gets a little more text than it needs. What is left over waits for another epoch.
        rows = len(_pack(self._read(0, PROBE_RECORDS), alphabet, config, self._rng(_Stream.PROBE, 0))[-1])
        self._pool_records = math.ceil(1.02 * POOL_ROWS * PROBE_RECORDS / rows)

    def at(self, step: int, rows: range | None = None) -> Batch:
        """The batch of `step`, counted from 0, or only some of its rows."""
        rows = rows or range(self._batch_size)
        start, stop = (step * self._batch_size + row for row in (rows.start, rows.stop))
        firsts = range(start - start % POOL_ROWS, stop, POOL_ROWS)
        return join_rows(
            [
                take_rows(self._pool(first // POOL_ROWS), slice(max(start - first, 0), stop - first))
                for first in firsts
            ]
        )

    def _rng(self, stream: _Stream, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, number])

    def _shuffle_epoch(self, number: int) -> Int[np.ndarray, " records"]:
        """Every record once or, with weights, each source in proportion."""
        rng = self._rng(_Stream.EPOCH, number)
        counts, weights = map(np.array, zip(*self._split.shares, strict=True))
        draws = np.maximum(1, np.round(counts * weights / np.average(weights, weights=counts))).astype(int)
        sources = zip(counts.cumsum() - counts, counts, draws, strict=True)
        return rng.permutation(
            np.concatenate([first + np.resize(rng.permutation(n), k) for first, n, k in sources])
        )

    @functools.cached_property
    def _epoch_length(self) -> int:
        return len(self._epoch(0))

    def _read(self, start: int, count: int) -> list[Record]:
        places = (divmod(place, self._epoch_length) for place in range(start, start + count))
        return [self._split.records[int(self._epoch(epoch)[index])] for epoch, index in places]

    def _build_pool(self, number: int) -> Batch:
        rng = self._rng(_Stream.POOL, number)
        start = number * self._pool_records
        records = self._read(start, self._pool_records)
        pool, pairs, rows = _pack(records, self._alphabet, self._config, rng)
        while len(rows) < POOL_ROWS:  # borrow from the next pool
            missing = math.ceil(len(records) * ((POOL_ROWS + 1) / len(rows) - 1))
            records += self._read(start + len(records), missing)
            pool, pairs, rows = _pack(records, self._alphabet, self._config, rng)
        return _finish(pool, pairs, rng.permutation(rows)[:POOL_ROWS], self._alphabet, self._config, rng)


def _pack(
    records: Sequence[Record], alphabet: Alphabet, config: ExampleConfig, rng: np.random.Generator
) -> tuple[Pool, Pairs, Int[np.ndarray, "rows pairs"]]:
    pool = Pool.of(records)
    pairs = (paper_pairs if config.pairs == "paper" else balanced_pairs)(pool, alphabet, config.length, rng)
    return pool, pairs, assign_rows(pairs.lengths, config.length, slot_counts(config)[1])


def _finish(
    pool: Pool,
    pairs: Pairs,
    rows: Int[np.ndarray, "rows pairs"],
    alphabet: Alphabet,
    config: ExampleConfig,
    rng: np.random.Generator,
) -> Batch:
    tokens, cls_places, labels = lay_out(pool.tokens, pairs, rows, alphabet, config.length)
    return Batch(*mask(tokens, alphabet, config.mask_rate, rng), cls_places, labels)
