"""One live run to a folder."""

import contextlib
import itertools
import os
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from rubert_jax import storage
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

HEARTBEAT_SECONDS = 5.0
MISSED_BEATS = 6


@contextlib.contextmanager
def claim(folder: epath.Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    in_use = RubertError(f"another run is using {folder}: wait for it, or choose another output")
    with contextlib.ExitStack() as stack:
        if storage.is_remote(folder):
            stack.enter_context(_lease(folder / ".lock", in_use))
        else:
            try:
                stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
            except filelock.Timeout:
                raise in_use from None
        yield


@contextlib.contextmanager
def _lease(file: epath.Path, in_use: RubertError) -> Iterator[None]:
    """An object store has no locks. A live run keeps rewriting the file; no clocks are compared."""

    def read() -> str | None:
        try:
            return file.read_text()
        except FileNotFoundError:  # also when it is replaced between two requests
            return read() if file.exists() else None

    if seen := read():
        log.info(
            "waiting up to %.0f s to see whether another run is alive there", MISSED_BEATS * HEARTBEAT_SECONDS
        )
        for _ in range(MISSED_BEATS * 4):
            time.sleep(HEARTBEAT_SECONDS / 4)
            if (now := read()) is None:
                break
            if now != seen:
                raise in_use
    owner = uuid.uuid4().hex
    try:
        file.write_text(owner)
    except FileNotFoundError:
        raise RubertError(f"cannot write in {file.parent}: there is no such bucket") from None
    time.sleep(HEARTBEAT_SECONDS / 5)  # of two runs that start together, the later writer wins
    if read() != owner:
        raise in_use
    done = threading.Event()

    def beat() -> None:
        for count in itertools.count():
            if done.wait(HEARTBEAT_SECONDS):
                return
            with contextlib.suppress(Exception):  # one failed request must not end the beats
                if not (read() or owner).startswith(owner):
                    # We were cut off for so long that another run took over. Even a last save would harm it.
                    log.error("error: another run has taken over %s", file.parent)
                    os._exit(1)
                file.write_text(f"{owner} {count}")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with contextlib.suppress(
            Exception
        ):  # it would hide the run's own error, and the lease runs out anyway
            if (read() or "").startswith(owner):
                file.unlink()
