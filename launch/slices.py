"""One Cloud TPU slice: asking for it as a queued resource, reading its state and deleting it."""

import json
import secrets
import shlex
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from launch.hosts import Host, SliceHost
from launch.messages import say
from launch.shell import CommandError, Shell
from rubert_jax.config.tpu import TpuType
from rubert_jax.errors import RubertError

# The only proof that the launcher created a slice. Its value stands for the job and the request.
OWNER_LABEL = "rubert-launch"
# gcloud logs in under the local user's name, so from another computer it would not find the job.
SSH_USER = "rubert"
RUNTIMES = {
    "v4": "tpu-ubuntu2204-base",
    "v5litepod": "v2-alpha-tpuv5-lite",
    "v5p": "v2-alpha-tpuv5",
    "v6e": "v2-alpha-tpuv6e",
}
LOST_NODE_STATES = {"PREEMPTED", "TERMINATED", "STOPPING", "STOPPED", "HIDING", "HIDDEN"}


class Phase(Enum):
    PENDING = "pending"
    READY = "ready"
    LOST = "lost"  # Google took it, and it never comes back
    FAILED = "failed"  # the request will not be filled
    GONE = "gone"  # never created, or deleted by a person or by its own watchdog


@dataclass(frozen=True)
class SliceState:
    phase: Phase
    detail: str
    owner: str | None = None
    workers: int = 0


ABSENT = SliceState(Phase.GONE, "not found")


@dataclass(frozen=True)
class SliceRequest:
    accelerator_type: TpuType
    runtime_version: str
    flags: tuple[str, ...]
    wait_seconds: int
    watchdog: bool
    idle_seconds: int
    max_seconds: int


