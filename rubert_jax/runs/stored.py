"""Opening a MODEL: a run folder, an exported folder or a Hub name."""

import os

import jax

from rubert_jax import storage
from rubert_jax.errors import RubertError
from rubert_jax.model.importing import Heads, import_model
from rubert_jax.model.weights import Model, weight_shapes
from rubert_jax.progress import log
from rubert_jax.runs.folder import RunFolder
from rubert_jax.training.mesh import make_mesh, state_sharding
from rubert_jax.training.shelf import Shelf


def load_model(name: str | os.PathLike[str], *, heads: Heads = "pretraining") -> Model:
    """Of a run, the weights that it exports: the best, unless train.export says otherwise."""
    run = RunFolder(name)
    if run.exists():
        if not (run.stages().finished_at and run.export.exists()):
            return load_checkpoint(run)[0]
        name = run.export  # the same weights, and quicker to open
    return load_export(name, heads=heads)


def load_export(name: str | os.PathLike[str], *, heads: Heads) -> Model:
    """A Hub name, or a folder on a disk or in a bucket."""
    if not storage.is_remote(storage.locate(name)):
        return import_model(os.fspath(name), heads=heads)
    with storage.on_disk(storage.locate(name)) as folder:
        return import_model(str(folder), heads=heads)


def load_checkpoint(run: RunFolder, step: int | None = None) -> tuple[Model, int]:
    """The model at `step` or at the one that the run would export, and that step."""
    from rubert_jax.training.checkpoints import read  # Orbax takes a second to import

    if not run.exists():
        raise RubertError(f"{run.path} is not a run folder")
    arch, steps, chosen = run.stages().architecture, run.saved_steps(), run.chosen_step()
    if arch is None or chosen is None:
        raise RubertError(f"{run.path} has no checkpoint yet")
    if step is None and chosen != steps[-1]:
        log.info("using step %s, which has the lowest held-out loss; the newest is %s", chosen, steps[-1])
    step = chosen if step is None else step
    if step not in steps:
        raise RubertError(f"{run.path} has no checkpoint of step {step}; it has {', '.join(map(str, steps))}")
    here = state_sharding(make_mesh(jax.local_devices()[:1]), (), split=False)
    like = {
        name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=here) for name, x in weight_shapes(arch).items()
    }
    parts, _ = read(Shelf(run.checkpoints), step, {"weights": like})
    return Model(arch, jax.device_get(parts["weights"]), run.tokenizer()), step
