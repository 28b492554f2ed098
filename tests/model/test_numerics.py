import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rubert_jax.model import ops
from rubert_jax.model.dropout import Dropout
from rubert_jax.model.numerics import Numerics
from rubert_jax.training.mesh import compiler_options
from tests import small

CPU = Numerics("bfloat16", on_cpu=True)


def test_the_cpus_rounding_is_to_the_nearest_bfloat16_and_keeps_what_is_not_finite():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal(10_000) * 10 ** rng.uniform(-20, 20, 10_000)).astype(np.float32)
    x = np.append(x[x.view(np.uint32) & 0xFFFF != 0x8000], np.float32([0, np.inf, -np.inf, np.nan, -np.nan]))
    np.testing.assert_array_equal(np.float32(CPU.round(x)), np.float32(x.astype(jnp.bfloat16)))


@pytest.mark.parametrize("shapes", [((96, 8), (96, 24)), ((50, 24), (50, 8)), ((3, 40, 16), (3, 40, 8))])
def test_a_product_with_a_transposed_left_operand(shapes):
    a, b = (jax.random.normal(jax.random.key(len(shape)), shape, jnp.bfloat16) for shape in shapes)
    found = jax.jit(CPU.at_b, compiler_options=compiler_options(CPU))(a, b)
    small.assert_close(found, np.float32(a).swapaxes(-1, -2) @ np.float32(b), 1e-5)


@pytest.mark.parametrize("on_cpu", [True, False])
def test_attention_with_dropout_has_the_gradients_of_the_textbook_form(on_cpu):
    rng = np.random.default_rng(0)
    query, key, value, cotangent = rng.standard_normal((4, 2, 3, 8, 4), np.float32)
    mask_bias = np.where(np.arange(8) // 3 == np.arange(8)[:, None] // 3, 0, -1e9)[None, None].repeat(2, 0)
    dropout = Dropout.for_rows(jax.random.key(0), jnp.arange(2), 0.3)

    def ours(q, k, v):
        return ops.attention(Numerics("float32", on_cpu), q, k, v, mask_bias, dropout)

    def textbook(q, k, v):
        return dropout(jax.nn.softmax(q @ k.mT + mask_bias)) @ v

    (found, our_backward), (wanted, backward) = (jax.vjp(f, query, key, value) for f in (ours, textbook))
    small.assert_close(found, wanted, 1e-5)
    small.assert_close(our_backward(cotangent), backward(cotangent), 1e-5)


def test_the_loss_holds_for_huge_logits_and_for_classes_that_a_bias_rules_out():
    rng = np.random.default_rng(0)
    x, kernel = 10 * rng.standard_normal((2, 30, 16), np.float32)
    bias, labels = np.float32([-1e4, 300, *[0] * 28]), np.arange(30)
    wanted = -jax.nn.log_softmax(x @ kernel.T + bias)[labels, labels]
    small.assert_close(ops.cross_entropy(Numerics(), x, kernel, bias, labels), wanted, 1e-6)


@pytest.mark.parametrize("on_cpu", [False, True])
def test_the_guess_is_the_first_largest(on_cpu):
    logits = np.random.default_rng(0).integers(-9, 0, (50, 12)).astype(np.float32)
    np.testing.assert_array_equal(Numerics(on_cpu=on_cpu).row_argmax(logits), logits.argmax(1))
