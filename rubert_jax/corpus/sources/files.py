"""A stored file, wherever it lies: how to get it, and what identifies its content."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias

from etils import epath

from rubert_jax.corpus.sources.formats import is_corpus_file, is_hidden
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

AnyPath: TypeAlias = Path | epath.Path


@dataclass(frozen=True)
class File:
    name: str  # safe to show
    fetch: Callable[[], AnyPath]  # downloads it if need be, and holds it to its checksum
    checksum: str | None = None
    probe: Callable[[], None] = lambda: None  # quickly raises what `fetch` would, were the file out of reach

    def content_id(self) -> str:
        return self.checksum or checksum_of(self.fetch())


def stored_file(name: str, path: AnyPath, checksum: str | None = None) -> File:
    def fetch() -> AnyPath:
        if checksum:
            verify(name, path, checksum)
        return path

    return File(name, fetch, checksum)


def checksum_of(path: AnyPath, algorithm: str = "sha256") -> str:
    if algorithm == "git":
        status: Any = path.stat()
        digest = hashlib.sha1(b"blob %d\0" % (status.length if hasattr(status, "length") else status.st_size))
    else:
        digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return f"{algorithm}:{digest.hexdigest()}"


def verify(name: str, path: AnyPath, checksum: str) -> None:
    found = checksum_of(path, checksum.partition(":")[0])
    if found != checksum:
        raise RubertError(f"{name} has the checksum {found}, not the expected {checksum}")


def split_glob(path: str) -> tuple[str, str]:
    """The folder that can be listed, and the pattern for what lies below it ("" if there is none)."""
    found = re.search(r"[^/]*[*?[]", path)
    return (path[: found.start()], path[found.start() :]) if found else (path, "")


def matching(relative_names: Iterable[str], pattern: str) -> list[str]:
    """The names that a glob matches, with everything in the folders that it matches, in a fixed order."""
    pieces = [piece for piece in pattern.split("/") if piece]
    return sorted(
        name for name in relative_names if not is_hidden(name) and _matches(name.split("/"), pieces)
    )


def worth_reading(relative_name: str, pattern: str) -> bool:
    """A pattern that spells out the end of the name asks for that file, whatever it is."""
    last = pattern.rpartition("/")[2]
    named = not last.endswith("*") and fnmatchcase(relative_name.rpartition("/")[2], last)
    return named or is_corpus_file(relative_name)


def report_skipped(where: str, names: list[str]) -> None:
    if names:
        shown = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
        log.info("%s: not read as corpus text: %s", where, shown)


def _matches(parts: list[str], pieces: list[str]) -> bool:
    if not pieces:
        return True
    if pieces[0] == "**":
        return any(_matches(parts[skip:], pieces[1:]) for skip in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pieces[0]) and _matches(parts[1:], pieces[1:])
