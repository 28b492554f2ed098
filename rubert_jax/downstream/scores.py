"""Accuracy, macro-F1 with its interval, and the confusion matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

RESAMPLES = 2000


class Report(NamedTuple):
    """What a classifier's eval.json holds. All but the last two are of the test rows."""

    accuracy: float
    macro_f1: float
    macro_f1_interval: list[float]  # 95%, by resampling the rows
    labels: list[str]  # the model's, then any that only the test rows have
    confusion_matrix: list[list[int]]  # a row for each true label, a column for each predicted one
    rows: int
    rows_seen_in_training: int
    macro_f1_unseen: float | None  # without those; None if no row is left
    validation_macro_f1: float
    step: int  # of the chosen checkpoint


def confusion(
    truth: Sequence[str], guesses: Int[np.ndarray, " rows"], labels: Sequence[str]
) -> Int[np.ndarray, "labels labels"]:
    """`guesses` are places in `labels`. True labels that are not among them follow them."""
    numbers = {label: number for number, label in enumerate(all_labels(truth, labels))}
    matrix = np.zeros((len(numbers), len(numbers)), int)
    np.add.at(matrix, (np.array([numbers[label] for label in truth], int), guesses), 1)
    return matrix


def all_labels(truth: Sequence[str], labels: Sequence[str]) -> list[str]:
    return [*labels, *sorted(set(truth) - set(labels))]


def macro_f1(matrix: Int[np.ndarray, "labels labels"]) -> float:
    """Over the labels that are true or predicted at least once, as in scikit-learn."""
    true, guessed = matrix.nonzero()
    return _mean_f1(true, guessed, matrix[true, guessed], len(matrix))


def macro_f1_interval(matrix: Int[np.ndarray, "labels labels"]) -> list[float]:
    """The percentile bootstrap. Drawing rows with replacement is drawing the matrix's cells."""
    true, guessed = matrix.nonzero()
    rng, total = np.random.default_rng(0), matrix.sum()
    shares: Float[np.ndarray, " cells"] = matrix[true, guessed] / total
    scores = [_mean_f1(true, guessed, rng.multinomial(total, shares), len(matrix)) for _ in range(RESAMPLES)]
    return np.quantile(scores, [0.025, 0.975]).tolist()


def _mean_f1(
    true: Int[np.ndarray, " cells"],
    guessed: Int[np.ndarray, " cells"],
    counts: Int[np.ndarray, " cells"],
    labels: int,
) -> float:
    right = np.bincount(true, counts * (true == guessed), labels)
    either = np.bincount(true, counts, labels) + np.bincount(guessed, counts, labels)
    return float((2 * right[either > 0] / either[either > 0]).mean())
