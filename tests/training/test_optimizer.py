import numpy as np
import optax
import pytest

from rubert_jax.config.loading import load_config
from rubert_jax.model.weights import WORD_BIAS
from rubert_jax.training.optimizer import clip, learning_rate, make_optimizer


def test_the_paper_configs_take_the_steps_of_googles_optimizer():
    config = load_config("paper-bilingual", {"train.steps": 20, "train.learning_rate": 0.1}).train
    rng = np.random.default_rng(0)
    ours = {"kernel": rng.standard_normal((3, 4), np.float32), "bias": rng.standard_normal(4, np.float32)}
    theirs = dict(ours)
    first, second = dict.fromkeys(ours, 0), dict.fromkeys(ours, 0)
    optimizer = make_optimizer(config)
    state = optimizer.init(ours)
    for step in range(6):
        gradients = {name: 0.1 * step * rng.standard_normal(x.shape, np.float32) for name, x in ours.items()}
        updates, state = optimizer.update(clip(gradients)[0], state, ours)
        ours = optax.apply_updates(ours, updates)

        rate = 0.1 * (step / 2 if step < 2 else 1 - step / 20)
        norm = np.sqrt(sum(np.sum(gradient**2) for gradient in gradients.values()))
        for name, gradient in gradients.items():
            first[name] = 0.9 * first[name] + 0.1 * gradient / max(norm, 1)
            second[name] = 0.999 * second[name] + 0.001 * (gradient / max(norm, 1)) ** 2
            decay = 0.01 * theirs[name] * (name == "kernel")
            theirs[name] = theirs[name] - rate * (first[name] / (np.sqrt(second[name]) + 1e-6) + decay)
    for name, weight in ours.items():
        np.testing.assert_allclose(weight, theirs[name], atol=1e-5)


def test_without_warm_up_the_first_step_is_at_the_full_rate():
    config = load_config("tiny", {"train.warmup_share": 0}).train
    assert learning_rate(config, np.int32(0)) == pytest.approx(config.learning_rate)


def test_embeddings_have_a_rate_and_an_epsilon_of_their_own():
    settings = {"train.warmup_share": 0, "train.learning_rate": 1, "train.embedding_rate_factor": 8}
    optimizer = make_optimizer(load_config("base-bilingual", settings).train)
    gradient = np.array([1e-6, 1e-4, 1e-1], np.float32)
    gradients = {WORD_BIAS: gradient, "pooler.bias": gradient}
    updates, _ = optimizer.update(gradients, optimizer.init(gradients), gradients)
    np.testing.assert_allclose(updates[WORD_BIAS], -8 * gradient / (gradient + 1e-4), rtol=1e-4)
    np.testing.assert_allclose(updates["pooler.bias"], -gradient / (gradient + 1e-6), rtol=1e-4)
