"""Opening a MODEL: a run folder, an exported folder or a Hub name."""

import os

import jax

from rubert_jax import storage
from rubert_jax.errors import RubertError
from rubert_jax.model.importing import import_model
from rubert_jax.model.weights import Model, weight_shapes
from rubert_jax.runs.folder import RunFolder


def load_model(name: str | os.PathLike[str]) -> Model:
    """Of a run, the newest weights."""
    run = RunFolder(name)
    if run.exists():
        exported = run.stages().exported_step
        if not (exported and exported >= max(run.saved_steps(), default=0) and run.export.exists()):
            return load_checkpoint(run)[0]
        name = run.export  # the same weights, and quicker to open
    if not storage.is_remote(storage.locate(name)):
        return import_model(os.fspath(name))
    with storage.on_disk(storage.locate(name)) as folder:
        return import_model(str(folder))


def load_checkpoint(run: RunFolder, step: int | None = None) -> tuple[Model, int]:
    """The model at `step` or at the newest one, and that step."""
    from rubert_jax.training.checkpoints import Checkpoints  # Orbax takes a second to import

    if not run.exists():
        raise RubertError(f"{run.path} is not a run folder")
    arch, steps = run.stages().architecture, run.saved_steps()
    if arch is None or not steps:
        raise RubertError(f"{run.path} has no checkpoint yet")
    step = steps[-1] if step is None else step
    if step not in steps:
        raise RubertError(f"{run.path} has no checkpoint of step {step}; it has {', '.join(map(str, steps))}")
    here = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    like = {
        name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=here) for name, x in weight_shapes(arch).items()
    }
    with Checkpoints(run.checkpoints) as checkpoints:
        return Model(arch, jax.device_get(checkpoints.read_weights(step, like)), run.tokenizer()), step
