"""Which device holds which rows and weights."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from rubert_jax.data.rows import Batch
from rubert_jax.model.numerics import Numerics

AXIS = "data"
BY_ROW = PartitionSpec(AXIS)


def make_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """One axis, each host's devices side by side, so that a host's rows are one stretch of the batch."""
    ordered = sorted(devices or jax.devices(), key=lambda device: (device.process_index, device.id))
    return Mesh(np.array(ordered), (AXIS,), axis_types=(AxisType.Auto,))


def state_sharding(mesh: Mesh | AbstractMesh, shape: tuple[int, ...], *, split: bool) -> NamedSharding:
    """A copy on every device or, if `split`, a matrix cut along the first axis that the devices divide."""
    axes = [axis for axis, size in enumerate(shape) if size % mesh.size == 0]
    if split and len(shape) > 1 and axes:
        return NamedSharding(mesh, PartitionSpec(*[None] * axes[0], AXIS))
    return NamedSharding(mesh, PartitionSpec())


def own_rows(mesh: Mesh, rows: int) -> range:
    """This host's part of a global batch."""
    own = [i for i, device in enumerate(mesh.devices) if device.process_index == jax.process_index()]
    return range(own[0] * rows // mesh.size, (own[-1] + 1) * rows // mesh.size)


def to_devices(mesh: Mesh, own: Batch, rows: int) -> Batch:
    """The global batch of `rows` rows, from this host's part."""
    sharding = NamedSharding(mesh, BY_ROW)
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(sharding, x, (rows, *x.shape[1:])), own
    )


def place(x: np.ndarray, sharding: NamedSharding) -> jax.Array:
    """`x` must be the same on every host."""
    return jax.make_array_from_callback(x.shape, sharding, x.__getitem__)


def to_every_device(mesh: Mesh, arrays: dict[str, Any]) -> dict[str, jax.Array]:
    """Arrays that are on the mesh already stay as they are."""
    whole = NamedSharding(mesh, PartitionSpec())
    return {name: x if isinstance(x, jax.Array) else place(x, whole) for name, x in arrays.items()}


def over_rows(work: Callable, mesh: Mesh | AbstractMesh) -> Callable:
    """`work(shared, rows)` on each device, with its own rows. All devices must reach one result."""
    whole = PartitionSpec()
    return jax.shard_map(work, mesh=mesh, in_specs=(whole, BY_ROW), out_specs=whole, check_vma=False)


def compiler_options(nm: Numerics) -> dict[str, Any]:
    if not nm.on_cpu:
        return {}
    return {
        "xla_disable_hlo_passes": "cse_barrier_expander",  # or `Numerics.settle` is gone before fusion
        "xla_cpu_prefer_vector_width": 512,
    }
