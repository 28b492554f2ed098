"""Two real JAX processes of two devices each, on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rubert_jax
from rubert_jax import RubertError
from rubert_jax.training import hosts
from tests.runs import bucket
from tests.runs.reading import LOGGED_STEPS, files, metrics, saved

SHARDED = "train.shard_weights=true"


def assert_same_to_rounding(run, undisturbed):
    assert [line["step"] for line in metrics(run)] == LOGGED_STEPS
    assert metrics(run) == [pytest.approx(line, rel=1e-5) for line in metrics(undisturbed)]
    scores, expected = (json.loads((each / "eval.json").read_text()) for each in (run, undisturbed))
    assert scores == pytest.approx(expected, rel=1e-5)


@pytest.fixture(scope="module")
def in_a_bucket(processes, tmp_path_factory):
    """Reads gs:// sources into a gs:// folder, is stopped through its second host, and resumes."""
    folder = tmp_path_factory.mktemp("bucket")
    with bucket.serving() as store:
        for file in (Path(rubert_jax.__file__).parent / "sample").glob("*.txt"):
            store.put(f"text/{file.name}", file.read_bytes())
        settings = [[f"output=gs://{bucket.NAME}/run", f"corpus.sources=gs://{bucket.NAME}/text"]] * 2
        first = processes(*settings, signals={1: ("SIGTERM", 5)}, environment=store.environment)
        store.download("run", folder / "stopped")
        # What a preemption leaves, a lease that nobody renews and half a checkpoint, and some damage.
        for name in (
            ".lock",
            "checkpoints/8.unfinished",
            "checkpoints/8/d/0",
            "checkpoints/6/manifest.ocdbt",
        ):
            store.put(f"run/{name}", b"left")
        second = processes(
            *[[*own, "train.profile_steps=[7,8]"] for own in settings], environment=store.environment
        )
        store.download("run", folder / "finished")
        export = [
            sys.executable,
            "-m",
            "rubert_jax",
            "export",
            *(f"gs://{bucket.NAME}/{to}" for to in ("run", "copy")),
        ]
        subprocess.run(export, env=os.environ | store.environment, check=True, timeout=600)
        store.download("copy", folder / "copy")
    return first, folder / "stopped", second, folder / "finished"


def test_sigterm_to_one_host_saves_and_stops_them_all(in_a_bucket):
    ended, run, *_ = in_a_bucket
    assert [host.returncode for host in ended] == [75, 75]
    assert all("stopped and saved at step 6" in host.stdout for host in ended)
    assert saved(run) == ["4", "6"]
    assert [line["step"] for line in metrics(run)] == [1, 2, 4, 6]
    assert not (run / ".lock").exists()


def test_two_hosts_give_the_losses_of_one_device(in_a_bucket, undisturbed):
    *_, ended, run = in_a_bucket
    assert [host.returncode for host in ended] == [0, 0]
    assert_same_to_rounding(run, undisturbed)


def test_a_bucket_ends_up_with_a_whole_run_folder(in_a_bucket, undisturbed):
    *_, (leader, other), run = in_a_bucket
    assert f"set aside in gs://{bucket.NAME}/run/damaged-checkpoints/6\nresuming from step 4" in leader.stdout
    assert "PyTorch model: gs://" in leader.stdout
    assert "PyTorch model" not in other.stdout
    assert set(os.listdir(run)) == {*os.listdir(undisturbed), "damaged-checkpoints"} - {".lock"}
    assert saved(run) == ["4", "8", "12"]
    assert (run / "damaged-checkpoints/6/manifest.ocdbt").read_bytes() == b"left"
    assert not (run / "checkpoints/8/d/0").exists()
    assert list(run.glob("tensorboard/plugins/profile/*/*.xplane.pb"))
    assert files(run.with_name("copy")) == files(run / "export")
    assert len(list(run.glob("tensorboard/events.*"))) == 2
    assert rubert_jax.fill_mask(run, "aaj [MASK] hai")


