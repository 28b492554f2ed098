"""The step of `rubert run`, set up by the code that sets it up there."""

import jax
from harness import DROPOUT, jax_device_bytes, race, read_work

from rubert_jax.config.schema import Config
from rubert_jax.data.rows import Batch
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.weights import fresh_weights
from rubert_jax.runs.pretraining import make_trainer
from rubert_jax.training import tuning
from rubert_jax.training.mesh import make_mesh, to_devices


def main() -> None:
    work = read_work()
    tuning.tune_process()
    jax.config.update("jax_enable_compilation_cache", False)
    rows, length = work["batches"][0].tokens.ids.shape
    config = Config.model_validate(
        {
            "output": "unused",
            "model": {"dropout": DROPOUT},
            "examples": {"length": length},
            "train": {"batch_size": rows},
        }
    )
    arch, mesh = Architecture(**work["architecture"]), make_mesh(jax.local_devices()[:1])
    trainer = make_trainer(config, arch, mesh)
    state = trainer.start(fresh_weights(arch, seed=0))

    def step(batch: Batch) -> jax.Array:
        nonlocal state
        state, report = trainer.step(state, to_devices(mesh, batch, rows))
        return report.gradient_norm

    race(work, step, work["batches"], wait=jax.block_until_ready, device_bytes=jax_device_bytes)


if __name__ == "__main__":
    main()
