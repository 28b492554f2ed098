"""BERT's AdamW: clipped gradients, linear warm-up and decay, no decay of biases and LayerNorm."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from rubert_jax.config.training import TrainConfig
from rubert_jax.model.weights import WORD_BIAS, WORD_EMBEDDINGS, Weights

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-6
MAX_GRADIENT_NORM = 1.0


def learning_rate(config: TrainConfig, step: Int[Array, ""]) -> Float[Array, ""]:
    """As in google-research/bert, the decay counts from step 0, not from the end of the warm-up."""
    warmup_steps = int(config.steps * config.warmup_share)
    share = jnp.where(step < warmup_steps, step / max(warmup_steps, 1), 1 - step / config.steps)
    return config.learning_rate * share


def make_optimizer(config: TrainConfig) -> optax.GradientTransformation:
    """Takes gradients that `clip` has scaled."""
    if config.bias_correction:
        adam = optax.scale_by_adam(BETA1, BETA2, EPSILON)
    else:
        adam = _adam_without_bias_correction()
    return optax.chain(
        # To Adam, a smaller gradient is the same as a larger epsilon.
        _scale_embeddings(EPSILON / config.embedding_epsilon),
        adam,
        optax.add_decayed_weights(
            config.weight_decay, lambda ws: {name: w.ndim > 1 for name, w in ws.items()}
        ),
        _scale_embeddings(config.embedding_rate_factor),
        optax.scale_by_learning_rate(lambda step: learning_rate(config, step)),
    )


def clip(gradients: Weights) -> tuple[Weights, Float[Array, ""]]:
    """The clipped gradients and their norm before, which Optax's transformation does not give out."""
    norm = jnp.sqrt(sum(jnp.square(gradient).sum() for gradient in gradients.values()))
    factor = MAX_GRADIENT_NORM / jnp.maximum(norm, MAX_GRADIENT_NORM)
    return jax.tree.map(lambda gradient: gradient * factor, gradients), norm


def _scale_embeddings(factor: float) -> optax.GradientTransformation:
    return optax.masked(
        optax.scale(factor), lambda ws: {name: name in (WORD_EMBEDDINGS, WORD_BIAS) for name in ws}
    )


def _adam_without_bias_correction() -> optax.GradientTransformation:
    """What google-research/bert trains with."""
    adam = optax.scale_by_adam(BETA1, BETA2, EPSILON)

    def update(gradients: Weights, state: optax.ScaleByAdamState, _: Weights | None = None) -> tuple:
        _, state = adam.update(gradients, state)
        return jax.tree.map(lambda mu, nu: mu / (jnp.sqrt(nu) + EPSILON), state.mu, state.nu), state

    return optax.GradientTransformation(adam.init, update)
