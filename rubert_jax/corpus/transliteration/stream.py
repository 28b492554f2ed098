"""Transliterates a file or a pipe in bounded memory."""

import sys
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import IO, BinaryIO, cast

from rubert_jax.corpus.transliteration.transliterator import Transliterator
from rubert_jax.errors import RubertError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 10_000_000


def transliterate_file(
    path: str | None, output: BinaryIO, *, lexicons: Sequence[str] = (), seed: int | None = None
) -> None:
    """Write the UTF-8 file at `path` (standard input for None or "-") to `output`, line for line.

    A compressed file is unpacked, and an archive's files follow one another.
    """
    transliterator = Transliterator.load(lexicons)
    unfinished = False
    for name, source in _unpacked(path) if path and path != "-" else [("standard input", sys.stdin.buffer)]:
        if unfinished:
            output.write(b"\n")
            unfinished = False
        for text in _whole_lines(cast(BufferedIOBase, source), name):
            output.write(transliterator.transliterate(text, seed=seed).encode())
            output.flush()
            unfinished = not text.endswith("\n")


def _unpacked(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    # A pipe has no need of these, and they slow its start.
    from rubert_jax.config.source import Source
    from rubert_jax.corpus.sources.archives import unpack
    from rubert_jax.corpus.sources.files import report_skipped, stored_file

    skipped: list[str] = []
    for member in unpack([stored_file(path, Path(path))], Source(path=path), skipped):
        if member.format in ("xlsx", "parquet"):
            raise RubertError(f"{member.name} has no lines; save it as CSV, or use it in corpus.sources")
        yield member.name, member.stream
    report_skipped(path, skipped)


def _whole_lines(source: BufferedIOBase, name: str) -> Iterator[str]:
    """Blocks of whole lines, as soon as they arrive, so that a line typed at a terminal is answered."""
    number = 1
    while block := source.read1(BLOCK_BYTES):
        if not block.endswith(b"\n"):
            begun = len(block) - block.rfind(b"\n") - 1
            rest = source.readline(MAX_LINE_BYTES - begun + 1)
            if begun + len(rest.removesuffix(b"\n")) > MAX_LINE_BYTES:
                number += block.count(b"\n")
                raise RubertError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes")
            block += rest
        try:
            yield block.decode("utf-8-sig" if number == 1 else "utf-8")
        except UnicodeDecodeError as error:
            number += error.object.count(b"\n", 0, error.start)
            raise RubertError(
                f"{name}, line {number}: not UTF-8 text; save or convert it as UTF-8"
            ) from error
        number += block.count(b"\n")
