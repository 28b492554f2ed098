"""Where a job runs: on machines that the user has, or on a slice that the launcher rents and gives back."""

import shlex
import time
from collections.abc import Callable
from typing import TypeVar

from launch.hosts import Host
from launch.job import Job, digest
from launch.messages import say
from launch.shell import CommandError, interrupts_deferred
from launch.slices import ABSENT, Phase, Slice, SliceRequest, SliceState
from rubert_jax.errors import RubertError

DELETE_TRIES = 40
T = TypeVar("T")


class Setback(Exception):
    """The job ended for a reason that starting it again may mend."""


class SliceDeleted(RubertError):
    """A person or the watchdog deleted the slice, so it must not come back."""


class OwnMachines:
    """An existing slice or a list of ssh hosts. Nothing here creates or deletes a machine."""

    safe_to_leave = True

    def __init__(self, hosts: list[Host], tpu: Slice | None, poll_seconds: float) -> None:
        self._hosts, self._tpu, self._poll_seconds = hosts, tpu, poll_seconds

    def acquire(self) -> list[Host]:
        return self._hosts

    def claim(self) -> None:
        pass

    def check(self) -> None:
        if self._tpu:
            state = _patiently(self._tpu.node_state, self._poll_seconds)
            if state.phase in (Phase.LOST, Phase.GONE):
                raise RubertError(
                    f"{self._tpu.name} is {state.detail}. Create it anew and repeat this command to resume"
                )

    def give_up_on(self, error: CommandError) -> None:
        raise RubertError(
            f"{error}. The job may still be running: repeat this command to follow or resume it"
        )

    def release(self) -> None:
        if self._tpu:
            say(f"{self._tpu.name} is left as it is, and bills until you delete it")


class RentedSlice:
    """A slice that is created for one job, replaced when it is lost and deleted at the end."""

    def __init__(self, tpu: Slice, request: SliceRequest, job: Job, poll_seconds: float) -> None:
        self._tpu, self._request, self._job, self._poll_seconds = tpu, request, job, poll_seconds
        # Another type or capacity is another slice, so a changed command never carries on with the old one.
        self._owner = digest(
            [
                job.fingerprint,
                str(request.accelerator_type),
                request.runtime_version,
                request.flags,
                request.watchdog,
            ]
        )
        self._claimed = self._replace = self._was_ready = False
        self.safe_to_leave = False  # true once this slice is known to delete itself

    def acquire(self) -> list[Host]:
        if self._replace:
            self._delete(self._owner)
            self._create()
        elif not self._claimed:
            self._create_or_adopt()
        last = ""
        while (state := self._state()).phase is not Phase.READY:
            if state.detail != last:
                last = state.detail
                say(f"{self._tpu.name} is {last}")
            time.sleep(self._poll_seconds)
        self._was_ready = True
        return self._tpu.hosts(state.workers, ours=True)

    def claim(self) -> None:
        """Until now a slice from an earlier launch may hold a healthy job that is only out of reach."""
        self._claimed = True
        if self._request.watchdog and not self.safe_to_leave:
            self._tpu.check_watchdog()
            self.safe_to_leave = True

    def check(self) -> None:
        self._state()

    def give_up_on(self, error: CommandError) -> None:
        # A preempted slice does not always say so.
        self._replace = True
        raise Setback(f"a worker has stopped answering ({error})")

    def release(self) -> None:
        if self._claimed:
            self._delete(self._owner)
        elif self._was_ready:
            say(f"{self._tpu.name}, from an earlier launch, is left as it is: `stop` or `delete` ends it")

    def finished(self, attempt: str, workers: int) -> bool:
        """Whether every worker left a log that says so, before the slice was deleted."""
        command = ["gcloud", "storage", "ls", f"{self._job.logs}/{attempt}-worker-*-exit-0.log"]
        try:
            return len(self._tpu.shell.run(command).splitlines()) == workers
        except CommandError:
            return False

    def _create_or_adopt(self) -> None:
        name, state = self._tpu.name, self._tpu.state()
        if state.owner is None and (state is not ABSENT or self._tpu.node_state() is not ABSENT):
            raise RubertError(f"{name} exists and is not the launcher's: use another name, or --existing")
        if state.phase in (Phase.PENDING, Phase.READY):
            if state.owner != self._owner:
                raise RubertError(
                    f"{name} was launched with other settings or options: use another name, or stop it first"
                )
            say(f"{name} was launched before with these settings; carrying on with it")
            self._claimed = state.phase is Phase.PENDING
            return
        if state.owner:
            self._delete(state.owner)
        self._create()

    def _create(self) -> None:
        say(f"asking for {self._tpu.name}, a {self._request.accelerator_type} in {self._tpu.zone}")
        self._claimed, self._replace, self.safe_to_leave = True, False, False
        with interrupts_deferred():
            try:
                return self._tpu.create(self._request, self._owner)
            except CommandError as error:
                refusal = error
        # The request may have arrived even though its answer did not.
        if _patiently(self._tpu.state, self._poll_seconds).owner == self._owner:
            return
        if not self._was_ready:
            raise refusal
        # The quota of a slice that was just deleted can take a while to come back.
        time.sleep(4 * self._poll_seconds)
        self._replace = True
        raise Setback(str(refusal))

    def _state(self) -> SliceState:
        state = _patiently(self._tpu.state, self._poll_seconds)
        if state.phase is Phase.GONE or state.owner != self._owner:
            raise SliceDeleted(
                f"{self._tpu.name} was deleted, by a person or by itself (idle, or older than --max-hours). "
                f"Repeat this command to resume. Logs of jobs that ended are in {self._job.logs}"
            )
        if state.phase is Phase.FAILED and not self._was_ready:
            raise RubertError(f"the request for {self._tpu.name} {state.detail}")
        if state.phase in (Phase.LOST, Phase.FAILED):
            self._claimed = self._replace = True
            raise Setback(f"{self._tpu.name} is {state.detail}")
        return state

    def _delete(self, owner: str) -> None:
        delete_slice(self._tpu, owner, self._poll_seconds)


def delete_slice(tpu: Slice, owner: str, pause_seconds: float) -> None:
    """Google refuses to delete a slice that is changing state, so this keeps trying for a while."""
    with interrupts_deferred() as interrupts:
        for tries_left in reversed(range(DELETE_TRIES)):
            try:
                return tpu.delete(owner)
            except CommandError as error:
                if interrupts or not tries_left:
                    command = shlex.join(["delete", tpu.name, *tpu.location])
                    raise RubertError(
                        f"{tpu.name} MAY STILL BE BILLING: run `python -m launch {command}`. {error}"
                    ) from None
                time.sleep(pause_seconds)


def _patiently(ask: Callable[[], T], pause_seconds: float) -> T:
    """Not reaching Google says nothing about a slice: this computer may only be offline."""
    warned = False
    while True:
        try:
            return ask()
        except CommandError as error:
            if not warned:
                say(f"{error}; waiting until it answers")
                warned = True
            time.sleep(pause_seconds)
