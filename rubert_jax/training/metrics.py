"""metrics.jsonl and TensorBoard events."""

import contextlib
import json
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

import jax
from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from rubert_jax import storage
from rubert_jax.training import hosts


class MetricsLog(contextlib.AbstractContextManager):
    """Has each logged step once: lines after `start`, the step that the run resumes from, are dropped.

    Every host makes one, and only the leader's writes.
    """

    def __init__(self, folder: epath.Path, start: int) -> None:
        self._file, self._events = folder / "metrics.jsonl", folder / "tensorboard"
        self._on_disk = self._events
        self._appends = not storage.is_remote(folder)  # otherwise `secure` writes the whole file
        self._lines: list[str] = []
        self._securing = threading.RLock()
        self._stack = contextlib.ExitStack()
        hosts.on_leader(lambda: self._open(start))

    def __exit__(self, *exception: object) -> None:
        # All that belongs to a checkpoint is safe already, and an error here would hide the run's own.
        with contextlib.suppress(OSError), self._securing, self._stack:
            if hosts.is_leader():
                self.secure()

    def write(self, step: int, values: dict[str, float]) -> None:
        """Never fails, which would leave the other hosts waiting. On a full disk, `secure` does."""
        if not hosts.is_leader():
            return
        self._lines.append(json.dumps({"step": step, **values}) + "\n")
        scalars = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        try:
            if self._appends:
                with self._file.open("a") as file:
                    file.write(self._lines[-1])
            self._add_event(step=step, summary=Summary(value=scalars))
        except OSError:
            self._appends = False

    def secure(self) -> None:
        """What was written so far will outlive this machine. Any thread may call it."""
        with self._securing:
            if self._appends:
                storage.flush(self._file)
            else:
                storage.write_whole(self._file, "".join(self._lines))
            if storage.is_remote(self._events):
                for file in self._on_disk.glob("events.*"):
                    storage.copy_tree(file, self._events / file.name)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Leaves a profiler trace where TensorBoard finds it."""
        with jax.profiler.trace(self._on_disk):
            yield
        if storage.is_remote(self._events):
            storage.copy_tree(self._on_disk / "plugins", self._events / "plugins")

    def _open(self, start: int) -> None:
        lines = self._file.read_bytes().splitlines() if self._file.exists() else []
        self._lines = [f"{line.decode()}\n" for line in lines if _step_of(line) <= start]
        storage.write_whole(self._file, "".join(self._lines))
        if storage.is_remote(self._events):
            self._on_disk = epath.Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._on_disk.mkdir(exist_ok=True)
        # A SummaryWriter writes from a thread, and blocks for ever once a full disk has killed it.
        self._board = EventsWriter(str(self._on_disk / "events"), f".{time.time_ns()}")
        self._stack.callback(self._board.close)
        self._add_event(step=start + 1, session_log=SessionLog(status=SessionLog.START))  # hides later steps

    def _add_event(self, **fields: Any) -> None:
        self._board.write_event(Event(wall_time=time.time(), **fields))
        self._board.flush()


def _step_of(line: bytes) -> float:
    """Infinite for a line that a killed run left unfinished."""
    try:
        return json.loads(line)["step"]
    except (ValueError, KeyError, TypeError):
        return float("inf")
