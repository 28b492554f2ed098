import numpy as np
import pytest

from rubert_jax.downstream.scores import confusion, macro_f1, macro_f1_interval


def test_macro_f1_counts_a_label_that_only_the_test_has_but_not_one_that_nobody_used():
    matrix = confusion(["a", "a", "a", "b", "new"], np.array([0, 0, 1, 1, 0]), ["a", "b", "unused"])
    assert matrix.tolist() == [[2, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert macro_f1(matrix) == pytest.approx((4 / 6 + 2 / 3 + 0) / 3)


def test_interval_is_the_binomial_one_where_macro_f1_is_accuracy():
    half = 1.96 * (0.8 * 0.2 / 1000) ** 0.5
    interval = macro_f1_interval(np.array([[400, 100], [100, 400]]))
    assert interval == pytest.approx([0.8 - half, 0.8 + half], abs=0.003)
