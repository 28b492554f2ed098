"""transformers 4.57's `FlaxBertForPreTraining` under one jitted, donating step."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from harness import DROPOUT, LEARNING_RATE, jax_device_bytes, race, read_work
from transformers import BertConfig, FlaxBertForPreTraining


def main() -> None:
    work = read_work()
    config = BertConfig(
        **work["architecture"], hidden_dropout_prob=DROPOUT, attention_probs_dropout_prob=DROPOUT
    )
    model = FlaxBertForPreTraining(config, dtype=jnp.dtype(work["dtype"]))
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(LEARNING_RATE))
    state = model.params, optimizer.init(model.params), jax.random.key(0, impl="rbg")

    def loss(params: Any, arrays: dict[str, jax.Array], key: jax.Array) -> jax.Array:
        inputs = {name: arrays[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
        words, pairs = model(**inputs, params=params, dropout_rng=key, train=True).to_tuple()
        entropy, labels = optax.softmax_cross_entropy_with_integer_labels, arrays["labels"]
        word_loss = entropy(words, jnp.maximum(labels, 0)).mean(where=labels >= 0)
        return word_loss + entropy(pairs, arrays["next_sentence_label"]).mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, passes: list[dict[str, jax.Array]]) -> tuple[Any, jax.Array]:
        (params, moments, key), (arrays,) = state, passes
        key, dropout_key = jax.random.split(key)
        value, gradients = jax.value_and_grad(loss)(params, arrays, dropout_key)
        updates, moments = optimizer.update(gradients, moments, params)
        return (optax.apply_updates(params, updates), moments, key), value

    def step(passes: list[dict[str, Any]]) -> jax.Array:
        nonlocal state
        state, value = update(state, passes)
        return value

    race(work, step, work["batches"], wait=jax.block_until_ready, device_bytes=jax_device_bytes)


if __name__ == "__main__":
    main()
