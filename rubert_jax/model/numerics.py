"""How matrix products are computed: in which precision, and in the form that the backend is fast at."""

import dataclasses
import math
from typing import Literal, TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Float32

Tree = TypeVar("Tree")


@dataclasses.dataclass(frozen=True)
class Numerics:
    """Operands are rounded to `dtype`. Sums, and everything between two products, are float32."""

    dtype: Literal["bfloat16", "float32"] = "float32"
    on_cpu: bool = False

    def settle(self, arrays: Tree) -> Tree:
        """Compute now, and once. XLA's CPU backend otherwise repeats the work inside every reader."""
        return lax.optimization_barrier(arrays) if self.on_cpu else arrays

    def operand(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self.settle(x.astype(self.dtype))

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

        if not self.on_cpu:
            return self._product("...km,...kn->...mn", a, b)
        if m > b.shape[-1]:
            return self.settle(self.at_b(b, a)).mT
        # jaxlib 0.10 has no bfloat16 kernel for a transposed left operand, and folds a plain transpose back
        # into the product. It leaves one of three axes alone.
        blocks = a.reshape(*batch, -1, math.gcd(k, 32), m)
        return self.a_b(jnp.moveaxis(blocks, -1, len(batch)).reshape(*batch, m, k), b)

    def column_sums(self, x: Float[Array, "m n"]) -> Float32[Array, " n"]:
        if not self.on_cpu:
            return x.sum(0, dtype=jnp.float32)
        # A reduction would widen `x` first, and XLA turns a product with a single row into one.
        return self.a_b(jnp.ones((2, len(x)), x.dtype), x)[0]

    def _product(self, equation: str, a: Array, b: Array) -> Array:
        precision = lax.Precision.HIGHEST if self.dtype == "float32" else None
        return jnp.einsum(equation, a, b, precision=precision, preferred_element_type=jnp.float32)
