"""What each command does."""

import tempfile
import time
from argparse import Namespace
from pathlib import Path

from launch import preflight
from launch.hosts import Host, SshHost
from launch.machines import OwnMachines, RentedSlice, delete_slice
from launch.messages import say
from launch.shell import CommandError, Shell
from launch.slices import ABSENT, Phase, Slice
from launch.supervisor import Supervisor
from launch.workers import Report, Workers, raise_first_error
from rubert_jax.errors import RubertError


def run(options: Namespace) -> int:
    """Start or resume a job and follow it to its end. Ctrl-C saves, stops and deletes a rented slice."""
    preflight.check_options(options)
    shell = Shell(dry_run=options.dry_run)
    job = preflight.build_job(options)
    machines: OwnMachines | RentedSlice
    if options.tpu:
        request = preflight.build_request(options)
        preflight.check_rental(shell, job, request.accelerator_type)
        machines = RentedSlice(_slice(shell, options), request, job, options.poll_seconds)
    else:
        existing = _existing(shell, options, pretended_owner=None)
        hosts = _hosts(options, existing)
        preflight.check_job(job, len(hosts), rented=False)
        machines = OwnMachines(hosts, existing, options.poll_seconds)
    coordinator = (options.coordinator or "") if len(options.hosts or ()) > 1 else None

    preflight.announce(options, job)
    with preflight.only_launcher(options), tempfile.TemporaryDirectory(prefix="rubert-launch-") as folder:
        bundle = Path(folder, "bundle.tar.gz")
        job.pack(bundle)
        supervisor = Supervisor(
            shell, job, bundle, machines, poll_seconds=options.poll_seconds, coordinator=coordinator
        )
        return supervisor.run(retries=options.retries, detach=options.detach)


def status(options: Namespace) -> int:
    """Show the state of the slice and of the job on each worker."""
    shell, tpu = _target(options)
    if tpu:
        state = tpu.state()
        if state is ABSENT:
            state = tpu.node_state()
        origin = "" if state is ABSENT else f", {'' if state.owner else 'not '}created by the launcher"
        print(f"{tpu.name} in {tpu.project}, {tpu.zone}: {state.detail}{origin}")
        if state.phase is not Phase.READY:
            return 0
    for worker, report in enumerate(Workers(shell, options.name, _hosts(options, tpu)).reports()):
        print(f"worker {worker}: {report}")
    return 0


def logs(options: Namespace) -> int:
    """Print the log of every worker."""
    shell, tpu = _target(options)
    workers = Workers(shell, options.name, _hosts(options, tpu))
    reports = raise_first_error(workers.reports(show=True))
    if not options.dry_run and not any(report.attempt for report in reports):
        raise RubertError(f"no job named {options.name} has run on these workers")
    while options.follow and any(report.running for report in reports):
        time.sleep(options.poll_seconds)
        reports = raise_first_error(workers.reports(show=True))
    return 0


def stop(options: Namespace) -> int:
    """Have the job save and end, then delete the slice if the launcher created it."""
    shell, tpu = _target(options)
    state = tpu.state() if tpu else ABSENT
    answers: list[Report | CommandError] = []
    if not state.owner or state.phase is Phase.READY:
        say("stopping the job, which saves first")
        answers = Workers(shell, options.name, _hosts(options, tpu)).stop(by_user=True)
        for worker, answer in enumerate(answers):
            say(f"worker {worker}: {answer}")
    if tpu and state.owner:
        delete_slice(tpu, state.owner, options.poll_seconds)
        return 0
    if tpu:
        say(f"{tpu.name} was not created by the launcher, and bills until you delete it")
    return int(any(isinstance(answer, CommandError) for answer in answers))


def delete(options: Namespace) -> int:
    """Delete a slice that the launcher created, at once. Checkpoints stay in the bucket."""
    _, tpu = _target(options)
    if not tpu:
        raise RubertError("the launcher never deletes ssh hosts; `stop` ends the job on them")
    state = tpu.state()
    if state.owner:
        delete_slice(tpu, state.owner, options.poll_seconds)
    elif state is ABSENT and tpu.node_state() is ABSENT:
        say(f"there is no {tpu.name} in {tpu.project}, {tpu.zone}")
    else:
        raise RubertError(f"{tpu.name} was not created by the launcher, so it is left alone: use gcloud")
    return 0


def _target(options: Namespace) -> tuple[Shell, Slice | None]:
    shell = Shell(dry_run=options.dry_run)
    return shell, _existing(shell, options, pretended_owner="dry-run")


def _existing(shell: Shell, options: Namespace, *, pretended_owner: str | None) -> Slice | None:
    if options.hosts:
        return None
    tpu = _slice(shell, options)
    tpu.pretend_ready(1, pretended_owner)
    return tpu


def _slice(shell: Shell, options: Namespace) -> Slice:
    for option, setting in (("project", "project"), ("zone", "compute/zone")):
        if not getattr(options, option):
            value = shell.run(["gcloud", "config", "get-value", setting], pretend=option.upper()).strip()
            if not value:
                raise RubertError(f"pass --{option}, or run `gcloud config set {setting} ...`")
            setattr(options, option, value)
    return Slice(
        shell, options.name, project=options.project, zone=options.zone, internal_ips=options.internal_ips
    )


def _hosts(options: Namespace, tpu: Slice | None) -> list[Host]:
    if not tpu:
        return [SshHost(address) for address in options.hosts]
    state = tpu.node_state()
    if state.phase is not Phase.READY:
        raise RubertError(f"{tpu.name} in {tpu.project}, {tpu.zone} is {state.detail}")
    return tpu.hosts(state.workers, ours=bool(state.owner))
