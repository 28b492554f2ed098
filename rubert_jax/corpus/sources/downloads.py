"""Files behind URLs: fetched once, resumed when cut off, and checked before they count as cached."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import requests
import urllib3
from filelock import FileLock

from rubert_jax.config.source import without_secrets
from rubert_jax.corpus.sources.files import File, verify
from rubert_jax.errors import RubertError
from rubert_jax.progress import Progress

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30
FRUITLESS_ATTEMPTS = 3


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "rubert-jax"
    folder = Path(os.environ.get("RUBERT_CACHE") or default).expanduser() / "downloads"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def url_file(
    url: str, checksum: str | None, *, name: str | None = None, headers: Mapping[str, str] | None = None
) -> File:
    download = _Download(name or unquote(without_secrets(url)), checksum, url, headers or {})
    return File(download.name, download.fetch, checksum, download.probe)


@dataclass(frozen=True)
class _Download:
    name: str
    checksum: str | None
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def probe(self) -> None:
        if not self._cached().exists():
            self._request({}, CONNECT_SECONDS).close()

    def fetch(self) -> Path:
        target = self._cached()
        if not target.exists():
            with FileLock(self._cached(".lock")):
                if not target.exists():
                    self._download().replace(target)
                    self._cached(".version").unlink(missing_ok=True)
        return target

    def _cached(self, suffix: str = "") -> Path:
        # By checksum where there is one, so that a mirror or a renewed token finds the same file.
        key = self.checksum or f"url:{hashlib.sha256(self.url.encode()).hexdigest()}"
        return cache_folder() / (key.replace(":", "-") + suffix)

    def _download(self) -> Path:
        partial = self._cached(".partial")
        partial.touch()
        furthest, fruitless = partial.stat().st_size, 0
        while not self._continue(partial):
            size = partial.stat().st_size
            furthest, fruitless = (size, 0) if size > furthest else (furthest, fruitless + 1)
            if fruitless == FRUITLESS_ATTEMPTS:
                raise RubertError(
                    f"{self.name}: the download broke off at {size:,} bytes; run again to resume"
                )
        try:
            if self.checksum:
                verify(self.name, partial, self.checksum)
        except RubertError:
            partial.unlink()
            raise
        return partial

    def _continue(self, partial: Path) -> bool:
        """Add what the server will send, and say whether the file is now whole."""
        version_file = self._cached(".version")
        version = version_file.read_text() if version_file.exists() else ""
        # With neither a checksum nor a version, the two halves might come from different files.
        start = partial.stat().st_size if self.checksum or version else 0
        resume = {"Range": f"bytes={start}-"} if start else {}
        if start and not self.checksum:
            resume["If-Range"] = version
        with self._request(resume, SILENCE_SECONDS) as response:
            if response.status_code == requests.codes.range_not_satisfiable:
                partial.write_bytes(b"")
                return False
            if response.status_code != requests.codes.partial_content:
                start = 0
                partial.write_bytes(b"")
                version_file.write_text(_version(response))
            return self._append(response, partial, start)

    def _append(self, response: requests.Response, partial: Path, start: int) -> bool:
        length = response.raw.length_remaining
        total = None if length is None else start + length
        title = f"Downloading {self.name.rpartition('/')[2]}"
        with (
            partial.open("ab") as file,
            Progress(desc=title, initial=start, total=total, unit="B", unit_scale=True) as progress,
        ):
            try:
                while block := response.raw.read1(2**20):
                    progress.update(file.write(block))
            except urllib3.exceptions.HTTPError:
                return False
            file.flush()
            os.fsync(file.fileno())
        return True

    def _request(self, extra: dict[str, str], silence: float) -> requests.Response:
        headers = {**self.headers, **extra, "Accept-Encoding": "identity"}
        try:
            response = requests.get(
                self.url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, silence)
            )
        except (requests.RequestException, ValueError) as error:
            # The library's own message quotes the URL, token and all.
            advice = "it is not a valid URL" if isinstance(error, ValueError) else "is there a network?"
            raise RubertError(f"cannot reach {self.name} ({type(error).__name__}): {advice}") from None
        if not response.ok and response.status_code != requests.codes.range_not_satisfiable:
            problem = f"the server answered {response.status_code} {response.reason}"
        elif response.ok and not self.checksum and "text/html" in response.headers.get("Content-Type", ""):
            problem = "this is a web page; give the address of the raw file"
        else:
            return response
        response.close()
        raise RubertError(f"{self.name}: {problem}")


def _version(response: requests.Response) -> str:
    """What If-Range accepts: a strong ETag or a date."""
    etag = response.headers.get("ETag", "")
    return etag if etag.startswith('"') else response.headers.get("Last-Modified", "")
