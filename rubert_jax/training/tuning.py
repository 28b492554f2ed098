"""Choices made for the hardware at hand, so that users need set nothing."""

import contextlib
import ctypes
import math
import os
import platform
from pathlib import Path

import jax

from rubert_jax.config.schema import Config
from rubert_jax.config.training import Precision, TrainConfig
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import weight_shapes
from rubert_jax.training.hardware import activation_bytes_per_row

CPU_ACTIVATION_BYTES = 1.5e9  # of one pass; two run at a time
USABLE_MEMORY_SHARE = 0.75  # of an accelerator; the rest is for what the estimate misses
CACHE_BYTES = 2 * 10**9
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Call before anything touches a device. The settings last as long as the process."""
    # A CPU gains nothing from a queue of steps, and a stop signal would have to wait for it.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rubert-jax" / "compiled"
        with contextlib.suppress(OSError):  # a read-only home only costs the compilation
            cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)


def keep_freed_memory() -> None:
    """XLA's CPU backend allocates gigabytes for every step. Fresh pages for them would cost half its time."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def choose_numerics(precision: Precision = "auto") -> Numerics:
    device = jax.local_devices()[0]
    if precision == "auto":
        precision = "bfloat16" if multiplies_bfloat16(device) else "float32"
    return Numerics(precision, on_cpu=device.platform == "cpu")


def multiplies_bfloat16(device: jax.Device, cpuinfo: Path = Path("/proc/cpuinfo")) -> bool:
    if device.platform == "cpu":
        return cpuinfo.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpuinfo.read_text().split())
    capability = getattr(device, "compute_capability", "")  # "7.5" for NVIDIA's T4; bfloat16 came with 8.0
    return not capability.startswith(("5.", "6.", "7."))


def rows_per_device(config: TrainConfig, devices: int) -> int:
    rows, left = divmod(config.batch_size, devices)
    if left:
        raise RubertError(
            f"train.batch_size={config.batch_size} does not divide among {devices} devices; "
            f"try {(rows + 1) * devices}"
        )
    if config.accumulation and rows % config.accumulation:
        raise RubertError(f"train.accumulation={config.accumulation} does not divide a device's {rows} rows")
    return rows


def device_memory() -> float | None:
    """None on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def memory_needed(
    config: Config, arch: Architecture, nm: Numerics, *, devices: int, rows: int
) -> tuple[float, float]:
    """Estimated bytes on one device: for the weights and their like, and for a pass over `rows` rows."""
    count = sum(math.prod(weight.shape) for weight in weight_shapes(arch).values())
    # Weights and two moments may be split. A gathered copy, its rounding and two sets of gradients are not.
    fixed = count * ((12 / devices + 4 if config.train.shard_weights else 12) + 2 + 8)
    item_size = 4 if nm.dtype == "float32" else 3 if nm.on_cpu else 2
    return fixed, rows * activation_bytes_per_row(arch, config.examples, item_size=item_size)


def choose_accumulation(
    config: Config, arch: Architecture, nm: Numerics, *, devices: int, memory: float | None
) -> int:
    """The fewest passes whose activations fit in `memory`, which is None on a CPU."""
    rows = rows_per_device(config.train, devices)
    if config.train.accumulation:
        return config.train.accumulation
    fixed, activations = memory_needed(config, arch, nm, devices=devices, rows=rows)
    room = CPU_ACTIVATION_BYTES if memory is None else USABLE_MEMORY_SHARE * memory - fixed
    return next((n for n in range(1, rows) if rows % n == 0 and activations / n <= room), rows)
