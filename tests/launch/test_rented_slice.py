"""A slice that the launcher creates: its life, its preemptions, and that it never outlives its job."""

import json
import os
import shutil
import signal

import pytest
import yaml

TOKEN = "hf_notARealToken0123456789"


def test_a_run_starts_once_on_every_worker_and_ends_with_nothing_billing(cloud):
    for fault in ("connections-drop", "create-answer-lost", "delete-refused"):
        cloud.fault(fault)
    cloud.end_job(0, 0)
    output = cloud.rent(tpu="v4-16").ends(0, "the model is in gs://bucket/run/export")
    assert sorted(start["worker"] for start in cloud.events("started")) == ["0", "1"]
    assert output.count("[worker 1] last words of 1") == 1
    [create] = cloud.calls("create")
    assert {"--spot", "--runtime-version=tpu-ubuntu2204-base", "--project=my-project"} <= set(create)
    assert cloud.slices() == {}
    assert len(list((cloud.bucket / "run.logs").iterdir())) == 2


def test_values_arrive_as_typed_and_tokens_are_in_no_command_or_log(cloud):
    awkward = 'it\'s "$(touch pwned)"; `id` \\ کتاب  *'
    url = "https://me:hunter2@example.org/a.txt?sig=hunter2"
    (cloud.home / "my text; $x.txt").write_text("salaam")
    sources = json.dumps([{"path": "my text; $x.txt", "name": awkward}, url])
    launcher = cloud.rent(f"corpus.sources={sources}", f"output=gs://bucket/{awkward}", HF_TOKEN=TOKEN)
    cloud.wait_for_starts(1)
    cloud.wait_for(lambda: "training with token $HF_TOKEN" in launcher.output)
    [start] = cloud.events("started")
    config = yaml.safe_load(start["config"])
    local, remote = config["corpus"]["sources"]
    assert (config["output"], local["name"], remote["path"]) == (f"gs://bucket/{awkward}", awkward, url)
    assert start["arguments"] == ["run", "config.yaml"] and start["files"] == {local["path"]: "salaam"}
    assert start["environment"]["HF_TOKEN"] == TOKEN
    on_worker = [path for path in (cloud.folder / "machines").rglob("*") if path.is_file()]
    assert not [path for path in on_worker if TOKEN.encode() in path.read_bytes() or path.suffix == ".gz"]
    cloud.end_job(0)
    launcher.ends(0)
    [copy] = (cloud.bucket / f"{awkward}.logs").iterdir()
    said = launcher.output + copy.read_text() + (cloud.folder / "calls.jsonl").read_text()
    assert TOKEN not in said and "hunter2" not in said
    assert list((cloud.folder / "tmp").iterdir()) == []


def test_each_way_of_losing_the_slice_brings_a_new_one_until_the_retries_are_used(cloud):
    launcher = cloud.rent("--retries=2", "--poll-seconds=0.02")
    cloud.wait_for_starts(1)
    cloud.preempt()
    cloud.wait_for_starts(2)
    cloud.preempt(node="PREEMPTED", queue="ACTIVE")
    cloud.wait_for_starts(3)
    cloud.fault("unreachable")
    launcher.ends(1, "all 2 retries are used")
    assert len(cloud.calls("create")) == 3
    assert cloud.slices() == {}


def test_a_fault_is_not_retried_and_the_other_workers_are_ended(cloud):
    cloud.end_job(None, 1)
    output = cloud.rent(tpu="v4-16").ends(1, "worker 1 exited with status 1")
    assert "last words of 1" in output
    assert [start["worker"] for start in cloud.events("started")].count("1") == 1
    assert cloud.slices() == {}


def test_a_crash_is_retried_on_the_same_slice_but_not_for_ever(cloud):
    cloud.end_job(255)
    cloud.rent().ends(1, "crashed 3 times")
    assert (len(cloud.events("started")), len(cloud.calls("create"))) == (3, 1)
    assert cloud.slices() == {}


def test_a_crash_is_retried_even_if_it_makes_a_peer_exit_like_bad_input(cloud):
    launcher = cloud.rent("--retries=0", tpu="v4-16")
    cloud.wait_for_starts(2)
    cloud.fault("offline")  # so that the launcher learns of both ends at once
    cloud.wait_for(lambda: "waiting until it answers" in launcher.output)
    os.kill(
        next(start["process"] for start in cloud.events("started") if start["worker"] == "1"), signal.SIGKILL
    )
    cloud.wait_for(lambda: list(cloud.folder.glob("machines/urdu/1/.rubert-launch/*/*/ended.json")))
    cloud.end_job(1)
    cloud.wait_for(lambda: list(cloud.folder.glob("machines/urdu/0/.rubert-launch/*/*/ended.json")))
    cloud.fault("offline", on=False)
    launcher.ends(1, "worker 1 killed by signal 9, and all 0 retries are used")