@pytest.fixture(scope="module")
def after_a_death(processes, tmp_path_factory):
    run = tmp_path_factory.mktemp("sharded")
    return processes(*[[f"output={run}", SHARDED]] * 2, signals={1: ("SIGKILL", 9)}), run


def test_when_a_host_dies_the_other_exits_with_a_status_worth_a_retry(after_a_death):
    (survivor, killed), run = after_a_death
    assert killed.returncode == -signal.SIGKILL
    assert survivor.returncode not in (0, 1, 2)
    assert saved(run) == ["4", "8"]


def test_when_the_coordinating_host_dies_the_other_exits_too(after_a_death, processes, tmp_path):
    run = shutil.copytree(after_a_death[1], tmp_path / "run")
    killed, survivor = processes(*[[f"output={run}", SHARDED]] * 2, signals={0: ("SIGKILL", 8)})
    assert killed.returncode == -signal.SIGKILL
    assert survivor.returncode not in (0, 1, 2)


def test_sharded_hosts_give_the_same_losses_even_past_damage_that_only_one_sees(
    after_a_death, processes, undisturbed, tmp_path
):
    run = shutil.copytree(after_a_death[1], tmp_path / "run")
    shutil.rmtree(run / "checkpoints/8/ocdbt.process_1/d")
    leader, other = processes(*[[f"output={run}", SHARDED]] * 2, signals={0: ("SIGINT", 12)})
    assert (leader.returncode, other.returncode) == (0, 0)  # a stop at the last step is no stop
    assert f"{run}/checkpoints/8 is damaged" in leader.stdout
    assert "resuming from step 4" in leader.stdout
    assert_same_to_rounding(run, undisturbed)


def test_what_two_hosts_saved_is_checked_and_exported_by_one(after_a_death, tmp_path):
    run = shutil.copytree(after_a_death[1], tmp_path / "run")
    assert rubert_jax.export(run, tmp_path / "export") == 8
    shutil.rmtree(run / "checkpoints/8/ocdbt.process_1/d")
    with pytest.raises(RubertError, match="8 is damaged"):
        rubert_jax.export(run, tmp_path / "other")


def test_hosts_without_a_shared_folder_are_refused_before_any_work(processes, tmp_path):
    for host in processes([f"output={tmp_path}/a"], [f"output={tmp_path}/b"]):
        assert host.returncode == 1
        assert "error: the hosts do not share" in host.stdout
        assert "Traceback" not in host.stdout
    assert not list(tmp_path.glob("*/dataset"))


def test_hosts_with_different_settings_are_refused(run, tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "on_every_host", lambda work: [work(), work() | {"train.steps": "99"}])
    with pytest.raises(RubertError, match=r"the hosts differ in train\.steps"):
        run(tmp_path)


def test_a_batch_that_the_devices_do_not_divide_is_refused_before_any_work(run, tmp_path):
    with pytest.raises(RubertError, match="does not divide among 3 devices; try 9"):
        run(tmp_path / "run", devices=3)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "values", [("a:1", "2"), ("a", "2", "0"), ("a:", "2", "0"), ("a:1", "2", "2"), ("a:1", "two", "0")]
)
def test_hosts_given_by_hand_need_all_three_variables(values, monkeypatch):
    for name, value in zip(hosts.BY_HAND, values, strict=False):
        monkeypatch.setenv(name, value)
    with pytest.raises(RubertError, match="set all of RUBERT_COORDINATOR"):
        hosts.cluster_options()


def test_only_srun_with_several_tasks_joins_a_slurm_cluster(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")  # the script of a batch job is one process
    assert hosts.cluster_options() is None
    monkeypatch.setenv("SLURM_STEP_NODELIST", "node[1-4]")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "1")
    assert hosts.cluster_options() is None
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert hosts.cluster_options() == {"cluster_detection_method": "slurm"}
