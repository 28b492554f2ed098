"""Orbax checkpoints that are written in the background and checked when they are read."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import Array, UInt32

from rubert_jax import storage
from rubert_jax.errors import RubertError, first_line
from rubert_jax.model.weights import Weights
from rubert_jax.progress import log
from rubert_jax.training import hosts
from rubert_jax.training.step import TrainState

Notes = dict[str, Any]  # JSON that is saved beside the arrays


class Checkpoints(contextlib.AbstractContextManager):
    def __init__(self, folder: epath.Path, *, keep: int | None = None) -> None:
        """Without `keep` it only reads, which is safe beside a live run."""
        self._folder = folder
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep,
            read_only=keep is None,
            create=keep is not None,
            cleanup_tmp_directories=keep is not None,
        )
        arrays = ocp.PyTreeCheckpointHandler(use_compression=False)  # weights do not compress
        handlers = {"state": arrays, "notes": ocp.JsonCheckpointHandler()}
        self._manager = ocp.CheckpointManager(folder, options=options, item_handlers=handlers)

    def __exit__(self, *exception: object) -> None:
        with self._reporting_failure():
            self._manager.close()

    @property
    def steps(self) -> list[int]:
        return sorted(self._manager.all_steps())

    def save(self, step: int, state: TrainState, notes: Notes) -> None:
        arrays = state._asdict()
        notes = {**notes, "checksums": _checksums(arrays)}
        with self._reporting_failure():
            items = ocp.args.Composite(state=ocp.args.PyTreeSave(arrays), notes=ocp.args.JsonSave(notes))
            self._manager.save(step, args=items, force=True)

    def check(self) -> None:
        """Raises if a save has failed in the background."""
        with self._reporting_failure():
            self._manager.check_for_errors()

    def resume(self, like: TrainState) -> tuple[TrainState, Notes]:
        """The newest sound checkpoint, sharded as `like` says."""
        damaged: dict[int, RubertError] = {}
        for step in reversed(self.steps):
            try:
                arrays, notes = self._read(step, like._asdict())
            except RubertError as error:
                damaged[step] = error
                continue
            # Only now: had nothing been readable, the fault might have been ours or the network's.
            for bad, why in damaged.items():
                place = hosts.on_leader(lambda bad=bad: self._set_aside(bad))  # type: ignore[misc]
                log.warning("%s; it is set aside in %s", why, place)
            if damaged:
                self._manager.reload()
            return TrainState(**arrays), notes
        raise RubertError(f"{damaged[max(damaged)]}, and there is no sound one before it")

    def read_weights(self, step: int, like: Weights) -> Weights:
        return self._read(step, {"weights": like})[0]["weights"]

    def _read(self, step: int, like: dict[str, Any]) -> tuple[dict[str, Any], Notes]:
        placed = ocp.checkpoint_utils.construct_restore_args(like)
        arrays = ocp.args.PyTreeRestore(like, restore_args=placed, partial_restore=True)
        problem = None
        try:
            found = self._manager.restore(
                step, args=ocp.args.Composite(state=arrays, notes=ocp.args.JsonRestore())
            )
            if any(sum_ != found.notes["checksums"][part] for part, sum_ in _checksums(found.state).items()):
                problem = "its arrays are not those that were saved"
        except Exception as error:  # damage surfaces as whatever the library that meets it raises
            problem = first_line(error)
        if problem:
            raise RubertError(f"the checkpoint {self._folder / str(step)} is damaged ({problem})")
        return found.state, found.notes

    def _set_aside(self, step: int) -> str:
        places = (self._folder.parent / "damaged-checkpoints" / f"{step}-{n}" for n in itertools.count(1))
        place = next(place for place in places if not place.exists())
        storage.move(self._folder / str(step), place)
        return str(place)

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
            cause = "the disk is full" if "No space left" in str(error) else first_line(error)
            raise RubertError(
                f"cannot save a checkpoint in {self._folder}: {cause}; earlier ones are intact"
            ) from None


def _checksums(parts: dict[str, Any]) -> dict[str, int]:
    """TensorStore checks its index but not the values. A sum of bits is the same under any sharding."""
    return {part: int(np.asarray(total)) for part, total in _bit_sums(parts).items()}


@jax.jit
def _bit_sums(parts: dict[str, Any]) -> dict[str, UInt32[Array, ""]]:
    return {
        part: jnp.stack([x.view(jnp.uint32).sum(dtype=jnp.uint32) for x in jax.tree.leaves(arrays)]).sum(
            dtype=jnp.uint32
        )
        for part, arrays in parts.items()
    }
