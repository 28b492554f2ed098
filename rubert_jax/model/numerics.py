"""How matrix products are computed: in which precision, and in the form that the backend is fast at."""

import dataclasses
import math
from typing import Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Float32, Int

Tree = TypeVar("Tree")

HEAD_SIZE = 64  # in every BERT that Google released
CPU_TAKES_TRANSPOSED_LEFT = jax.__version_info__ >= (0, 12)


@dataclasses.dataclass(frozen=True)
class Numerics:
    """Operands are rounded to `dtype`. Sums, and everything between two products, are float32."""

    dtype: Literal["bfloat16", "float32"] = "float32"
    on_cpu: bool = False

    def settle(self, arrays: Tree) -> Tree:
        """Compute now, and once. XLA's CPU backend otherwise repeats the work inside every reader."""
        return lax.optimization_barrier(arrays) if self.on_cpu else arrays

    def operand(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if self.on_cpu and x.ndim == 2 and x.shape[1] % HEAD_SIZE == 0:
            # Where this also joins attention heads, the loop is five times quicker with an axis for them.
            return self.operand(x.reshape(len(x), -1, HEAD_SIZE)).reshape(x.shape)
        return self.settle(self.round(x))

    def round(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if not self.on_cpu or self.dtype == x.dtype:
            return x.astype(self.dtype)
        # XLA's own conversion, which also sees to ties and odd NaNs, takes up to three times as long.
        upper_half = (lax.bitcast_convert_type(x, jnp.uint32) + 0x8000) >> 16
        return lax.bitcast_convert_type(upper_half.astype(jnp.uint16), jnp.bfloat16)

    def stash(self, x: Float32[Array, "*shape"]) -> Float[Array, "*shape"]:
        """`x` as the backward pass keeps it. Rounding is free on an accelerator; on a CPU it is a copy."""
        return x if self.on_cpu else x.astype(self.dtype)

    def a_b(
        self, a: Float[Array, "*batch m k"], b: Float[Array, "*batch k n"]
    ) -> Float32[Array, "*batch m n"]:
        return self._product("...mk,...kn->...mn", a, b)

    def a_bt(
        self, a: Float[Array, "*batch m k"], b: Float[Array, "*batch n k"]
    ) -> Float32[Array, "*batch m n"]:
        return self._product("...mk,...nk->...mn", a, b)

    def at_b(
        self, a: Float[Array, "*batch k m"], b: Float[Array, "*batch k n"]
    ) -> Float32[Array, "*batch m n"]:
        *batch, k, m = a.shape
        if not self.on_cpu or (CPU_TAKES_TRANSPOSED_LEFT and (batch or m > b.shape[-1])):
            return self._product("...km,...kn->...mn", a, b)
        if min(m, k) > 2 * b.shape[-1] and not batch:  # the result is less to transpose than `a`
            return self.settle(self.at_b(b, a)).mT
        # jaxlib 0.10 has no bfloat16 kernel for a transposed left operand, and folds a plain transpose back
        # into the product. It leaves one of three axes alone.
        blocks = a.reshape(*batch, -1, math.gcd(k, 32), m)
        return self.a_b(jnp.moveaxis(blocks, -1, len(batch)).reshape(*batch, m, k), b)

    def column_sums(
        self, x: Float[Array, "m n"], weights: Float[Array, " m"] | float = 1.0
    ) -> Float32[Array, " n"]:
        weights = jnp.broadcast_to(weights, len(x))
        if not self.on_cpu:
            return (x * weights[:, None].astype(jnp.float32)).sum(0)
        # A reduction would widen `x` first, and XLA turns a product with a single row into one.
        return self.a_b(jnp.stack([weights, weights]).astype(x.dtype), x)[0]

    def row_sums(self, x: Float32[Array, "m n"], weights: Float32[Array, " n"]) -> Float32[Array, "m 1"]:
        """For a reduction, the CPU backend would write `weights` out once for every row."""
        return (x @ weights if self.on_cpu else (x * weights).sum(-1))[:, None]

    def row_argmax(self, x: Float32[Array, "m n"]) -> Int[Array, " m"]:
        """The CPU backend vectorizes a maximum, but not one that carries its place along."""
        if not self.on_cpu:
            return x.argmax(-1)
        x = self.settle(x)
        is_largest = x == self.settle(x.max(-1, keepdims=True))
        places = jnp.arange(x.shape[1], dtype=jnp.float32)  # exact up to 16 million
        return -jnp.where(is_largest, -places, -jnp.inf).max(-1).astype(jnp.int32)

    def _product(self, equation: str, a: Array, b: Array) -> Array:
        precision = lax.Precision.HIGHEST if self.dtype == "float32" else None
        return jnp.einsum(equation, a, b, precision=precision, preferred_element_type=jnp.float32)
