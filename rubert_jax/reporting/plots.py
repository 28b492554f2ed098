"""The report's pictures, as SVG to stand inside its page."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rubert_jax.reporting.neighbours import Group
from rubert_jax.reporting.results import Run

# A run's name is text, even between dollar signs. The salt makes the same runs give the same bytes.
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "rubert", "font.size": 9}
CURVES = {
    "masked_lm_loss": "MLM loss, training",
    "heldout_masked_lm_accuracy": "MLM accuracy, held-out sample",
    "heldout_next_sentence_accuracy": "NSP accuracy, held-out sample",
}
LABEL_HEIGHT, LABEL_WIDTH = 0.026, 0.09  # of the picture


@matplotlib.rc_context(STYLE)
def learning_curves(runs: Sequence[Run]) -> str:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        for run in runs:
            points = [(line["step"], line[name]) for line in run.metrics if name in line]
            axes.plot(*np.array(points).T, marker="." if name.startswith("heldout") else "", linewidth=1.2)
        axes.set(title=title, xlabel="step", xlim=0)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    names = [run.name for run in runs]
    figure.legend(figure.axes[0].lines, names, loc="outside lower center", ncols=4, frameon=False)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def word_map(groups: Sequence[Group]) -> str:
    """On the words' first two principal components."""
    vectors = np.concatenate([group.vectors for group in groups])
    points = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, :2]
    points = (points - points.min(0)) / np.ptp(points, axis=0)
    labels = points.copy()
    order = labels[:, 1].argsort()
    for placed, index in enumerate(order):  # a label moves up until it is clear of those below
        below = labels[order[:placed]]
        near = below[np.abs(below[:, 0] - labels[index, 0]) < LABEL_WIDTH]
        labels[index, 1] = np.max(near[:, 1] + LABEL_HEIGHT, initial=labels[index, 1])

    figure = Figure(figsize=(10, 7.5), layout="constrained")
    axes = figure.subplots()
    colours = matplotlib.colormaps["tab20"].resampled(20)(np.r_[0:20:2, 1:20:2])
    words = [
        (word, place == 0, n) for n, group in enumerate(groups) for place, word in enumerate(group.words)
    ]
    for (word, is_urdu, group), point, label in zip(words, points, labels, strict=True):
        colour = (*(0.8 * colours[group][:3]), 1)
        axes.plot(*point, "o" if is_urdu else ".", color=colour)
        axes.plot(*np.array([point, label + np.array([0.02, 0])]).T, color=colour, linewidth=0.3)
        weight = "bold" if is_urdu else "normal"
        axes.text(label[0] + 0.02, label[1], word, color=colour, weight=weight, va="center", size=10)
    axes.set_axis_off()
    axes.set_xlim(-0.02, 1.02 + LABEL_WIDTH)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
