"""Runs the launcher's local commands or, in a dry run, prints them."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator

from rubert_jax.errors import RubertError

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


class CommandError(RubertError):
    """A command failed or hung. The cause may pass, as a dropped network does."""

    def __init__(self, command: list[str], output: str) -> None:
        lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no message"]
        # gcloud writes progress before its "ERROR:" line, and details after it.
        first = next((index for index, line in enumerate(lines) if line.startswith("ERROR:")), -2)
        super().__init__(f"{command[0]} failed: {' '.join(lines[first:])[:600]}")
        self.not_found = "NOT_FOUND" in output


class Shell:
    def __init__(self, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self._running: set[subprocess.Popen[str]] = set()

    def run(self, command: list[str], *, timeout: float = 180, pretend: str = "") -> str:
        """Returns the standard output of `command`, or `pretend` in a dry run."""
        if self.dry_run:
            print(shlex.join(command), flush=True)
            return pretend
        try:
            # In a session of its own, Ctrl-C cannot cut short a command that creates or deletes a slice.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        except FileNotFoundError:
            raise RubertError(f"{command[0]} is not installed, or is not on the PATH") from None
        self._running.add(process)
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise CommandError(command, f"no answer in {timeout:.0f} s") from None
        finally:
            _kill(process)
            self._running.discard(process)
        if process.returncode:
            raise CommandError(command, errors)
        return output

    def cancel(self) -> None:
        """Ends the commands that other threads are waiting for."""
        for process in list(self._running):
            _kill(process)


def _kill(process: subprocess.Popen[str]) -> None:
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[list[int]]:
    """Holds Ctrl-C, SIGTERM and a hang-up back until the block has ended. Yields those that are waiting."""
    received: list[int] = []
    handlers = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (*INTERRUPTS, signal.SIGHUP)
    }
    try:
        yield received
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
    if received:
        signal.raise_signal(received[0])
