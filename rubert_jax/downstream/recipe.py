"""A fine-tuning's settings, where they are not given: from the sizes of the model and of the table."""

import math
from typing import NamedTuple

import numpy as np

from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.downstream.texts import ROW_LENGTH, Sequences
from rubert_jax.model.architecture import Architecture

BASE_RATE, BASE_WIDTH = 3e-5, 768  # the middle of the range that BERT's authors give for BERT-base
EPOCHS = 4
LEAST_STEPS, MOST_EPOCHS = 200, 20  # a small table is read more often, or a new head would barely move
VALIDATIONS = 8
UNCUT_SHARE = 0.98  # of the training texts


class Recipe(NamedTuple):
    """None of it depends on the devices."""

    length: int  # tokens in a row
    rows: int  # in a step
    steps: int
    learning_rate: float
    seed: int


def row_length(sequences: Sequences, arch: Architecture) -> int:
    """The shortest of 128, 256, 512... that leaves nearly every text whole."""
    needed = np.quantile([len(sequence) + 2 for sequence in sequences], UNCUT_SHARE)
    return min(max(ROW_LENGTH, 2 ** math.ceil(math.log2(needed))), arch.max_position_embeddings)


def rows_per_step(batch_size: int, *, texts: int, rows: int) -> int:
    exact = min(batch_size, texts) * rows / texts
    grain = 4 if exact > 16 else 2 if exact > 8 else 1  # so that a large step can be cut into passes
    return max(1, grain * round(exact / grain))


def choose_recipe(
    config: FinetuneConfig, arch: Architecture, *, texts: int, rows: int, length: int
) -> Recipe:
    """For a table of `texts` texts that pack into `rows` rows."""
    batch_size = config.batch_size or (16 if texts < 2000 else 32 if texts < 50_000 else 64)
    step_rows = rows_per_step(batch_size, texts=texts, rows=rows)
    epochs = config.epochs or min(max(EPOCHS, LEAST_STEPS * step_rows / rows), MOST_EPOCHS)
    rate = config.learning_rate or BASE_RATE * (BASE_WIDTH / arch.hidden_size) ** 1.5
    return Recipe(length, step_rows, math.ceil(epochs * rows / step_rows), rate, config.seed)
