"""How the launcher speaks: its own lines go to standard error, the workers' logs to standard output."""

import contextlib
import sys
import time


def say(message: str) -> None:
    # A closed terminal must not keep a slice from being deleted.
    with contextlib.suppress(OSError):
        print(f"{time.strftime('%H:%M:%S')} launch: {message}", file=sys.stderr, flush=True)


def show_log(worker: int, text: str) -> None:
    with contextlib.suppress(OSError):
        for line in text.splitlines():
            print(f"[worker {worker}] {line}", flush=True)
