"""What `rubert predict` reads and writes, a few thousand rows at a time. This module does not load JAX."""

import contextlib
import csv
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources.archives import Member, seekable
from rubert_jax.corpus.sources.formats import format_of
from rubert_jax.corpus.sources.limits import take_head
from rubert_jax.corpus.sources.lines import line_blocks
from rubert_jax.corpus.sources.reading import read_members
from rubert_jax.corpus.sources.table import Row
from rubert_jax.corpus.sources.table_formats import open_tables
from rubert_jax.downstream.tables import find_text_column
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

Item = TypeVar("Item")

STANDARD_INPUT = "-"
CHUNK_ROWS = 4096
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class Chunk(NamedTuple):
    header: Row
    rows: list[Row]
    text: int  # which column


def in_chunks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Bounded both in number and in characters."""
    rest = iter(items)
    return iter(lambda: take_head(rest, count=CHUNK_ROWS, size=size), [])


def is_stream(source: Source) -> bool:
    return source.path == STANDARD_INPUT or Path(source.path).is_fifo()


def read_chunks(source: Source, name_in_training: str | None) -> Iterator[Chunk]:
    """Every line of a text, or every row of a table. A line from a pipe is passed on as soon as it ends."""
    for member in _members(source):
        if member.format == "text" and source.column is None:
            for lines in line_blocks(member, source.encoding):
                yield from (Chunk(["text"], [[line] for line in some], 0) for some in in_chunks(lines, len))
            continue
        for table in open_tables(member, source):
            if not table.head:
                continue
            is_alone = len(table.head[0]) == 1 and source.column is None
            text = 0 if is_alone else find_text_column(table, source.column, name_in_training)
            header = table.header or [
                "text" if i == text else f"column {i}" for i in range(len(table.head[0]))
            ]
            log.info("%s: the text is column %r", table.name, table.header[text] if table.header else text)
            for rows in in_chunks(table.every_row, lambda row: sum(map(len, row))):
                yield Chunk(header, rows, text)


def write_labelled(
    chunks: Iterable[Chunk],
    classify: Callable[[list[str]], Sequence[tuple[str, float]]],
    output: IO[bytes],
    *,
    as_json: bool,
) -> int:
    """Each row with its prediction and that label's probability, as CSV or JSON Lines. Returns the count."""
    first: Row | None = None
    count = 0
    for header, rows, text in chunks:
        if not as_json and header != (first or header):
            raise RubertError("the files have different columns, which one CSV cannot hold: use --json")
        names = _distinct([*header, "prediction", "probability"])
        found = classify([row[text] for row in rows])
        records: list[list[Any]] = [
            [*row, label, round(odds, 4)] for row, (label, odds) in zip(rows, found, strict=True)
        ]
        if as_json:
            lines = "".join(
                json.dumps(dict(zip(names, each, strict=True)), ensure_ascii=False) + "\n" for each in records
            )
        else:
            lines = _as_csv(records if first else [names, *records])
        output.write(lines.encode())
        output.flush()
        first, count = header, count + len(rows)
    return count


def _members(source: Source) -> Iterator[Member]:
    if not is_stream(source):
        yield from read_members(source)
        return
    kind = source.format or format_of(source.path)
    name, file = (
        ("standard input", os.dup(sys.stdin.fileno()))
        if source.path == STANDARD_INPUT
        else (source.path,) * 2
    )
    with (
        open(file, "rb", buffering=0 if kind == "text" else -1) as stream,
        seekable(stream) if kind == "xlsx" else contextlib.nullcontext(stream) as whole,
    ):
        yield Member(name, kind, whole)


def _distinct(names: Row) -> Row:
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_"
        found[name] = None
    return list(found)


def _as_csv(records: Sequence[Sequence[Any]]) -> str:
    lines = io.StringIO()
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_never_a_formula, record) for record in records)
    return lines.getvalue()


def _never_a_formula(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula, quoted or not."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
