"""An existing slice and ssh hosts: the job runs, and no machine is ever created or deleted."""

import signal

import pytest

EXISTING = ("run", "urdu", "job.yaml", "--existing")
HOSTS = "--hosts=me@one,two"


@pytest.mark.parametrize("queue", [None, {"state": "ACTIVE"}])
def test_a_slice_that_the_launcher_did_not_create_is_never_deleted(cloud, queue):
    cloud.add_slice(queue=queue, labels={"team": "speech"})
    cloud.rent().ends(1, "is not the launcher's")
    cloud.launch("delete", "urdu").ends(1, "left alone")
    launcher = cloud.launch(*EXISTING)
    cloud.wait_for_starts(1)
    cloud.launch("stop", "urdu").ends(0, "bills until you delete it")
    launcher.ends(75)
    assert len(cloud.events("saved")) == 1 and cloud.calls("rubert@urdu") == []
    assert cloud.calls("delete") == cloud.calls("create") == []


def test_a_preempted_existing_slice_ends_the_launch(cloud):
    cloud.add_slice()
    launcher = cloud.launch(*EXISTING)
    cloud.wait_for_starts(1)
    cloud.preempt(node="PREEMPTED", queue=None)
    launcher.ends(1, "urdu is PREEMPTED")
    assert cloud.calls("delete") == cloud.calls("create") == []


def test_ssh_hosts_are_told_of_each_other_and_need_no_gcloud(cloud):
    cloud.end_job(0, 0)
    arguments = ("run", "urdu", "job.yaml", f"output={cloud.folder}/shared/run", HOSTS, "--env=XLA_FLAGS")
    cloud.launch(*arguments, XLA_FLAGS="--a --b", PRIVATE="not sent").ends(0, "finished")
    names = ("RUBERT_COORDINATOR", "RUBERT_PROCESS_COUNT", "RUBERT_PROCESS_ID", "XLA_FLAGS", "PRIVATE")
    assert {tuple(map(start["environment"].get, names)) for start in cloud.events("started")} == {
        ("127.0.0.1:8476", "2", worker, "--a --b", None) for worker in "01"
    }
    assert cloud.calls("gcloud") == []


def test_a_running_job_is_left_alone_by_a_launch_with_other_settings_or_hosts_in_another_order(cloud):
    cloud.launch("run", "urdu", "job.yaml", HOSTS, "--detach").ends(0, "detached")
    cloud.wait_for_starts(2)
    cloud.launch("run", "urdu", "job.yaml", "seed=2", HOSTS).ends(1, "running with other settings")
    cloud.launch("run", "urdu", "job.yaml", "--hosts=two,me@one", "--detach").ends(0, "already running")
    follower = cloud.launch("logs", "urdu", "--follow", HOSTS)
    cloud.wait_for(lambda: "[worker 1] training" in follower.output)
    follower.process.send_signal(signal.SIGINT)
    follower.ends(130)
    cloud.launch("status", "urdu", HOSTS).ends(0, "worker 0: running\nworker 1: running")
    assert len(cloud.events("started")) == 2


def test_a_host_that_stays_silent_is_named(cloud):
    launcher = cloud.launch("run", "urdu", "job.yaml", HOSTS, "--poll-seconds=0.02")
    cloud.wait_for_starts(2)
    cloud.fault("two-is-down")
    launcher.ends(1, "connect to host two")