class Slice:
    def __init__(self, shell: Shell, name: str, *, project: str, zone: str, internal_ips: bool) -> None:
        self.shell, self.name, self.project, self.zone = shell, name, project, zone
        self.location = (f"--project={project}", f"--zone={zone}")
        self._ssh_flags = (*self.location, "--internal-ip") if internal_ips else self.location
        self.pretended: dict[str, Any] = {}  # what `describe` answers in a dry run, by kind of resource

    def hosts(self, count: int, *, ours: bool) -> list[Host]:
        login = f"{SSH_USER}@{self.name}" if ours else self.name
        return [SliceHost(login, worker, self._ssh_flags) for worker in range(count)]

    def node_state(self) -> SliceState:
        """The state of the machines, whoever created them and however."""
        node = self._describe("tpu-vm")
        if not node:
            return ABSENT
        state = node.get("state", "UNKNOWN")
        workers = len(node.get("networkEndpoints", [])) // max(1, len(node.get("networkConfigs", [])))
        phase = (
            Phase.READY if state == "READY" else Phase.LOST if state in LOST_NODE_STATES else Phase.PENDING
        )
        return SliceState(phase, state, node.get("labels", {}).get(OWNER_LABEL), workers)

    def state(self) -> SliceState:
        """The state of the queued resource and, once that is active, of its machines."""
        resource = self._describe("queued-resources")
        if not resource:
            return ABSENT
        nodes = resource.get("tpu", {}).get("nodeSpec") or [{}]
        owner = nodes[0].get("node", {}).get("labels", {}).get(OWNER_LABEL)
        status = resource.get("state", {})
        state = status.get("state", "STATE_UNSPECIFIED")
        if state == "ACTIVE":
            node = self.node_state()
            # The machines vanish before the queued resource says who took them.
            phase = Phase.PENDING if node.phase is Phase.GONE else node.phase
            return SliceState(phase, node.detail, owner, node.workers)
        if state == "FAILED":
            reason = status.get("failedData", {}).get("error", {}).get("message", "no reason given")
            return SliceState(Phase.FAILED, f"FAILED ({reason})", owner)
        if state in ("SUSPENDING", "SUSPENDED"):
            return SliceState(
                Phase.GONE if status.get("stateInitiator") == "USER" else Phase.LOST, state, owner
            )
        return SliceState(Phase.GONE if state == "DELETING" else Phase.PENDING, state, owner)

    def create(self, request: SliceRequest, owner: str) -> None:
        flags = [
            f"--node-id={self.name}",
            f"--accelerator-type={request.accelerator_type}",
            f"--runtime-version={request.runtime_version}",
            f"--labels={OWNER_LABEL}={owner}",
            f"--valid-until-duration={request.wait_seconds}s",
            *request.flags,
        ]
        with tempfile.TemporaryDirectory() as folder:
            if request.watchdog:
                script = Path(folder, "watchdog.sh")
                script.write_text(self._watchdog(request))
                flags.append(f"--metadata-from-file=startup-script={script}")
            self.shell.run(self._command("queued-resources", "create", *flags, "--quiet"), timeout=900)
        self.pretend_ready(request.accelerator_type.workers, owner)

    def delete(self, owner: str) -> None:
        """Deletes the slice only if, at this moment, it bears the launcher's label with this value."""
        if self.state().owner != owner:
            return
        say(f"deleting {self.name}")
        try:
            self.shell.run(self._command("queued-resources", "delete", "--force", "--quiet"), timeout=1800)
        except CommandError as error:
            if not error.not_found:
                raise
        say(f"{self.name} is deleted")

    def check_watchdog(self) -> None:
        """That it runs, and may delete: asked to delete a name that is not there, Google says "not found"."""
        absent = f"rubert-launch-absent-{secrets.token_hex(8)}"
        delete = shlex.join(
            ["compute", "tpus", "queued-resources", "delete", absent, *self.location, "--quiet"]
        )
        wait = shlex.quote(
            f'until test -e "${{TMPDIR:-/tmp}}/rubert-launch-{self.name}.watched"; do sleep 0.2; done'
        )
        script = (
            f"PATH=$PATH:/snap/bin; timeout 180 sh -c {wait} && echo watched; "
            f"(gcloud {delete} || gcloud alpha {delete}) 2>&1; true"
        )
        answer = self.shell.run(
            self.hosts(1, ours=True)[0].ssh(script), timeout=600, pretend="watched NOT_FOUND"
        )
        if "watched" not in answer.split():
            raise RubertError(
                "the slice did not run its start-up script, so it would not delete itself while this "
                "computer is off. Try another --runtime-version, or pass --no-watchdog"
            )
        if "NOT_FOUND" not in answer:
            raise RubertError(
                "the slice cannot delete itself, so it could keep billing while this computer is off. Give "
                "its service account roles/tpu.admin, or pass --no-watchdog. "
                f"On the worker, {CommandError(['gcloud'], answer)}"
            )

    def pretend_ready(self, workers: int, owner: str | None) -> None:
        self.pretended = {
            "tpu-vm": {"state": "READY", "networkEndpoints": [{}] * workers, "labels": {OWNER_LABEL: owner}},
            "queued-resources": {
                "state": {"state": "ACTIVE"},
                "tpu": {"nodeSpec": [{"node": {"labels": {OWNER_LABEL: owner}}}]},
            },
        }

    def _watchdog(self, request: SliceRequest) -> str:
        values = {
            "NAME": self.name,
            "PROJECT": self.project,
            "ZONE": self.zone,
            "IDLE_SECONDS": str(request.idle_seconds),
            "MAX_SECONDS": str(request.max_seconds),
        }
        header = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
        return "#!/bin/sh\n" + header + (Path(__file__).parent / "remote" / "watchdog.sh").read_text()

    def _describe(self, kind: str) -> dict[str, Any]:
        command = self._command(kind, "describe", "--format=json", "--quiet")
        try:
            return json.loads(self.shell.run(command, pretend=json.dumps(self.pretended.get(kind, {}))))
        except CommandError as error:
            if error.not_found:
                return {}
            raise

    def _command(self, kind: str, verb: str, *flags: str) -> list[str]:
        return ["gcloud", "compute", "tpus", kind, verb, self.name, *self.location, *flags]
