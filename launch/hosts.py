"""The two ways to reach workers: gcloud for a Cloud TPU slice, and plain ssh for anything else."""

from dataclasses import dataclass
from typing import Protocol

# Without these, ssh waits for many minutes on a machine that has been taken away.
SSH_OPTIONS = ("-oConnectTimeout=15", "-oServerAliveInterval=15", "-oServerAliveCountMax=4")


class Host(Protocol):
    @property
    def label(self) -> str:
        """Names this host's job folder: hosts may share one home folder, and be listed in any order."""

    def ssh(self, script: str) -> list[str]:
        """The local command that runs `script` in the home folder of this host."""

    def scp(self, files: list[str], folder: str) -> list[str]:
        """The local command that copies `files` into `folder`, which is relative to that home folder."""


@dataclass(frozen=True)
class SliceHost:
    """One worker a call: `--worker=all` mixes the workers' output and needs an ssh-agent for scp."""

    login: str  # [USER@]SLICE
    worker: int
    flags: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"worker-{self.worker}"

    def ssh(self, script: str) -> list[str]:
        return self._gcloud("ssh", self.login, f"--command={script}")

    def scp(self, files: list[str], folder: str) -> list[str]:
        return self._gcloud("scp", *files, f"{self.login}:{folder}/")

    def _gcloud(self, tool: str, *arguments: str) -> list[str]:
        flags = [f"--worker={self.worker}", *self.flags, *(f"--{tool}-flag={each}" for each in SSH_OPTIONS)]
        return ["gcloud", "compute", "tpus", "tpu-vm", tool, *arguments, *flags, "--quiet"]


@dataclass(frozen=True)
class SshHost:
    address: str

    @property
    def label(self) -> str:
        return self.address.rpartition("@")[2]

    def ssh(self, script: str) -> list[str]:
        return ["ssh", "-oBatchMode=yes", *SSH_OPTIONS, self.address, script]

    def scp(self, files: list[str], folder: str) -> list[str]:
        return ["scp", "-oBatchMode=yes", *SSH_OPTIONS, *files, f"{self.address}:{folder}/"]
