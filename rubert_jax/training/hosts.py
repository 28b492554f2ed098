"""Several processes as one run. With a single process, all of this is trivial."""

import itertools
import json
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from etils import epath
from jax._src import distributed, hardware_utils
from jax.experimental import multihost_utils

from rubert_jax import storage
from rubert_jax.errors import RubertError
from rubert_jax.training.shelf import Damaged

Result = TypeVar("Result")

BY_HAND = ("RUBERT_COORDINATOR", "RUBERT_PROCESS_COUNT", "RUBERT_PROCESS_ID")
SECONDS_TO_JOIN = 1800  # workers finish installing at different times
SECONDS_TO_MISS_A_HOST = 30
SECONDS_TO_SEE_A_FILE = 10.0  # a network file system shows one host's file to another a little late
_A_YEAR_MS = 365 * 24 * 3600 * 1000
# An error keeps its kind from host to host, since the exit status depends on it.
_ERRORS = (KeyboardInterrupt, ConnectionError, TimeoutError, Damaged, RubertError, OSError, BaseException)
_exchanges: dict[str, Iterator[int]] = defaultdict(itertools.count)


def join_cluster() -> None:
    """Call before anything touches a device."""
    where = cluster_options()
    if where is None or jax.distributed.is_initialized():
        return
    jax.config.update("jax_enable_preemption_service", False)  # it would take over SIGTERM
    jax.distributed.initialize(
        **where,
        initialization_timeout=SECONDS_TO_JOIN,
        heartbeat_timeout_seconds=SECONDS_TO_MISS_A_HOST,
        shutdown_timeout_seconds=SECONDS_TO_MISS_A_HOST,
    )
    if jax.process_count() > 1:
        # Only host 0 writes to it, and with JAX 0.12.1 CPU hosts then hang in their next start's first step.
        jax.config.update("jax_enable_compilation_cache", False)


def cluster_options() -> dict[str, Any] | None:
    """Arguments for `jax.distributed.initialize`: empty where JAX finds them itself, None for one process."""
    if any(name in os.environ for name in BY_HAND):
        address, count, number = (os.environ.get(name, "") for name in BY_HAND)
        numbers = (address.partition(":")[2].rpartition(":")[2], count, number)
        if not (all(map(str.isdecimal, numbers)) and int(number) < int(count)):
            raise RubertError(
                "set all of RUBERT_COORDINATOR=host:port, RUBERT_PROCESS_COUNT=N and RUBERT_PROCESS_ID=0..N-1"
            )
        return {
            "coordinator_address": address,
            "num_processes": int(count),
            "process_id": int(number),
            "cluster_detection_method": "deactivate",
            "coordinator_bind_address": address
            if address.startswith(("127.", "localhost:", "[::1]"))
            else None,
        }
    if "SLURM_STEP_NODELIST" in os.environ and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return {"cluster_detection_method": "slurm"}
    # Notebooks with a TPU have one host and no metadata server to ask.
    uses_tpu = (
        "tpu" in (jax.config.values["jax_platforms"] or "tpu")
        and hardware_utils.num_available_tpu_chips_and_device_id()[0]
    )
    return {} if uses_tpu and not os.environ.get("TPU_SKIP_MDS_QUERY") else None


def is_leader() -> bool:
    return jax.process_index() == 0


def on_every_host(work: Callable[[], Result], *, channel: str = "main") -> list[Result]:
    """Each host's result, which must be JSON. Hosts wait as long as it takes, and one's error is everyone's.

    Hosts must make the same calls in the same order, so each thread needs a `channel` of its own.
    """
    if jax.process_count() == 1:
        return [work()]
    try:
        outcome: dict[str, Any] = {"result": work()}
    except BaseException as error:
        kind = next(number for number, kind in enumerate(_ERRORS) if isinstance(error, kind))
        outcome, own_error = {"error": str(error), "kind": kind}, error
    # The coordinator's key-value store has no time limit of its own, unlike a collective.
    store, key = distributed.global_state.client, f"rubert/{channel}/{next(_exchanges[channel])}"
    assert store is not None
    store.key_value_set(f"{key}/{jax.process_index()}", json.dumps(outcome))
    outcomes = [
        json.loads(store.blocking_key_value_get(f"{key}/{host}", _A_YEAR_MS))
        for host in range(jax.process_count())
    ]
    failures = [(each["kind"], host) for host, each in enumerate(outcomes) if "error" in each]
    if not failures:
        return [each["result"] for each in outcomes]
    kind, host = min(failures)
    if host == jax.process_index():
        raise own_error
    if _ERRORS[kind] is BaseException:
        raise RuntimeError(f"host {host} crashed: {outcomes[host]['error']}")
    raise _ERRORS[kind](outcomes[host]["error"])


def on_leader(work: Callable[[], Result], *, channel: str = "main") -> Result:
    """One host works while the others wait, and all get the result."""
    results: list[Any] = on_every_host(lambda: work() if is_leader() else None, channel=channel)
    return results[0]


def together(work: Callable[[], Result], *, channel: str = "main") -> Result:
    """Each host works and keeps its own result, but one's error is everyone's."""
    own: list[Result] = []
    on_every_host(lambda: own.append(work()), channel=channel)
    return own[0]


def on_any_host(flag: bool) -> bool:
    return flag if jax.process_count() == 1 else bool(multihost_utils.process_allgather(np.array(flag)).any())


def from_leader(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Hosts that compute the same arrays on different processors may round them differently."""
    return arrays if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(arrays)


def to_host(arrays: dict[str, jax.Array]) -> dict[str, np.ndarray]:
    """Whole NumPy copies of arrays that may be spread over hosts. Every host must call it."""
    return {
        name: np.asarray(
            x
            if x.is_fully_replicated or x.is_fully_addressable
            else multihost_utils.process_allgather(x, tiled=True)
        )
        for name, x in arrays.items()
    }


def require_shared(folder: epath.Path) -> None:
    """Refuses hosts that do not see one another's files in `folder`, which the leader has made."""
    if jax.process_count() == 1:
        return
    probe = folder / f".probe-{on_leader(lambda: uuid.uuid4().hex)}"

    def sees_probe() -> bool:
        deadline = time.monotonic() + SECONDS_TO_SEE_A_FILE
        while not probe.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        return probe.exists()

    on_leader(lambda: storage.write_whole(probe, "probe"))
    seen = on_every_host(sees_probe)
    on_leader(probe.unlink)
    if not all(seen):
        raise RubertError(f"the hosts do not share {folder}: set output to a gs:// path or a network folder")
