"""Takes one job to its end: starts it, follows it, and starts it again after a preemption or a crash."""

import secrets
import signal
import sys
import time
from pathlib import Path

from launch.job import Job
from launch.machines import OwnMachines, RentedSlice, Setback, SliceDeleted
from launch.messages import say
from launch.shell import CommandError, Shell
from launch.workers import SAVE_SECONDS, Report, Workers, raise_first_error
from rubert_jax.errors import BAD_INPUT, BAD_USAGE, STOPPED, RubertError

FAULTS = (BAD_INPUT, BAD_USAGE)  # any other status, but 0 and STOPPED, is a crash
START_TRIES = 3
MAX_CRASHES = 3
# Waits, counted in polls of 15 s by default.
SILENT_POLLS = 40
SHUTDOWN_POLLS = 4


class Supervisor:
    def __init__(
        self,
        shell: Shell,
        job: Job,
        bundle: Path,
        machines: OwnMachines | RentedSlice,
        *,
        poll_seconds: float,
        coordinator: str | None,
    ) -> None:
        """`coordinator` is None where JAX finds its peers by itself, and empty for the first host."""
        self._shell, self._job, self._bundle, self._machines = shell, job, bundle, machines
        self._poll_seconds, self._coordinator = poll_seconds, coordinator
        self._workers: Workers | None = None  # set only while they hold this job and no other
        self._attempt = ""
        self._crashes = 0

    def run(self, *, retries: int, detach: bool) -> int:
        """Returns the exit status. Only detaching or a closed terminal leaves a rented slice standing."""
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._on_hang_up)
        try:
            status = self._run_with_retries(retries, detach)
        except KeyboardInterrupt:
            self._stop_for_user()
            status = STOPPED
        except Exception as error:
            try:
                self._machines.release()
            except RubertError:
                say(str(error))
                raise
            raise
        if status is None:
            return 0
        self._machines.release()
        if status == 0 and not self._shell.dry_run:
            say(f"finished: the model is in {self._job.config.output.rstrip('/')}/export")
        elif status == STOPPED:
            say("stopped; repeat this command to resume")
        return status

    def _on_hang_up(self, *_: object) -> None:
        """A closed terminal leaves the job running, unless the slice might then never be deleted."""
        if self._workers and self._machines.safe_to_leave:
            sys.exit(128 + signal.SIGHUP)
        # A terminal hangs up twice, through the kernel and the shell, and the second must not cut this short.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        raise KeyboardInterrupt

    def _run_with_retries(self, retries: int, detach: bool) -> int | None:
        retry = 0
        while True:
            try:
                workers = Workers(self._shell, self._job.name, self._machines.acquire())
                self._start(workers)
                if detach:
                    say("detached: the job goes on, but nothing starts it again if it is preempted")
                    return None
                return self._follow(workers)
            except SliceDeleted:
                assert isinstance(self._machines, RentedSlice)
                if self._workers and self._machines.finished(self._attempt, len(self._workers.hosts)):
                    return 0
                raise
            except Setback as setback:
                self._workers = None
                if retry == retries:
                    raise RubertError(
                        f"{setback}, and all {retries} retries are used. Repeat this command to resume"
                    ) from None
                retry += 1
                say(f"{setback}; resuming, retry {retry} of {retries}")

    def _start(self, workers: Workers) -> None:
        for tries_left in reversed(range(START_TRIES)):
            try:
                return self._start_or_join(workers)
            except CommandError:
                self._machines.check()
                if not tries_left:
                    raise
                time.sleep(self._poll_seconds)

    def _start_or_join(self, workers: Workers) -> None:
        workers.run(0, "true")  # alone, because gcloud's first call creates and hands out the ssh key
        reports = raise_first_error(workers.reports())
        running = [report for report in reports if report.running]
        if any(report.fingerprint != self._job.fingerprint for report in running):
            raise RubertError(f"{self._job.name} is running with other settings: stop it first")
        self._machines.claim()
        self._workers = workers
        if running and all(report.running or report.attempt == running[0].attempt for report in reports):
            say("the job is already running; following it")
            self._attempt = running[0].attempt
            return
        if running:  # an earlier launcher was cut off before it had started every worker
            workers.stop(by_user=False, grace_seconds=0)
        self._attempt = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        self._bundle = self._bundle.rename(self._bundle.with_name(f"{self._attempt}.tar.gz"))
        if self._coordinator == "":
            self._coordinator = workers.find_coordinator()
        say(f"starting on {len(workers.hosts)} worker{'s' * (len(workers.hosts) > 1)}")
        workers.start(self._bundle, self._attempt, self._coordinator)

    def _follow(self, workers: Workers) -> int:
        silence = None  # seconds in which Google answered, but some worker did not
        while True:
            asked = time.monotonic()
            answers = workers.reports(show=True)
            errors = [answer for answer in answers if isinstance(answer, CommandError)]
            if errors:
                silence = 0.0 if silence is None else silence + time.monotonic() - asked + self._poll_seconds
                self._machines.check()
                if not silence:
                    say(f"{errors[0]}; trying again")
                elif silence > SILENT_POLLS * self._poll_seconds:
                    self._machines.give_up_on(errors[0])
            else:
                silence = None
                reports = raise_first_error(answers)
                if all(report.status == 0 for report in reports):
                    return 0
                if any(not report.running and report.status != 0 for report in reports):
                    return self._judge(workers, reports)
            time.sleep(self._poll_seconds)

    def _judge(self, workers: Workers, reports: list[Report]) -> int:
        """One worker has ended early. Ends the others, and decides whether to try again."""
        saving = any(report.status == STOPPED or report.stopped_by_user for report in reports)
        # Without its peer a worker cannot save, so there is little to wait for after a crash.
        answers = workers.stop(
            by_user=False, grace_seconds=SAVE_SECONDS if saving else 2 * self._poll_seconds
        )
        reports = [
            last if isinstance(last, Report) else first for first, last in zip(reports, answers, strict=True)
        ]
        if any(report.stopped_by_user for report in reports):
            return STOPPED
        if saving:  # the machines are probably being taken away, and Google has yet to say so
            time.sleep(SHUTDOWN_POLLS * self._poll_seconds)
        self._machines.check()
        causes = [(worker, report) for worker, report in enumerate(reports) if report.status != 0]
        # A crash outranks a fault, which may only be its echo: a needless retry costs less than a lost run.
        worker, report = min(causes, key=lambda cause: (cause[1].interrupted, cause[1].status in FAULTS))
        cause = f"worker {worker} {report}"
        if report.status in FAULTS and not report.interrupted:
            raise RubertError(f"{cause}, which another try would not mend: see its log above")
        self._crashes += not saving
        if self._crashes == MAX_CRASHES:
            raise RubertError(f"{cause}, and the job has now crashed {MAX_CRASHES} times")
        raise Setback(cause)

    def _stop_for_user(self) -> None:
        if self._workers:
            say("stopping the job, which saves first; press Ctrl-C again to skip the wait")
            try:
                raise_first_error(self._workers.stop(by_user=True))
            except KeyboardInterrupt:
                say("not waiting for the save")
            except CommandError as error:
                say(f"could not stop every worker: {error}")
