"""Turns the options of `run` into a job and a request, refusing what it can before anything is billed."""

import contextlib
import fcntl
import math
import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from launch.inputs import relocate
from launch.job import Job, digest
from launch.messages import say
from launch.shell import CommandError, Shell
from launch.slices import RUNTIMES, SliceRequest
from rubert_jax.config.loading import load_config, parse_overrides
from rubert_jax.config.tpu import TpuType
from rubert_jax.errors import RubertError

# Every worker gets its own copy, while the slice is billing. At 20 Mbit/s this takes seven minutes.
MAX_UPLOAD_BYTES = 1_000_000_000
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
        raise RubertError("say where to run, with one of --tpu TYPE, --existing and --hosts A,B")
    for option in CREATION_OPTIONS:
        if getattr(options, option) and not options.tpu:
            raise RubertError(f"--{option.replace('_', '-')} applies only to a slice created with --tpu")
    if options.coordinator and not options.hosts:
        raise RubertError("--coordinator applies only to --hosts")
    if options.detach and options.no_watchdog:
        raise RubertError("with both --detach and --no-watchdog, nothing would ever delete the slice")


def build_job(options: Namespace) -> Job:
    secrets = {"HF_TOKEN": os.environ["HF_TOKEN"]} if os.environ.get("HF_TOKEN") else {}
    for name in options.env:
        if "=" in name:
            raise RubertError(
                "--env takes a variable's name alone, so that its value stays off command lines"
            )
        if name not in os.environ:
            raise RubertError(f"--env {name}: that variable is not set")
        secrets[name] = os.environ[name]
    config = load_config(options.config, parse_overrides(tuple(options.overrides)))
    if not config.corpus.sources:
        raise RubertError("corpus.sources is empty: name at least one file, folder or URL of text")
    config, files = relocate(config, upload=not options.no_upload)
    # Beside the run folder, not in it: the trainer alone writes there.
    logs = f"{config.output.rstrip('/')}.logs" if options.tpu else ""
    return Job(options.name, config, files, options.extra.replace("none", ""), logs, secrets)


def check_job(job: Job, workers: int, *, rented: bool) -> None:
    output = job.config.output
    if output.startswith("gs://"):
        bucket, _, folder = output.removeprefix("gs://").partition("/")
        if not (bucket and folder.strip("/")):
            raise RubertError(f"output={output} needs a bucket and a folder: gs://BUCKET/RUN")
    elif rented:
        raise RubertError("set output=gs://BUCKET/RUN: anything on the slice's own disks is deleted with it")
    elif not output.startswith("/"):
        raise RubertError("set output=gs://BUCKET/RUN, or a full path that every worker sees")
    size = sum(path.stat().st_size for path in job.files.values())
    if size * workers > MAX_UPLOAD_BYTES:
        raise RubertError(
            f"{size / 1e6:,.0f} MB of local files for each of {workers} workers is more than the "
            f"{MAX_UPLOAD_BYTES / 1e6:,.0f} MB that are sent in all: copy them to your bucket with "
            "`gcloud storage cp`, and name them as gs://..."
        )


def check_rental(shell: Shell, job: Job, tpu: TpuType) -> None:
    check_job(job, tpu.workers, rented=True)
    if (rows := job.config.train.batch_size) % tpu.chips:
        raise RubertError(f"train.batch_size={rows} does not divide among the {tpu.chips} chips of {tpu}")
    bucket = "/".join(job.config.output.split("/")[:3])
    try:
        shell.run(["gcloud", "storage", "ls", bucket])
    except CommandError as error:
        raise RubertError(f"cannot read {bucket}: {error}") from None


def build_request(options: Namespace) -> SliceRequest:
    tpu, flags = TpuType.parse(options.tpu), []
    for option in ("spot", "reserved", "internal_ips", "service_account", "network", "subnetwork"):
        flag, value = f"--{option.replace('_', '-')}", getattr(options, option)
        if value:
            flags.append(flag if value is True else f"{flag}={value}")
    return SliceRequest(
        accelerator_type=tpu,
        runtime_version=options.runtime_version or RUNTIMES[tpu.generation],
        flags=tuple(flags),
        wait_seconds=math.ceil(options.wait_hours * 3600),
        watchdog=not options.no_watchdog,
        idle_seconds=math.ceil(options.idle_minutes * 60),
        max_seconds=math.ceil(options.max_hours * 3600),
    )


def announce(options: Namespace, job: Job) -> None:
    if job.files:
        say(f"local files to send to each worker: {len(job.files)}")
    if job.secrets:
        say(f"variables to send to each worker, in a private file: {', '.join(job.secrets)}")
    say(f"each worker runs launch/remote/install.sh, then `rubert run`, into {job.config.output}")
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
    place = digest(sorted(options.hosts) if options.hosts else (options.project, options.zone))
    folder = Path.home() / ".cache" / "rubert-launch"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{options.name}-{place}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RubertError(
                f"another launcher on this computer is running {options.name}: watch it with `logs --follow`"
            ) from None
        yield
