import functools
import shutil
import signal

import jax
import pytest

import rubert_jax
from rubert_jax import pipeline
from rubert_jax.data.batches import Batches
from rubert_jax.runs import pretraining
from rubert_jax.training.mesh import make_mesh
from tests.runs.cluster import on_hosts

_same_trainer = functools.cache(pretraining.Trainer)  # so that runs with equal settings share a compiled step


@pytest.fixture(scope="session", autouse=True)
def _cache_quick_compilations():
    before = jax.config.jax_persistent_cache_min_compile_time_secs
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    yield
    jax.config.update("jax_persistent_cache_min_compile_time_secs", before)


@pytest.fixture(scope="session")
def run(minute_config):
    """`rubert_jax.run` in this process. `at` maps a step to what happens as soon as it is under way."""

    def run(output, settings=None, *, devices=1, at=None, config=minute_config):
        batch_at = Batches.at

        def eventful(self, step, rows):
            (at or {}).get(step, lambda: None)()
            return batch_at(self, step, rows)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pipeline, "make_mesh", lambda: make_mesh(jax.devices()[:devices]))
            patch.setattr(pretraining, "Trainer", _same_trainer)
            patch.setattr(Batches, "at", eventful)
            return rubert_jax.run(
                config, {"output": output, "train.precision": "float32", **(settings or {})}
            )

    return run


@pytest.fixture(scope="session")
def stop(run):
    def stop(output, step, settings=None, *, by=signal.SIGTERM, **options):
        with pytest.raises(rubert_jax.Stopped, match=f"saved at step {step};"):
            run(output, settings, at={step: lambda: signal.raise_signal(by)}, **options)
        return output

    return stop


@pytest.fixture(scope="session")
def undisturbed(run, tmp_path_factory):
    """Twelve steps on one device. Tests only read it."""
    folder = tmp_path_factory.mktemp("undisturbed")
    run(folder)
    return folder


@pytest.fixture
def finished(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "run")


@pytest.fixture(scope="session")
def _stopped(stop, tmp_path_factory):
    return stop(tmp_path_factory.mktemp("stopped"), 7)


@pytest.fixture
def stopped(_stopped, tmp_path):
    """With checkpoints of steps 4 and 7."""
    return shutil.copytree(_stopped, tmp_path / "run")


@pytest.fixture(scope="session")
def processes(minute_config):
    """`rubert run` in real processes, one for each list of settings."""

    def processes(*settings, **options):
        return on_hosts(
            [["run", minute_config, "train.precision=float32", *own] for own in settings], **options
        )

    return processes
