import functools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import pytest

import rubert_jax
from rubert_jax import pipeline
from rubert_jax.data.batches import Batches
from rubert_jax.runs import pretraining
from rubert_jax.training.mesh import make_mesh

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
    """`rubert run` in real processes, one for each list of settings. `signals` is {host: (name, step)}."""

    def processes(*settings, signals=None, devices=2, environment=None, through=()):
        common = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        common |= {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            coordinator = f"127.0.0.1:{free.getsockname()[1]}"
        started = []
        try:
            for host, own in enumerate(settings):
                name, step = (signals or {}).get(host, ("none", -1))
                command = [*through, sys.executable, Path(__file__).with_name("host.py"), name, str(step)]
                command += ["run", minute_config, "train.precision=float32", *own]
                cluster = {
                    "RUBERT_COORDINATOR": coordinator,
                    "RUBERT_PROCESS_COUNT": str(len(settings)),
                    "RUBERT_PROCESS_ID": str(host),
                }
                variables = common | (environment or {}) | (cluster if len(settings) > 1 else {})
                log = tempfile.TemporaryFile("w+")  # noqa: SIM115
                started.append((subprocess.Popen(command, env=variables, stdout=log, stderr=log), log))
            return [_ended(process, log) for process, log in started]
        finally:
            for process, log in started:
                process.kill()
                log.close()

    return processes


def _ended(process, log):
    status = process.wait(300)
    log.seek(0)
    said = log.read()
    print(said)  # pytest shows it if the test fails
    return subprocess.CompletedProcess(process.args, status, said)
