"""Read a source, wherever it lies and whatever its format, as raw documents."""

import glob
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Literal

from rubert_jax.config.source import Source
from rubert_jax.errors import RubertError

Layout = Literal["blank-lines", "lines", "running"]


@dataclass(frozen=True)
class SourceText:
    """One file or archive member. Use up `documents` before asking for the next one."""

    name: str
    layout: Layout
    documents: Iterator[list[str]]


def check_source(source: Source) -> None:
    _files(source)


def fingerprint_source(source: Source) -> str:
    digest = hashlib.sha256()
    for path in _files(source):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_source(source: Source) -> Iterator[SourceText]:
    for path in _files(source):
        layout = source.documents
        if layout == "auto":
            head = list(islice(_lines(path, source), 10_000))
            layout = "blank-lines" if head.count("") > len(head) / 50 else "lines"
        yield SourceText(str(path), layout, _documents(_lines(path, source), layout))


def _files(source: Source) -> list[Path]:
    pattern = str(Path(__file__).parents[2] / "sample/*.txt") if source.path == "sample:" else source.path
    path = Path(pattern)
    found = path.rglob("*") if path.is_dir() else map(Path, glob.glob(pattern, recursive=True))
    files = sorted(file for file in found if file.is_file())
    if not files:
        raise RubertError(f"{source.path}: no such file")
    return files


def _lines(path: Path, source: Source) -> Iterator[str]:
    with path.open(encoding=source.encoding) as file:
        yield from map(str.strip, file)


def _documents(lines: Iterator[str], layout: Layout) -> Iterator[list[str]]:
    if layout == "blank-lines":
        yield from (list(group) for filled, group in groupby(lines, bool) if filled)
        return
    filled_lines = filter(None, lines)
    while document := list(islice(filled_lines, 16 if layout == "running" else 1)):
        yield document
