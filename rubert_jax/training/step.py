"""The one training step, for a CPU or a pod."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from rubert_jax.config.training import TrainConfig
from rubert_jax.data.rows import EMPTY, Batch
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.dropout import Dropout
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import Weights, bind, weight_shapes
from rubert_jax.training.mesh import AXIS, BY_ROW, compiler_options, over_rows, place, state_sharding
from rubert_jax.training.objective import labels_by_task, outcomes
from rubert_jax.training.optimizer import clip, learning_rate, make_optimizer

Losses = dict[str, Float[Array, ""]]  # by task, each a mean over the global batch


class TrainState(NamedTuple):
    """Plain arrays, so that a checkpoint does not depend on how Optax nests its state."""

    step: Int[Array, ""]
    weights: Weights
    first_moments: Weights
    second_moments: Weights


class StepReport(NamedTuple):
    losses: Losses
    tokens: Int[Array, ""]
    gradient_norm: Float[Array, ""]
    learning_rate: Float[Array, ""]


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Everything that is fixed when the step is compiled."""

    architecture: Architecture
    config: TrainConfig
    mesh: Any  # a Mesh, or an AbstractMesh to lower for devices that are not here
    numerics: Numerics
    accumulation: int = 1
    dropout: float = 0.0
    seed: int = 0

    @functools.cached_property
    def abstract_state(self) -> TrainState:
        """Shapes and shardings, without memory."""

        def placed(x: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            sharding = state_sharding(self.mesh, x.shape, split=self.config.shard_weights)
            return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding)

        return jax.tree.map(placed, jax.eval_shape(self._first_state, weight_shapes(self.architecture)))

    def start(self, weights: Weights) -> TrainState:
        """Every host passes the same NumPy weights."""
        shardings = self._state_shardings()
        placed = {name: place(x, shardings.weights[name]) for name, x in weights.items()}
        return jax.jit(self._first_state, out_shardings=shardings)(placed)

    @functools.cached_property
    def step(self) -> Any:
        """`(state, batch) -> (state, StepReport)`. The old state's memory is reused."""
        shardings = self._state_shardings()
        return jax.jit(
            self._step,
            in_shardings=(shardings, NamedSharding(self.mesh, BY_ROW)),
            out_shardings=(shardings, NamedSharding(self.mesh, PartitionSpec())),
            donate_argnums=0,
            compiler_options=compiler_options(self.numerics),
        )

    def gradients(self, weights: Weights, batch: Batch, step: Int[Array, ""]) -> tuple[Weights, Losses]:
        """Each device works through its own rows alone, so only weights and sums ever cross the network."""
        return over_rows(self._device_gradients, self.mesh)((weights, step), batch)

    def _state_shardings(self) -> TrainState:
        return jax.tree.map(lambda x: x.sharding, self.abstract_state)

    def _first_state(self, weights: Weights) -> TrainState:
        return TrainState(
            jnp.zeros((), jnp.int32), weights, *jax.tree.map(jnp.zeros_like, (weights, weights))
        )

    def _step(self, state: TrainState, batch: Batch) -> tuple[TrainState, StepReport]:
        gradients, losses = self.gradients(state.weights, batch, state.step)
        gradients, norm = clip(gradients)
        optimizer = make_optimizer(self.config)
        moments = optax.tree.set(
            optimizer.init(state.weights), count=state.step, mu=state.first_moments, nu=state.second_moments
        )
        updates, moments = optimizer.update(gradients, moments, state.weights)
        tokens = (batch.tokens.segment_ids > 0).sum()
        report = StepReport(losses, tokens, norm, learning_rate(self.config, state.step))
        first, second = (optax.tree.get(moments, name) for name in ("mu", "nu"))
        return TrainState(state.step + 1, optax.apply_updates(state.weights, updates), first, second), report

    def _device_gradients(
        self, shared: tuple[Weights, Int[Array, ""]], batch: Batch
    ) -> tuple[Weights, Losses]:
        weights, step = shared
        counts = lax.psum({task: (x != EMPTY).sum() for task, x in labels_by_task(batch).items()}, AXIS)
        rows = len(batch.tokens.ids)
        key = jax.random.fold_in(jax.random.key(self.seed), step)
        dropout = Dropout.for_rows(key, lax.axis_index(AXIS) * rows + jnp.arange(rows), self.dropout)

        @functools.partial(jax.grad, has_aux=True)
        def part_gradients(weights: Weights, part: Batch, dropout: Dropout) -> tuple[Array, Losses]:
            found = outcomes(bind(self.architecture, weights), part, self.numerics, dropout)
            losses = {
                task: found[task].losses.sum() / jnp.maximum(count, 1) for task, count in counts.items()
            }
            return optax.tree.sum(losses), losses

        if self.accumulation == 1:
            return self._over_devices(part_gradients(weights, batch, dropout))

        def add_part(total: Any, part: tuple[Batch, Dropout]) -> tuple[Any, None]:
            return jax.tree.map(jnp.add, total, part_gradients(weights, *part)), None

        passes = (self.accumulation, rows // self.accumulation)
        parts = jax.tree.map(lambda x: x.reshape(*passes, *x.shape[1:]), (batch, dropout))
        zeros = jax.tree.map(jnp.zeros_like, (weights, dict.fromkeys(counts, 0.0)))
        # On a CPU two passes run side by side, so that no core waits while the other ends an operation.
        unroll = 2 if self.numerics.on_cpu and self.mesh.size == 1 else 1
        return self._over_devices(lax.scan(add_part, zeros, parts, unroll=unroll)[0])

    def _over_devices(self, sums: tuple[Weights, Losses]) -> tuple[Weights, Losses]:
        return lax.psum(sums, AXIS) if self.mesh.size > 1 else sums  # XLA would copy them for nothing
