"""Transliterates a file or a pipe in bounded memory."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from typing import BinaryIO, cast

from rubert_jax.corpus.transliteration.transliterator import Transliterator
from rubert_jax.errors import RubertError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 10_000_000


def transliterate_file(
    path: str | None, output: BinaryIO, *, lexicons: Sequence[str] = (), seed: int | None = None
) -> None:
    """Write the UTF-8 file at `path` (standard input for None or "-") to `output`, line for line."""
    with contextlib.ExitStack() as stack:
        if path is None or path == "-":
            name, source = "standard input", sys.stdin.buffer
        else:
            try:
                name, source = path, stack.enter_context(open(path, "rb"))
            except OSError as error:
                raise RubertError(f"cannot read {path}: {error.strerror}") from error
        transliterator = Transliterator.load(lexicons)
        for text in _whole_lines(cast(BufferedIOBase, source), name):
            output.write(transliterator.transliterate(text, seed=seed).encode())
            output.flush()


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
