import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from safetensors.numpy import load

import rubert_jax
from rubert_jax.data import dataset
from rubert_jax.data.batches import Batches
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.pretraining import make_trainer
from rubert_jax.training.checkpoints import Checkpoints
from rubert_jax.training.mesh import make_mesh
from rubert_jax.training.shelf import Notes
from tests.runs.reading import LOGGED_STEPS, files, metrics, saved, weights


def test_sigterm_saves_and_the_run_resumes_to_the_very_bytes(run, stopped, undisturbed):
    assert saved(stopped) == ["4", "7"]
    assert not (stopped / "export").exists()
    run(stopped)
    assert files(stopped / "export") == files(undisturbed / "export")
    assert metrics(stopped) == metrics(undisturbed)  # step 8's mean takes in step 7, from before the stop
    assert [line["step"] for line in metrics(stopped)] == LOGGED_STEPS


def test_ctrl_c_saves_and_exits_with_one_line(processes, stopped):
    (ended,) = processes([f"output={stopped}"], signals={0: ("SIGINT", 9)}, devices=1)
    assert ended.returncode == 75
    assert ended.stdout.splitlines()[-1] == "stopped and saved at step 9; the same command resumes"
    assert "Traceback" not in ended.stdout
    assert saved(stopped) == ["7", "8", "9"]


def test_a_second_ctrl_c_does_not_save_and_the_handlers_are_put_back(run, stopped):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    def press_twice():
        for _ in range(2):
            time.sleep(1)  # Python takes two signals that come together for one
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(1)

    with pytest.raises(KeyboardInterrupt):
        run(stopped, at={9: press_twice})
    assert saved(stopped) == ["4", "7", "8"]
    assert before == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]


def test_killed_at_random_moments_and_in_a_save_a_run_resumes_to_the_very_bytes():
    command = [sys.executable, Path(__file__).parents[2] / "benchmarks/kills.py", "--kills=4", "--steps=40"]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stderr
    assert re.match(r"4 kills over \d runs, and each run ended with the undisturbed", ended.stdout)


def test_what_a_kill_leaves_half_written_is_neither_used_nor_kept(run, stopped, undisturbed, caplog):
    (stopped / "checkpoints/7.unfinished").touch()
    (stopped / "checkpoints/7/_METADATA").unlink()
    (stopped / ".staging/export").mkdir(parents=True)
    with (stopped / "metrics.jsonl").open("ab") as file:
        file.write(b'{"step": 8, "lo\0\0\xff')
    assert RunFolder(stopped).saved_steps() == [4]
    run(stopped)
    assert "damaged" not in caplog.text
    assert saved(stopped) == ["4", "8", "12"]
    assert (weights(stopped), metrics(stopped)) == (weights(undisturbed), metrics(undisturbed))


def test_saved_on_8_devices_a_run_resumes_on_2_and_exports_on_1(run, stop, undisturbed, tmp_path):
    folder = stop(tmp_path / "run", 5, {"train.shard_weights": True}, devices=8)
    run(folder, devices=2)
    assert metrics(folder) == [pytest.approx(line, rel=1e-5) for line in metrics(undisturbed)]
    assert rubert_jax.export(folder, tmp_path / "of 8", step=5) == 5
    assert rubert_jax.export(folder, tmp_path / "of 2") == 12
    assert weights(tmp_path, "of 2") == weights(folder)
    ours, expected = load(weights(folder)), load(weights(undisturbed))
    for name in expected:
        np.testing.assert_allclose(ours[name], expected[name], atol=1e-4)


def test_resuming_at_step_9000_reads_no_more_than_at_step_10(stop, stopped, minute_config, monkeypatch):
    folder, reads, built = RunFolder(stopped), [], []
    config = rubert_jax.load_config(minute_config)
    like = make_trainer(config, folder.stages().architecture, make_mesh(jax.devices()[:1])).abstract_state
    record, batch = dataset._Records.__getitem__, Batches.at
    monkeypatch.setattr(dataset._Records, "__getitem__", lambda *args: reads.append(1) or record(*args))
    monkeypatch.setattr(Batches, "at", lambda self, step, rows: built.append(step) or batch(self, step, rows))

    def records_read_from(step):
        with Checkpoints(folder.checkpoints, keep=2) as checkpoints:
            state, _ = checkpoints.resume(like)
            checkpoints.save(step, state._replace(step=state.step * 0 + step), Notes())
        reads.clear()
        stop(stopped, step + 1, {"train.steps": 10_000})
        return len(reads)

    assert records_read_from(10) * 1.1 >= records_read_from(9000)
    assert built == [10, 11, 9000, 9001]


def test_a_finished_run_is_left_as_it_is(run, finished, undisturbed):
    result = run(finished, at={0: pytest.fail, 12: pytest.fail})
    assert result.scores["step"] == 12
    now, before = files(finished), files(undisturbed)
    assert [path.name for path in now if now[path] != before[path]] == ["config.yaml"]  # it names the output


def test_a_lost_data_set_and_export_are_made_again(run, finished, undisturbed):
    for name in ("dataset", "export"):
        (finished / name).rename(finished.with_name(name))
    run(finished, at={12: pytest.fail})
    assert files(finished / "export") == files(undisturbed / "export")
