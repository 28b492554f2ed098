"""What is sent to the workers: the package, the user's files, the trainer's arguments and the secrets."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from launch.inputs import CHECKOUT, Inputs, files_below
from launch.messages import LaunchError

# Every worker gets its own copy, while the slice is billing. At 20 Mbit/s this takes seven minutes.
MAX_UPLOAD_BYTES = 1_000_000_000
PACKAGE = ("pyproject.toml", "README.md", "LICENSE", "rubert_jax")


@dataclass(frozen=True)
class Job:
    name: str
    inputs: Inputs
    extra: str
    logs: str  # where a slice that will be deleted leaves its logs; empty for other machines
    secrets: dict[str, str] = field(repr=False)

    @property
    def fingerprint(self) -> str:
        """The same for the same settings, so that starting twice finds the first job."""
        settings = json.dumps([self.inputs.arguments, self.inputs.configs])
        return hashlib.sha256(settings.encode()).hexdigest()[:16]

    def check_size(self, workers: int) -> None:
        size = sum(path.stat().st_size for path in self.inputs.files.values())
        if size * workers > MAX_UPLOAD_BYTES:
            raise LaunchError(
                f"{size / 1e6:,.0f} MB of local files for each of {workers} workers is more than the "
                f"{MAX_UPLOAD_BYTES / 1e6:,.0f} MB that are sent in all: copy them to your bucket with "
                "`gcloud storage cp`, and name them as gs://..."
            )

    def pack(self, bundle: Path) -> None:
        request = {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "arguments": self.inputs.arguments,
            "extra": self.extra,
            "logs": self.logs,
        }
        texts = {
            **self.inputs.configs,
            "request.json": json.dumps(request),
            "secrets.json": json.dumps(self.secrets),
        }
        files = {f"code/{path.relative_to(CHECKOUT)}": path for path in package_files(CHECKOUT)}
        files |= {**self.inputs.files, "install.sh": Path(__file__).parent / "remote" / "install.sh"}
        bundle.touch(mode=0o600)
        with tarfile.open(bundle, "w:gz", compresslevel=3, dereference=True) as archive:
            for name, path in files.items():
                archive.add(path, name)
            for name, text in texts.items():
                entry, content = tarfile.TarInfo(name), text.encode()
                entry.size, entry.mode = len(content), 0o600
                archive.addfile(entry, io.BytesIO(content))


def package_files(checkout: Path) -> list[Path]:
    """Only what an installation needs, as it is now, committed or not, less what git ignores."""
    roots = [checkout / name for name in PACKAGE]
    files = [
        file for root in roots for file in (files_below(root) if root.is_dir() else [root]) if file.exists()
    ]
    if not (shutil.which("git") and (checkout / ".git").exists()):
        return files
    command = ["git", "-C", str(checkout), "ls-files", "-z", "--others", "--ignored", "--exclude-standard"]
    listing = subprocess.run([*command, *PACKAGE], capture_output=True, text=True)
    if listing.returncode:
        raise LaunchError(f"git cannot say which files are ignored: {listing.stderr.strip()}")
    ignored = {checkout / name for name in listing.stdout.split("\0")}
    return [file for file in files if file not in ignored]
