"""A classifier's probabilities for raw texts."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float

from rubert_jax.config.training import Precision
from rubert_jax.data.rows import EMPTY
from rubert_jax.downstream.texts import ROW_LENGTH, Sequences, encode, pack
from rubert_jax.evaluation.inference import Predictor
from rubert_jax.model.architecture import ClassifierArchitecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Model, Weights
from rubert_jax.runs.stored import load_export
from rubert_jax.training import tuning
from rubert_jax.training.mesh import make_mesh, to_every_device
from rubert_jax.training.objective import label_probabilities


class Prediction(NamedTuple):
    label: str
    probability: float


class Classifier:
    """Like transformers, it reads a text up to the model's last position. Every host must call it."""

    def __init__(self, model: Model, mesh: Mesh, nm: Numerics) -> None:
        arch, self._weights, self._tokenizer = model
        assert isinstance(arch, ClassifierArchitecture)
        self.labels = arch.labels
        self._longest = arch.max_position_embeddings
        self._predictor = Predictor(arch, mesh, nm, label_probabilities)

    @classmethod
    def load(cls, name: str | os.PathLike[str], precision: Precision) -> "Classifier":
        """From a folder or a Hub name, onto this host's devices."""
        tuning.tune_process()
        model = load_export(name, heads="classifier")
        nm, mesh = tuning.choose_numerics(precision), make_mesh(jax.local_devices())
        rounded = {  # once, not in every batch
            name: x.astype(nm.dtype, copy=False) if name.endswith(".kernel") else x
            for name, x in model.weights.items()
        }
        return cls(model._replace(weights=to_every_device(mesh, rounded)), mesh, nm)

    def __call__(self, texts: Sequence[str]) -> list[Prediction]:
        found = self.probabilities(encode(self._tokenizer, texts))
        best = zip(found.argmax(1).tolist(), found.max(1).tolist(), strict=True)
        return [Prediction(self.labels[number], probability) for number, probability in best]

    def probabilities(
        self, sequences: Sequences, weights: Weights | None = None
    ) -> Float[np.ndarray, "texts labels"]:
        """`weights` stand in for the model's own. Only the texts that need long rows pay for them."""
        found = np.zeros((len(sequences), len(self.labels)), np.float32)
        is_short = np.array([len(sequence) + 2 <= ROW_LENGTH for sequence in sequences], bool)
        for length, chosen in ((min(ROW_LENGTH, self._longest), is_short), (self._longest, ~is_short)):
            if len(numbers := np.flatnonzero(chosen)):
                rows = pack(
                    [sequences[i] for i in numbers.tolist()], numbers, self._tokenizer.alphabet, length
                )
                filled = rows.pair_labels != EMPTY
                found[rows.pair_labels[filled]] = self._predictor(weights or self._weights, rows)[filled]
        return found
