"""A model's losses and guesses on any number of rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh

from rubert_jax.data.rows import Batch, pad_rows, take_rows
from rubert_jax.model.architecture import Architecture, ClassifierArchitecture
from rubert_jax.model.bert import Bert
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Weights, bind
from rubert_jax.progress import Progress
from rubert_jax.threads import map_in_threads
from rubert_jax.training.mesh import AXIS, compiler_options, over_rows, own_rows, to_devices, to_every_device
from rubert_jax.training.objective import outcomes
from rubert_jax.training.tuning import keep_freed_memory

TOKENS_PER_DEVICE = 2048
STATES_PER_THREAD = 1024 * 768  # tokens times width


class Predictor:
    """Compiles once for each shape of row. Every host must call it, and all get the whole result."""

    def __init__(
        self,
        architecture: Architecture,
        mesh: Mesh,
        nm: Numerics,
        ask: Callable[[Bert, Batch, Numerics], Any] = outcomes,
    ) -> None:
        """`ask` gives arrays with a row for each row of a batch: by default, each task's `Outcome`."""

        def predict(weights: Weights, batch: Batch) -> Any:
            return lax.all_gather(ask(bind(architecture, weights), batch, nm), AXIS, tiled=True)

        if nm.on_cpu:
            keep_freed_memory()
        self._mesh, self._tokens = mesh, TOKENS_PER_DEVICE
        self._map: Callable = map
        # With batches side by side, no core waits while another ends an operation. They must be small, and
        # have no vocabulary's logits: glibc gives all threads but the first fresh pages for over 64 MB.
        if isinstance(architecture, ClassifierArchitecture) and nm.on_cpu and mesh.size == 1:
            self._map = map_in_threads
            self._tokens = min(self._tokens, STATES_PER_THREAD // architecture.hidden_size)
        self._predict = jax.jit(over_rows(predict, mesh), compiler_options=compiler_options(nm))

    def __call__(self, weights: Weights, rows: Batch) -> Any:
        mesh, (count, length) = self._mesh, rows.tokens.ids.shape
        # One line from a pipe does not wait for a whole batch of padding.
        size = mesh.size * (max(1, self._tokens // length) if count > mesh.size else 1)
        rows, own = pad_rows(rows, -count % size), np.array(own_rows(mesh, size))
        weights = to_every_device(mesh, weights)

        def predict(start: int) -> Any:
            batch = take_rows(rows, start + own)  # a lone device takes NumPy's arrays quicker by itself
            return jax.device_get(
                self._predict(weights, to_devices(mesh, batch, size) if mesh.size > 1 else batch)
            )

        starts = range(0, count, size)
        results = self._map(predict, starts)
        parts = list(Progress(results, total=len(starts), desc="evaluating", unit="batches"))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *parts)
