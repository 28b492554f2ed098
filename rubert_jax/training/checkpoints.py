"""Checkpoints in Orbax's format, written in the background and checked when they are read.

Orbax's handler moves the arrays. Its manager is not used: when a read or write fails on one host only, the
manager leaves the others waiting at a barrier, where we need every host to learn the cause.
"""

import asyncio
import contextlib
import functools
import inspect
import logging
import re
import sys
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import Array, UInt32

from rubert_jax import storage
from rubert_jax.errors import RubertError, first_line
from rubert_jax.model.weights import Weights
from rubert_jax.progress import log
from rubert_jax.training import hosts
from rubert_jax.training.shelf import Damaged, Notes, Shelf
from rubert_jax.training.step import TrainState

Parts = dict[str, Any]  # fields of a `TrainState`
_NETWORK_TROUBLE = re.compile(r"(UNAVAILABLE|ABORTED|DEADLINE_EXCEEDED|UNAUTHENTICATED):")  # in TensorStore
_FROM_ORBAX = re.compile("orbax|tensorstore|ocdbt|zarr", re.IGNORECASE)


class Checkpoints(contextlib.AbstractContextManager):
    """A live run's checkpoints. Every host must make every call, and an error is every host's."""

    def __init__(self, folder: epath.Path, *, keep: int) -> None:
        self._shelf, self._keep = Shelf(folder), keep
        self._thread = futures.ThreadPoolExecutor(1, "checkpoints")
        self._saving: futures.Future | None = None
        hosts.on_leader(self._shelf.sweep)

    def __exit__(self, failure: object, *details: object) -> None:
        self._thread.shutdown()
        if failure is None:
            self.wait()

    @property
    def steps(self) -> list[int]:
        self.wait()
        return hosts.on_leader(self._shelf.steps)

    @property
    def has_failed(self) -> bool:
        """Whether this host knows yet that `wait` will raise. It asks no other host."""
        return bool(self._saving and self._saving.done() and self._saving.exception())

    def wait(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def save(
        self, step: int, state: TrainState, notes: Notes, before_commit: Callable[[], None] = lambda: None
    ) -> None:
        """Returns once the arrays have left the devices. The leader later calls `before_commit`."""
        self.wait()
        hosts.on_leader(self._explained(lambda: self._shelf.begin(step)))
        sums = _own_sums(state._asdict())
        copying = _handler().async_save(self._shelf.path(step), args=ocp.args.PyTreeSave(state._asdict()))
        writes = self._thread.submit(asyncio.run, copying)  # a notebook's own thread has a loop already
        futures.wait([writes])

        def write() -> dict[str, int]:
            for each in writes.result():
                each.result()
            return _fetch(sums)

        def commit(checksums: dict[str, int]) -> None:
            _handler().finalize(self._shelf.path(step))
            before_commit()
            self._shelf.commit(step, notes.model_copy(update={"checksums": checksums}))
            self._shelf.rotate(self._keep)

        def finish() -> None:
            checksums = _add(hosts.on_every_host(self._explained(write), channel="saves"))
            hosts.on_leader(self._explained(lambda: commit(checksums)), channel="saves")

        self._saving = self._thread.submit(finish)

    def annotate(self, step: int, notes: Notes) -> None:
        hosts.on_leader(lambda: self._shelf.write_notes(step, notes))

    def resume(self, like: TrainState) -> tuple[TrainState, Notes]:
        """The newest sound checkpoint, sharded as `like` says."""
        _, parts, notes = self._first_sound(like._asdict(), best_first=False)
        return TrainState(**parts), notes

    def chosen_weights(self, like: Weights, *, best: bool) -> tuple[Weights, int]:
        """The best or the newest sound checkpoint's weights, and its step."""
        step, parts, _ = self._first_sound({"weights": like}, best_first=best)
        return parts["weights"], step

    def _first_sound(self, like: Parts, *, best_first: bool) -> tuple[int, Parts, Notes]:
        self.wait()
        damaged: dict[int, Damaged] = {}
        for step in hosts.on_leader(lambda: self._shelf.ranked(best_first=best_first)):
            try:
                parts, notes = read(self._shelf, step, like, alone=False)
            except Damaged as error:
                damaged[step] = error
                continue
            # Only now: had nothing been readable, the fault might not have been in the files.
            for bad, why in damaged.items():
                place = hosts.on_leader(functools.partial(self._shelf.set_aside, bad))
                log.warning("%s; it is set aside in %s", why, place)
            return step, parts, notes
        raise RubertError(
            f"{damaged[max(damaged)]}, and no other is sound: to start again, move {self._shelf.folder} away"
        )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore's errors are ValueErrors
            cause = "the disk is full" if storage.is_full_disk(error) else first_line(error)
            # A bucket took our files when the run began, so its failure is worth another try.
            kind = ConnectionError if storage.is_remote(self._shelf.folder) else RubertError
            raise kind(
                f"cannot save a checkpoint in {self._shelf.folder}: {cause}; earlier ones are intact"
            ) from None

    def _explained(self, work: Callable[[], Any]) -> Callable[[], Any]:
        return self._explaining()(work)


def read(shelf: Shelf, step: int, like: Parts, *, alone: bool = True) -> tuple[Parts, Notes]:
    """Changes nothing, so it is safe beside a live run. Unless `alone`, every host must call it."""

    def damaged(problem: str) -> Damaged:
        return Damaged(f"the checkpoint {shelf.path(step)} is damaged ({problem})")

    def restore() -> tuple[Parts, Notes]:
        placed = ocp.checkpoint_utils.construct_restore_args(like)
        arrays = ocp.args.PyTreeRestore(like, restore_args=placed, partial_restore=True)
        try:
            return _handler().restore(shelf.path(step), args=arrays), shelf.notes(step)
        except (ConnectionError, TimeoutError, PermissionError, MemoryError, jax.errors.JaxRuntimeError):
            raise
        except Exception as error:  # damage surfaces as whatever the library that meets it raises
            cause = first_line(error.__cause__ or error)
            if _NETWORK_TROUBLE.match(cause):
                raise ConnectionError(f"cannot read {shelf.path(step)}: {cause}") from None
            raise damaged(cause) from None

    parts, notes = restore() if alone else hosts.together(restore)
    own = _fetch(_own_sums(parts))
    totals = _add([own] if alone else hosts.on_every_host(lambda: own))
    if any(total != notes.checksums.get(part) for part, total in totals.items()):
        raise damaged("its arrays are not those that were saved")
    return parts, notes


@functools.cache
def _handler() -> ocp.PyTreeCheckpointHandler:
    _mute_echoes()
    # Sharing a replicated array's writing among devices would compile a slice for each shape and device.
    arrays = ocp.type_handlers.ArrayHandler(
        use_replica_parallel=False, enable_write_sharding_file=False, array_metadata_store=None
    )
    registry = ocp.type_handlers.create_type_handler_registry((jax.Array, arrays))
    return ocp.PyTreeCheckpointHandler(use_compression=False, type_handler_registry=registry)


def _mute_echoes() -> None:
    """When one array fails, Orbax abandons the others' tasks, and each would print a traceback of its own."""
    report = sys.unraisablehook

    def unless_echo(event: Any) -> None:
        abandoned = inspect.iscoroutine(event.object) and "orbax" in event.object.cr_code.co_filename
        if not (abandoned or str(event.exc_value) == "Event loop is closed"):
            report(event)

    sys.unraisablehook = unless_echo
    with_traceback = logging.Formatter().format
    logging.getLogger("asyncio").addFilter(lambda record: not _FROM_ORBAX.search(with_traceback(record)))


def _own_sums(parts: Parts) -> dict[str, list[UInt32[Array, ""]]]:
    """TensorStore checks its index but not the values. A sum of bits is the same under any sharding.

    Each device sums its own pieces: hundreds of small collectives at once deadlock between CPU hosts.
    """
    return {
        part: [
            _bit_sum(shard.data)
            for x in jax.tree.leaves(arrays)
            for shard in x.addressable_shards
            if shard.replica_id == 0
        ]
        for part, arrays in parts.items()
    }


@jax.jit
def _bit_sum(x: Array) -> UInt32[Array, ""]:
    return x.view(jnp.uint32).sum(dtype=jnp.uint32)


def _fetch(sums: dict[str, list[UInt32[Array, ""]]]) -> dict[str, int]:
    return {part: sum(map(int, each)) for part, each in jax.device_get(sums).items()}


def _add(by_host: list[dict[str, int]]) -> dict[str, int]:
    return {part: sum(sums[part] for sums in by_host) % 2**32 for part in by_host[0]}
