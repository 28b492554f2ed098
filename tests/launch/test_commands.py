"""status, logs, stop, delete, the dry run, and what is refused before anything is billed."""

import importlib.metadata
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest


def test_a_detached_job_can_be_watched_and_stopped(cloud):
    cloud.rent("--detach").ends(0, "detached")
    cloud.wait_for_starts(1)
    cloud.launch("status", "urdu").ends(0, "READY, created by the launcher\nworker 0: running")
    cloud.launch("logs", "urdu").ends(0, "[worker 0] Installing")
    cloud.launch("stop", "urdu").ends(0, "worker 0: stopped")
    assert len(cloud.events("saved")) == 1 and cloud.slices() == {}
    cloud.launch("status", "urdu").ends(0, "not found")
    assert cloud.calls("ssh") == cloud.calls("ssh", "rubert@urdu"), "the same home folder from any computer"


def test_delete_removes_a_preempted_slice_and_can_be_repeated(cloud):
    cloud.add_slice(node=None, queue={"state": "SUSPENDED"}, labels={"rubert-launch": "0a1b"})
    cloud.launch("delete", "urdu").ends(0, "urdu is deleted")
    cloud.launch("delete", "urdu").ends(0, "there is no urdu")


def test_a_deletion_that_is_given_up_says_that_the_slice_may_be_billing(cloud):
    cloud.add_slice(queue={"state": "ACTIVE"}, labels={"rubert-launch": "0a1b"})
    cloud.fault("delete-always-refused")
    launcher = cloud.launch("delete", "urdu")
    cloud.wait_for(lambda: len(cloud.calls("delete")) > 1)
    launcher.process.send_signal(signal.SIGINT)
    launcher.ends(1, "MAY STILL BE BILLING: run `python -m launch delete urdu --project=my-project")


def test_a_dry_run_runs_nothing_and_prints_the_commands_of_a_real_one(cloud):
    def kinds(commands):
        return {
            (*command[:5], *(word.split("=")[0] for word in command if word[:2] == "--"))
            for command in commands
        }

    printed = cloud.rent("--dry-run", tpu="v4-16", HF_TOKEN="hf_notARealToken").ends(0, "rubert run")
    assert cloud.calls() == [] and "hf_notARealToken" not in printed
    cloud.end_job(0, 0)
    cloud.rent(tpu="v4-16").ends(0)
    assert kinds(shlex.split(line) for line in printed.splitlines() if line.startswith("gcloud")) == kinds(
        cloud.calls()
    )


def test_the_launcher_needs_only_the_packages_that_it_declares():
    script = "import sys; old = set(sys.modules); import launch.cli; print(*set(sys.modules) - old)"
    checkout = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=checkout, text=True).split()
    owners = importlib.metadata.packages_distributions()
    packages = {owner.lower().replace("_", "-") for name in loaded for owner in owners.get(name, [])}
    with_pydantic = {re.match(r"[\w-]+", each)[0] for each in importlib.metadata.requires("pydantic")}
    assert packages - with_pydantic - {"rubert-jax"} == {"pydantic", "pyyaml"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["output=runs/a"], "deleted with it"),
        (["train.step=5"], "did you mean train.steps?"),
        (["train.batch_size=30"], "does not divide among the 4 chips"),
        (["output=gs://bucket"], "needs a bucket and a folder"),
        (["output=gs://no-such-bucket/a"], "cannot read gs://no-such-bucket"),
        (["corpus.sources=[missing.txt]"], "no file at missing.txt"),
        (["corpus.sources=huge.txt"], "copy them to your bucket"),
        (["seed"], "key=value"),
        (["--tpu=v3-8"], "unknown TPU type"),
        (["--tpu=v4-6"], "a multiple of 4 chips"),
        (["--existing"], "say where to run"),
        (["--detach", "--no-watchdog"], "nothing would ever delete"),
        (["--env=HF_TOKEN=abc"], "name alone"),
    ],
)
def test_bad_input_is_refused_in_one_line_before_a_slice_is_asked_for(cloud, arguments, message):
    with (cloud.home / "huge.txt").open("w") as sparse:
        sparse.truncate(2 * 10**9)
    assert cloud.rent(*arguments).ends(1, message).count("\n") == 1
    assert cloud.calls("create") == []


@pytest.mark.parametrize(
    "arguments", [["a;b"], ["Urdu"], ["urdu", "--hosts=-oProxyCommand=x"], ["urdu", "--hosts=a,me@a"]]
)
def test_a_name_or_host_that_could_be_read_as_a_command_or_is_repeated_is_refused(cloud, arguments):
    cloud.launch("status", *arguments).ends(2)
    assert cloud.calls() == []


@pytest.mark.parametrize("flag", ["--tunnel-through-iap", "--internal-ips", "--batch-size=4"])
def test_the_stand_in_rejects_flags_that_gcloud_lacks(cloud, flag):
    command = [cloud.folder / "bin" / "gcloud", "compute", "tpus", "tpu-vm", "ssh", "urdu", "--command=true"]
    result = subprocess.run(
        [*command, "--zone=z", "--project=p", flag], env=cloud.environment, capture_output=True, text=True
    )
    assert f"unrecognized arguments: {flag}" in result.stderr
