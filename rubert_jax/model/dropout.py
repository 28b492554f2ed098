"""Dropout from a counter hash.

Threefry bits for every activation would cost more than the rest of a CPU step. Here threefry only seeds each
row, and a two-multiply hash of the position gives the bits. A row's masks depend on its seed alone, so
neither the device count nor gradient accumulation changes them.
"""

import dataclasses
import math
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32


def _mix(x: UInt32[Array, "*shape"], salt: UInt32[Array, "*#shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finalizer, salted half-way so that two seeds never give shifted copies of one stream."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    return (x ^ (x >> 13) ^ salt) * jnp.uint32(0xC2B2AE35)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dropout:
    seeds: UInt32[Array, "rows 2"] | None = None
    rate: float = dataclasses.field(default=0.0, metadata={"static": True})

    @classmethod
    def for_rows(cls, key: PRNGKeyArray, rows: Int[Array, " rows"], rate: float) -> Self:
        """`rows` are places in the global batch."""
        return cls(jax.vmap(lambda row: jax.random.bits(jax.random.fold_in(key, row), (2,)))(rows), rate)

    def at(self, site: int) -> Self:
        """An independent generator for a layer, or for a place within one."""
        if self.seeds is None:
            return self
        return dataclasses.replace(self, seeds=_mix(self.seeds + (site + 1), self.seeds[:, ::-1]))

    def __call__(self, x: Float[Array, "n *rest"]) -> Float[Array, "n *rest"]:
        return self.unscaled(x) * (1 / (1 - self.rate))

    def unscaled(self, x: Float[Array, "n *rest"]) -> Float[Array, "n *rest"]:
        """The first axis runs over the rows, or over each row's tokens in turn."""
        if self.seeds is None or self.rate == 0:
            return x
        per_row = len(x) // len(self.seeds)
        seeds = jnp.repeat(self.seeds, per_row, axis=0)
        size = math.prod(x.shape[1:])
        starts = seeds[:, 0] + jnp.arange(len(x), dtype=jnp.uint32) % per_row * size
        column = (-1, *[1] * (x.ndim - 1))
        counter = starts.reshape(column) + jnp.arange(size, dtype=jnp.uint32).reshape(x.shape[1:])
        keep = _mix(counter, seeds[:, 1].reshape(column)) >= jnp.uint32(round(self.rate * 2**32))
        return jnp.where(keep, x, 0)


NO_DROPOUT = Dropout()
