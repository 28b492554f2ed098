"""Gather a source's documents into batches large enough to clean at once."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import read_source
from rubert_jax.progress import log

BATCH_CHARACTERS = 6_000_000
# A book is taken a chapter's length at a time, or holding out a few documents could take most of a corpus.
DOCUMENT_CHARACTERS = 50_000

_LAYOUTS = {
    "blank-lines": "documents with blank lines between them",
    "lines": "one document a line",
    "running": "running sentences",
    "files": "one document a file",
}


class Batch(NamedTuple):
    lines: pa.StringArray
    document_lengths: Int[np.ndarray, "documents"]


def read_batches(source: Source, layouts: Counter[str]) -> Iterator[Batch]:
    """Also count, in `layouts`, the files that were read in each layout."""
    lines: list[str] = []
    lengths: list[int] = []
    characters = 0
    for text in read_source(source):
        layouts[text.layout] += 1
        for document in text.documents:
            size = sum(map(len, document))
            for part in (document,) if size <= DOCUMENT_CHARACTERS else _chapters(document):
                lines += part
                lengths.append(len(part))
                characters += len(part) + (size if part is document else sum(map(len, part)))
                if characters >= BATCH_CHARACTERS:
                    yield _batch(lines, lengths)
                    lines, lengths, characters = [], [], 0
    if lines:
        yield _batch(lines, lengths)


def log_layouts(source: Source, layouts: Counter[str]) -> None:
    for layout, files in layouts.most_common():
        which = f" {files:,} of {layouts.total():,} files" if layouts.total() > 1 else ""
        log.info("%s: read%s as %s", source.label, which, _LAYOUTS[layout])


def _batch(lines: list[str], lengths: list[int]) -> Batch:
    filled = np.array(lengths)
    return Batch(pa.array(lines, pa.string()), filled[filled > 0])


def _chapters(document: list[str]) -> Iterator[list[str]]:
    chapter: list[str] = []
    characters = 0
    for line in document:
        for piece in _cut_at_spaces(line):
            if chapter and characters + len(piece) > DOCUMENT_CHARACTERS:
                yield chapter
                chapter, characters = [], 0
            chapter.append(piece)
            characters += len(piece)
    yield chapter


def _cut_at_spaces(line: str) -> Iterator[str]:
    start = 0
    while (end := line.find(" ", start + DOCUMENT_CHARACTERS)) > 0:
        yield line[start:end]
        start = end + 1
    yield line[start:]
