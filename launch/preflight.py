"""Turns the options of `run` into a job and a request, refusing what it can before anything is billed."""

import contextlib
import fcntl
import hashlib
import math
import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from launch.inputs import gather_inputs
from launch.job import Job
from launch.messages import LaunchError, say
from launch.shell import CommandError, Shell
from launch.slices import RUNTIMES, SliceRequest

URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=\?)[^\s,\"']*=[^\s,\"'\]}]*")
CREATION_OPTIONS = (
    "spot",
    "reserved",
    "runtime_version",
    "service_account",
    "network",
    "subnetwork",
    "no_watchdog",
)


def check_options(options: Namespace) -> None:
    if sum(map(bool, (options.tpu, options.existing, options.hosts))) != 1:
        raise LaunchError("say where to run, with one of --tpu TYPE, --existing and --hosts A,B")
    for option in CREATION_OPTIONS:
        if getattr(options, option) and not options.tpu:
            raise LaunchError(f"--{option.replace('_', '-')} applies only to a slice created with --tpu")
    if options.coordinator and not options.hosts:
        raise LaunchError("--coordinator applies only to --hosts")
    if options.detach and options.no_watchdog:
        raise LaunchError("with both --detach and --no-watchdog, nothing would ever delete the slice")


def build_job(options: Namespace) -> Job:
    secrets = {"HF_TOKEN": os.environ["HF_TOKEN"]} if os.environ.get("HF_TOKEN") else {}
    for name in options.env:
        if "=" in name:
            raise LaunchError(
                "--env takes a variable's name alone, so that its value stays off command lines"
            )
        if name not in os.environ:
            raise LaunchError(f"--env {name}: that variable is not set")
        secrets[name] = os.environ[name]
    inputs = gather_inputs(options.config, options.overrides, upload_data=not options.no_upload)
    # Beside the run folder, not in it: the trainer alone writes there.
    logs = f"{inputs.output.rstrip('/')}.logs" if options.tpu else ""
    return Job(options.name, inputs, options.extra.replace("none", ""), logs, secrets)


def check_job(job: Job, workers: int, *, rented: bool) -> None:
    output = job.inputs.output
    if output.startswith("gs://"):
        bucket, _, folder = output.removeprefix("gs://").partition("/")
        if not (bucket and folder.strip("/")):
            raise LaunchError(f"output={output} needs a bucket and a folder: gs://BUCKET/RUN")
    elif rented:
        raise LaunchError("set output=gs://BUCKET/RUN: anything on the slice's own disks is deleted with it")
    elif not output.startswith("/"):
        raise LaunchError("set output=gs://BUCKET/RUN, or a full path that every worker sees")
    job.check_size(workers)


def check_bucket(shell: Shell, output: str) -> None:
    bucket = "/".join(output.split("/")[:3])
    try:
        shell.run(["gcloud", "storage", "ls", bucket])
    except CommandError as error:
        raise LaunchError(f"cannot read {bucket}: {error}") from None


def build_request(options: Namespace) -> SliceRequest:
    flags = []
    for option in ("spot", "reserved", "internal_ips", "service_account", "network", "subnetwork"):
        flag, value = f"--{option.replace('_', '-')}", getattr(options, option)
        if value:
            flags.append(flag if value is True else f"{flag}={value}")
    return SliceRequest(
        accelerator_type=options.tpu,
        runtime_version=options.runtime_version or RUNTIMES[options.tpu.split("-")[0]],
        flags=tuple(flags),
        wait_seconds=math.ceil(options.wait_hours * 3600),
        watchdog=not options.no_watchdog,
        idle_seconds=math.ceil(options.idle_minutes * 60),
        max_seconds=math.ceil(options.max_hours * 3600),
    )


def announce(options: Namespace, job: Job) -> None:
    if job.inputs.files:
        say(f"local files to send to each worker: {len(job.inputs.files)}")
    if job.secrets:
        say(f"variables to send to each worker, in a private file: {', '.join(job.secrets)}")
    arguments = shlex.join(URL_CREDENTIALS.sub("...", argument) for argument in job.inputs.arguments)
    say(f"each worker runs launch/remote/install.sh, then: rubert run {arguments}")
    if options.tpu and not options.no_watchdog:
        say(
            f"even without this computer, the slice deletes itself after {options.idle_minutes:g} idle "
            f"minutes, or at {options.max_hours:g} hours old"
        )


@contextlib.contextmanager
def only_launcher(options: Namespace) -> Iterator[None]:
    """Two launchers of one job would each replace a preempted slice, and delete the other's."""
    if options.dry_run:
        yield
        return
    place = repr(options.hosts or (options.project, options.zone))
    folder = Path.home() / ".cache" / "rubert-launch"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{options.name}-{hashlib.sha256(place.encode()).hexdigest()[:8]}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LaunchError(
                f"another launcher on this computer is running {options.name}: watch it with `logs --follow`"
            ) from None
        yield
