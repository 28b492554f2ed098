"""All the workers of one job, driven through the agent in remote/worker.py."""

import json
import shlex
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from launch.hosts import Host
from launch.messages import show_log
from launch.remote import worker as agent
from launch.shell import CommandError, Shell
from rubert_jax.errors import RubertError

COORDINATOR_PORT = 8476
PARALLEL_CALLS = 16
SAVE_SECONDS = 300
T = TypeVar("T")


@dataclass(frozen=True)
class Report:
    """What a worker says of its job. With no `status`, one that is not running never ended properly."""

    running: bool = False
    attempt: str = ""
    fingerprint: str = ""
    status: int | None = None
    interrupted: bool = False  # it ended after being asked to, so its status is no cause of anything
    stopped_by_user: bool = False
    log: str = ""
    offset: int = 0
    more: bool = False

    def __str__(self) -> str:
        if self.running:
            return "stopping" if self.stopped_by_user else "running"
        if self.status is None:
            return "died without an exit status" if self.attempt else "no job"
        if self.status == 0:
            return "finished"
        if self.stopped_by_user:
            return "stopped"
        return f"killed by signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"


class Workers:
    def __init__(self, shell: Shell, name: str, hosts: Sequence[Host]) -> None:
        self.shell, self.name, self.hosts = shell, name, hosts
        self.pretended: dict[str, object] = {}  # what a worker reports in a dry run
        self._shown: dict[int, tuple[str, int]] = {}

    def run(self, worker: int, script: str, *, pretend: str = "") -> str:
        # The first call to a new slice includes minutes in which gcloud hands out the ssh key.
        return self.shell.run(self.hosts[worker].ssh(script), timeout=300, pretend=pretend)

    def reports(self, *, show: bool = False) -> list[Report | CommandError]:
        """Each worker's report, or why there is none. `show` prints what is new in the logs."""

        def ask(worker: int) -> Report:
            attempt, offset = self._shown.get(worker, ("", 0))
            script = self._agent(worker, "report", attempt, str(offset))
            output = self.run(worker, script, pretend=agent.REPORT_MARK + json.dumps(self.pretended))
            # A login script may print anything before the agent does.
            _, mark, rest = output.rpartition(agent.REPORT_MARK)
            return Report(**json.loads(rest.splitlines()[0])) if mark else Report()

        reports = self._each(ask)
        if show:
            for worker, report in enumerate(reports):
                if isinstance(report, Report):
                    show_log(worker, report.log)
                    self._shown[worker] = (report.attempt, report.offset)
            if any(isinstance(report, Report) and report.more for report in reports):
                return self.reports(show=True)
        return reports

    def start(self, bundle: Path, attempt: str, coordinator: str | None) -> None:
        """Uploads to all before starting any, so that no trainer waits for a slow upload to its peer."""

        def upload(worker: int) -> None:
            self.run(worker, f"umask 077 && mkdir -p {self._folder(worker)}")
            files = [agent.__file__, str(bundle)]
            self.shell.run(self.hosts[worker].scp(files, self._folder(worker)), timeout=1800)

        def start(worker: int) -> None:
            cluster = [
                f"RUBERT_COORDINATOR={coordinator}",
                f"RUBERT_PROCESS_COUNT={len(self.hosts)}",
                f"RUBERT_PROCESS_ID={worker}",
            ]
            self.run(worker, self._agent(worker, "start", attempt, *(cluster if coordinator else [])))

        for action in (upload, start):
            raise_first_error(self._each(action))
        self.pretended = {"attempt": attempt, "status": 0}

    def stop(self, *, by_user: bool, grace_seconds: float = SAVE_SECONDS) -> list[Report | CommandError]:
        """Sends the job SIGTERM, then SIGKILL if it has not saved in time, and waits for it to end."""
        arguments = ("stop", str(grace_seconds), "user" if by_user else "launcher")
        while True:
            self._each(lambda worker: self.run(worker, self._agent(worker, *arguments)))
            reports = self.reports(show=bool(self._shown))
            if not any(isinstance(report, Report) and report.running for report in reports):
                return reports
            time.sleep(0.5)

    def find_coordinator(self) -> str:
        """Worker 0's own address: the name that reaches it from here may be an alias, or firewalled."""
        lines = self.run(0, "hostname -I", pretend="ADDRESS_OF_WORKER_0").strip().splitlines()
        if not lines:
            raise RubertError("the first host does not know its address: pass --coordinator HOST:PORT")
        return f"{lines[-1].split()[0]}:{COORDINATOR_PORT}"

    def _folder(self, worker: int) -> str:
        return f".rubert-launch/{self.name}/{self.hosts[worker].label}"

    def _agent(self, worker: int, *arguments: str) -> str:
        script = f"{self._folder(worker)}/worker.py"
        return f"if test -f {script}; then python3 {script} {shlex.join(arguments)}; fi"

    def _each(self, action: Callable[[int], T]) -> list[T | CommandError]:
        def attempt(worker: int) -> T | CommandError:
            try:
                return action(worker)
            except CommandError as error:
                return error

        with ThreadPoolExecutor(1 if self.shell.dry_run else PARALLEL_CALLS) as pool:
            try:
                return list(pool.map(attempt, range(len(self.hosts))))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self.shell.cancel()
                raise


def raise_first_error(answers: Sequence[T | CommandError]) -> list[T]:
    for answer in answers:
        if isinstance(answer, CommandError):
            raise answer
    return [answer for answer in answers if not isinstance(answer, CommandError)]
