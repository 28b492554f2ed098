"""What is sent to the workers: the package, the config, the user's files and the secrets."""

import hashlib
import io
import json
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from rubert_jax.config.schema import Config
from rubert_jax.folders import files_below

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE = ("pyproject.toml", "README.md", "LICENSE", "rubert_jax")  # as it is now, committed or not


@dataclass(frozen=True)
class Job:
    name: str
    config: Config = field(repr=False)  # a source's URL may hold a token
    files: dict[str, Path]
    extra: str
    logs: str  # where a slice that will be deleted leaves its logs; empty for other machines
    secrets: dict[str, str] = field(repr=False)

    @property
    def fingerprint(self) -> str:
        """The same for the same settings, so that starting twice finds the first job."""
        return digest(self.config.for_the_record())

    def pack(self, bundle: Path) -> None:
        """Settings and secrets travel as private files, so no shell or process list ever sees them."""
        request = {"name": self.name, "fingerprint": self.fingerprint, "extra": self.extra, "logs": self.logs}
        texts = {
            "config.yaml": yaml.safe_dump(self.config.as_given()),
            "request.json": json.dumps(request),
            "secrets.json": json.dumps(self.secrets),
        }
        code = (file for name in PACKAGE for file in files_below(CHECKOUT / name))
        files = {f"code/{file.relative_to(CHECKOUT)}": file for file in code}
        files |= {**self.files, "install.sh": CHECKOUT / "launch" / "remote" / "install.sh"}
        bundle.touch(mode=0o600)
        with tarfile.open(bundle, "w:gz", compresslevel=1, dereference=True) as archive:
            for name, path in files.items():
                archive.add(path, name)
            for name, text in texts.items():
                entry, content = tarfile.TarInfo(name), text.encode()
                entry.size, entry.mode = len(content), 0o600
                archive.addfile(entry, io.BytesIO(content))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