def test_a_sigterm_from_elsewhere_is_followed_by_a_resumption(cloud):
    launcher = cloud.rent()
    cloud.wait_for_starts(1)
    os.kill(cloud.events("started")[0]["process"], signal.SIGTERM)
    cloud.wait_for_starts(2)
    cloud.end_job(0)
    launcher.ends(0, "exited with status 75; resuming")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no-quota", "Quota limit"),
        ("request-fails", "no such subnetwork"),
        ("unreachable", "return code [255]"),
        ("workers-may-not-delete", "roles/tpu.admin"),
        ("no-start-up-script", "did not run its start-up script"),
        ("install-fails", "No solution found"),
    ],
)
def test_a_launch_that_cannot_start_names_the_cause_and_leaves_nothing(cloud, fault, message):
    cloud.fault(fault)
    if fault == "no-start-up-script":
        cloud.install("timeout", f'shift; exec {shutil.which("timeout")} 0.5 "$@"')
    cloud.rent().ends(1, message)
    assert len(cloud.calls("create")) == 1
    assert cloud.slices() == {} and cloud.events("started") == []


@pytest.mark.parametrize(
    "flags", [[], ["--reserved", "--internal-ips", "--network=n", "--subnetwork=s", "--service-account=a@b"]]
)
def test_a_slice_is_on_demand_unless_asked_otherwise(cloud, flags):
    cloud.fault("no-quota")  # answered only once the flags have been accepted
    cloud.launch("run", "urdu", "job.yaml", "--tpu=v4-16", *flags).ends(1, "Quota limit")
    [create] = cloud.calls("create", *flags)
    assert "--spot" not in create and ("--reserved" in create) == bool(flags)


def test_ctrl_c_saves_and_then_deletes_the_slice(cloud):
    launcher = cloud.rent()
    cloud.wait_for_starts(1)
    launcher.process.send_signal(signal.SIGINT)
    launcher.ends(75, "repeat this command to resume")
    assert len(cloud.events("saved")) == 1
    assert cloud.slices() == {}


@pytest.mark.parametrize("kind", [signal.SIGTERM, signal.SIGHUP])
def test_sigterm_or_a_closed_terminal_while_queued_withdraws_the_request(cloud, kind):
    cloud.fault("no-capacity")
    launcher = cloud.rent()
    cloud.wait_for(lambda: cloud.calls("create"))
    launcher.process.send_signal(kind)
    launcher.ends(75)
    assert cloud.slices() == {}


def test_being_offline_is_not_taken_for_a_preemption(cloud):
    launcher = cloud.rent()
    cloud.wait_for_starts(1)
    cloud.fault("offline")
    cloud.wait_for(lambda: "waiting until it answers" in launcher.output)
    cloud.fault("offline", on=False)
    cloud.end_job(0)
    launcher.ends(0)
    assert len(cloud.calls("create")) == len(cloud.events("started")) == 1


def test_a_slice_deleted_by_a_person_does_not_come_back(cloud):
    launcher = cloud.rent()
    cloud.wait_for_starts(1)
    cloud.preempt(queue="SUSPENDING", initiator="USER")
    launcher.ends(1, "was deleted")
    assert len(cloud.calls("create")) == 1


def test_launching_again_joins_the_running_job_and_other_settings_are_refused(cloud):
    first = cloud.rent()
    cloud.wait_for_starts(1)
    cloud.rent().ends(1, "another launcher on this computer")
    first.process.send_signal(signal.SIGHUP)
    first.ends(129)
    cloud.rent("seed=2").ends(1, "launched with other settings")
    cloud.rent(tpu="v4-16").ends(1, "launched with other settings")
    cloud.fault("unreachable")
    cloud.rent().ends(1, "is left as it is")
    cloud.fault("unreachable", on=False)
    again = cloud.rent()
    cloud.wait_for(lambda: "already running" in again.output)
    cloud.end_job(0)
    again.ends(0, "training with token")
    assert len(cloud.calls("create")) == len(cloud.events("started")) == 1
    assert cloud.slices() == {}
