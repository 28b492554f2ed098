"""What every contestant does alike: read the work, time its steps, print one JSON line.

Contestants run in processes, and perhaps environments, of their own, so this needs only NumPy.
"""

import json
import pickle
import resource
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

DROPOUT = 0.1
LEARNING_RATE = 1e-4
LEAST_PASSES = 5


def read_work() -> dict[str, Any]:
    return pickle.loads(Path(sys.argv[1]).read_bytes())


def race(
    work: dict[str, Any],
    step: Callable[[Any], Any],
    batches: Sequence[Any],
    *,
    wait: Callable[[Any], Any],
    device_bytes: Callable[[], int | None],
) -> None:
    """The fastest round over the batches counts: PyTorch takes three steps to reach its pace."""

    def one_round() -> float:
        start = time.perf_counter()
        wait([step(batch) for batch in batches])
        return time.perf_counter() - start

    passes = len(batches) * work.get("passes", 1)
    first, rounds = one_round(), []
    while sum(rounds) < work["seconds"] or (len(rounds) + 1) * passes < LEAST_PASSES:
        rounds.append(one_round())
    seconds = min(rounds)
    report = {
        "tokens_per_second": work["tokens"] / seconds,
        "compile_seconds": max(0.0, first - seconds),
        "peak_bytes": device_bytes() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }
    print(json.dumps(report))


def jax_device_bytes() -> int | None:
    import jax

    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
