"""BERT's operations, each with its backward pass written out.

Automatic differentiation would feed float32 gradients to the backward products, at half the speed of
bfloat16, and would keep several more copies of each activation.
"""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from rubert_jax.model.dropout import Dropout
from rubert_jax.model.numerics import Numerics

Saved = tuple[Array, ...]


def _differentiable(forward: Callable, backward: Callable, *, static: int) -> Callable:
    """Join the two passes. The first `static` arguments are settings, not arrays."""
    op = jax.custom_vjp(lambda *args: forward(*args)[0], nondiff_argnums=tuple(range(static)))
    op.defvjp(forward, backward)
    return op


def _dense(
    nm: Numerics,
    transposed: bool,
    x: Float[Array, "n in"],
    kernel: Float[Array, "_ _"],
    bias: Float[Array, " out"],
) -> tuple[Float[Array, "n out"], Saved]:
    """`kernel` is [in, out], or [out, in] if `transposed`."""
    x, kernel = nm.operand(x), nm.round(kernel)
    return (nm.a_bt if transposed else nm.a_b)(x, kernel) + bias, (x, kernel)


def _dense_backward(nm: Numerics, transposed: bool, saved: Saved, dy: Float[Array, "n out"]) -> Saved:
    (x, kernel), dy = saved, nm.operand(dy)
    if transposed:
        return nm.a_b(dy, kernel), nm.at_b(dy, x), nm.column_sums(dy)
    return nm.a_bt(dy, kernel), nm.at_b(x, dy), nm.column_sums(dy)


