import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.data.records import Alphabet
from rubert_jax.data.rows import EMPTY
from rubert_jax.downstream.recipe import choose_recipe, row_length
from rubert_jax.downstream.texts import Epochs
from rubert_jax.model.architecture import Architecture

ALPHABET = Alphabet(0, 1, 2, 3, np.zeros(4, bool))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=40), st.integers(1, 7), st.integers(1, 8))
def test_an_epoch_has_each_text_once_with_its_label_on_any_devices(lengths, size, devices):
    sequences = [np.full(length, 10 + n) for n, length in enumerate(lengths)]
    epochs = Epochs(sequences, np.arange(len(lengths)), ALPHABET, 32, seed=0)
    share, seen = -(-size // devices), []
    for step in range(epochs.rows):  # `size` epochs
        parts = [epochs.at(step, range(n * share, (n + 1) * share), size=size) for n in range(devices)]
        labels = np.concatenate([part.pair_labels for part in parts])
        whole = epochs.at(step, range(size), size=size)
        assert (labels[:size] == whole.pair_labels).all() and (labels[size:] == EMPTY).all()
        filled = whole.pair_labels != EMPTY
        first_tokens = np.take_along_axis(whole.tokens.ids, whole.cls_places + 1, 1)
        assert (first_tokens[filled] == 10 + whole.pair_labels[filled]).all()
        seen += whole.pair_labels[filled].tolist()
    assert np.bincount(seen).tolist() == [size] * len(lengths)


@pytest.mark.parametrize(("long", "count", "length"), [(400, 1, 128), (200, 10, 256), (900, 10, 512)])
def test_rows_grow_for_long_texts_but_not_for_a_stray_one(long, count, length):
    assert row_length([np.zeros(20)] * 200 + [np.zeros(long)] * count, Architecture()) == length


@pytest.mark.parametrize(
    ("texts", "least", "most"), [(200, 150, 300), (7000, 500, 1200), (200_000, 5000, 15_000)]
)
def test_defaults_give_bert_base_its_usual_rate_and_enough_steps(texts, least, most):
    config = FinetuneConfig(model="m", train="a", test="b", output="c")
    recipe = choose_recipe(config, Architecture(), texts=texts, rows=texts // 4, length=128)
    assert 2e-5 <= recipe.learning_rate <= 5e-5
    assert least <= recipe.steps <= most