def _gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return 0.5 * x * (1 + lax.erf(x * math.sqrt(0.5)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": _gelu,
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "gelu_pytorch_tanh": partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
}


def _activated_dense(
    nm: Numerics,
    activation: str,
    x: Float[Array, "n in"],
    kernel: Float[Array, "in out"],
    bias: Float[Array, " out"],
) -> tuple[Float[Array, "n out"], Saved]:
    x, kernel = nm.operand(x), nm.round(kernel)
    product = nm.a_b(x, kernel)
    return ACTIVATIONS[activation](product + bias), (x, kernel, nm.stash(product), bias)


def _activated_dense_backward(
    nm: Numerics, activation: str, saved: Saved, dy: Float[Array, "n out"]
) -> Saved:
    x, kernel, product, bias = saved
    product, bias, dy = nm.settle((product, bias, dy))
    if activation == "gelu" and nm.dtype == "bfloat16":
        activation = "gelu_new"  # its slope costs less, and differs by less than bfloat16 resolves
    _, through_activation = jax.vjp(ACTIVATIONS[activation], product + bias)
    return _dense_backward(nm, False, (x, kernel), *through_activation(dy))


def _layer_norm(
    nm: Numerics, epsilon: float, x: Float[Array, "n d"], scale: Float[Array, " d"], bias: Float[Array, " d"]
) -> tuple[Float[Array, "n d"], Saved]:
    x = nm.settle(x)
    mean = x.mean(-1, keepdims=True)
    variance = jnp.square(x - mean).mean(-1, keepdims=True)
    mean, inverse_deviation = nm.settle((mean, lax.rsqrt(variance + epsilon)))
    return (x - mean) * inverse_deviation * scale + bias, (nm.stash(x), mean, inverse_deviation, scale)


def _layer_norm_backward(nm: Numerics, epsilon: float, saved: Saved, dy: Float[Array, "n d"]) -> Saved:
    x, mean, inverse_deviation, scale = saved
    x, dy = nm.settle((x, dy))
    normal = (x - mean) * inverse_deviation
    dy_normal = nm.settle(dy * normal)
    along_mean, along_normal = nm.settle([nm.row_sums(d, scale / len(scale)) for d in (dy, dy_normal)])
    dx = (dy * scale - along_mean - normal * along_normal) * inverse_deviation
    return nm.settle(dx), dy_normal.sum(0), dy.sum(0)


def _attention(
    nm: Numerics,
    query: Float[Array, "rows heads q d"],
    key: Float[Array, "rows heads k d"],
    value: Float[Array, "rows heads k d"],
    mask_bias: Float[Array, "rows 1 q k"],
    dropout: Dropout,
) -> tuple[Float[Array, "rows heads q d"], Saved]:
    """As in FlashAttention, softmax divides the output, which is narrower than the weights."""
    shape = (*query.shape[:-1], -1)
    query, key, value = (_per_head(nm, x) for x in (query, key, value))
    scores = nm.settle(nm.a_bt(query, key).reshape(shape) + mask_bias)
    weights = nm.settle(nm.round(jnp.exp(scores - nm.settle(scores.max(-1, keepdims=True)))))
    inverse_sum = nm.settle(1 / nm.settle(weights.sum(-1, dtype=jnp.float32)))[..., None]
    kept = _per_head(nm, dropout.unscaled(nm.settle(weights).astype(jnp.float32)))
    scale = inverse_sum / (1 - dropout.rate)
    context = nm.a_b(kept, value).reshape(shape)
    return context * scale, (query, key, value, weights, kept, inverse_sum, scale, nm.stash(context))


def _attention_backward(
    nm: Numerics, saved: Saved, dy: Float[Array, "rows heads q d"]
) -> tuple[Array | None, ...]:
    query, key, value, weights, kept, inverse_sum, scale, context = saved
    shape = (*dy.shape[:2], -1, dy.shape[-1])
    dy = _per_head(nm, dy * scale)
    row_term = nm.settle(dy.reshape(shape).astype(jnp.float32) * context).sum(-1, keepdims=True)
    weights, row_term = nm.settle((weights, row_term * inverse_sum))
    through_kept = kept.astype(jnp.float32) * nm.a_bt(dy, value)
    dscores = _per_head(nm, through_kept.reshape(weights.shape) - weights * row_term)
    gradients = nm.a_b(dscores, key), nm.at_b(dscores, query), nm.at_b(kept, dy)
    return *(gradient.reshape(shape) for gradient in gradients), None, None


def _per_head(nm: Numerics, x: Float[Array, "rows heads m n"]) -> Float[Array, "rows*heads m n"]:
    """The CPU's bfloat16 products take a single batch axis."""
    return nm.operand(x.reshape(-1, *x.shape[2:]))


def _cross_entropy(
    nm: Numerics,
    x: Float[Array, "n hidden"],
    kernel: Float[Array, "classes hidden"],
    bias: Float[Array, " classes"],
    labels: Int[Array, " n"],
) -> tuple[Float[Array, " n"], Saved]:
    """Of a dense layer's logits. One pass makes their exponentials, which serve the backward pass too."""
    x, kernel = nm.operand(x), nm.settle(nm.round(kernel))
    product = nm.a_bt(x, kernel)
    ceiling = (product + bias).max(-1)
    product, bias, ceiling = nm.settle((product, bias, ceiling))  # or the sum above is written out for reuse
    odds = nm.settle(nm.round(jnp.exp(product + bias - ceiling[:, None])))
    total = odds.sum(-1, dtype=jnp.float32)
    own_rows = kernel[labels].astype(jnp.float32)
    losses = jnp.log(total) + ceiling - (x * own_rows).sum(-1) - bias[labels]
    return losses, (x, kernel, odds, total, own_rows, labels)


def _cross_entropy_backward(nm: Numerics, saved: Saved, dy: Float[Array, " n"]) -> tuple[Array | None, ...]:
    x, kernel, odds, total, own_rows, labels = saved
    share = dy / total
    dx = nm.a_b(odds, kernel) * share[:, None] - own_rows * dy[:, None]
    dkernel = nm.at_b(odds, nm.operand(x * share[:, None])).at[labels].add(x * -dy[:, None])
    return dx, dkernel, nm.column_sums(odds, share).at[labels].add(-dy), None


dense = _differentiable(_dense, _dense_backward, static=2)
activated_dense = _differentiable(_activated_dense, _activated_dense_backward, static=2)
layer_norm = _differentiable(_layer_norm, _layer_norm_backward, static=2)
attention = _differentiable(_attention, _attention_backward, static=1)
cross_entropy = _differentiable(_cross_entropy, _cross_entropy_backward, static=1)
