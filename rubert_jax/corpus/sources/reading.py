"""What can be done with a source: check it, fingerprint it, and read it."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources.archives import Member, reading, unpack
from rubert_jax.corpus.sources.files import File, report_skipped
from rubert_jax.corpus.sources.formats import format_of
from rubert_jax.corpus.sources.layout import HEAD_LINES, Layout, are_articles, cut_documents, detect_layout
from rubert_jax.corpus.sources.limits import check_length, take_head
from rubert_jax.corpus.sources.lines import read_lines
from rubert_jax.corpus.sources.locations import SAMPLE, locate
from rubert_jax.corpus.sources.table import Table
from rubert_jax.corpus.sources.table_formats import open_tables
from rubert_jax.corpus.sources.tfds import check_tfds, is_tfds, tfds_files, tfds_table
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

MAX_ARTICLE_LINES = 500
ARTICLES_SAMPLED = 200


@dataclass(frozen=True)
class SourceText:
    """One file, archive member or sheet. Use up `documents` before asking for the next one."""

    name: str
    layout: Layout
    documents: Iterator[list[str]]  # lines as written, but stripped and never empty


def check_source(source: Source) -> None:
    """Raise at once if a source is missing or out of reach. Nothing is downloaded."""
    with reading(source.shown_path):
        if is_tfds(source):
            check_tfds(source)
            return
        files, _ = locate(source)
        for part in islice(chain.from_iterable(files), 10):  # a listing vouches for the rest
            part.probe()


def fingerprint_source(source: Source) -> str:
    """The same for the same content in the same format and order, whatever its place, name or age."""
    digest = hashlib.sha256()
    with reading(source.shown_path):
        for parts in [tfds_files(source)] if is_tfds(source) else locate(source)[0]:
            digest.update(repr([format_of(parts[0].name), *map(File.content_id, parts)]).encode())
    return digest.hexdigest()


def read_source(source: Source) -> Iterator[SourceText]:
    columns: set[str] = set()
    if is_tfds(source):
        yield from _table_text(tfds_table(source), source, columns)
        return
    if source.path == SAMPLE and source.documents == "auto":
        source = source.model_copy(update={"documents": "blank-lines"})
    articles = source.documents == "auto" and _holds_articles(source)
    for member in read_members(source):
        if member.format == "text":
            yield _plain_text(member, source, articles=articles)
        else:
            for table in open_tables(member, source):
                yield from _table_text(table, source, columns)


def read_tables(source: Source) -> Iterator[Table]:
    """Each table that has rows. Use up one's `rows` before asking for the next."""
    if is_tfds(source):
        tables: Iterator[Table] = iter([tfds_table(source)])
    else:
        tables = (table for member in read_members(source) for table in open_tables(member, source))
    return (table for table in tables if table.head)


def read_members(source: Source, *, quiet: bool = False) -> Generator[Member, None, None]:
    with reading(source.shown_path):
        files, skipped = locate(source)
    count = 0
    for parts in files:
        for member in unpack(parts, source, skipped):
            count += 1
            yield member
    if not count:
        wanted = f"file that matches `members: {source.members}`" if source.members else "text or table file"
        raise RubertError(f"{source.shown_path} holds no {wanted}")
    if not quiet:
        report_skipped(source.shown_path, skipped)


def _holds_articles(source: Source) -> bool:
    """One file cannot show if it is an article or a few tweets, so the first ones are judged together."""
    files = []
    with closing(read_members(source, quiet=True)) as members:
        for member in islice(members, ARTICLES_SAMPLED):
            if member.format == "text":
                lines = map(str.strip, read_lines(member, source.encoding))
                files.append(take_head(lines, count=MAX_ARTICLE_LINES, characters=50_000))
                if len(files[-1]) == MAX_ARTICLE_LINES:  # passing over a long file can mean unpacking it
                    break
    return are_articles(files)


def _plain_text(member: Member, source: Source, *, articles: bool) -> SourceText:
    if (
        source.column is not None
        and not source.format
        and source.path.endswith(member.name.rpartition("/")[2])
    ):
        raise RubertError(
            f"{member.name} is read as plain text, which has no `column`; set `format: csv` or tsv"
        )
    lines: Iterator[str] = map(str.strip, read_lines(member, source.encoding))
    if source.documents != "auto":
        return SourceText(member.name, source.documents, cut_documents(lines, source.documents))
    head = take_head(lines, count=HEAD_LINES)
    layout = "files" if articles and len(head) < MAX_ARTICLE_LINES else detect_layout(head)
    return SourceText(member.name, layout, cut_documents(chain(head, lines), layout))


def _table_text(table: Table, source: Source, announced: set[str]) -> Iterator[SourceText]:
    if not table.head:
        return
    column = table.text_column() if source.column is None else table.column(source.column)
    title = repr(table.header[column]) if table.header else f"{column} (there is no header)"
    if title not in announced:
        announced.add(title)
        log.info("%s: the text is column %s", table.name, title)
    rows = _cell_lines(table, column)
    if source.documents in ("running", "files"):
        yield SourceText(
            table.name, source.documents, cut_documents(chain.from_iterable(rows), source.documents)
        )
    else:
        yield SourceText(table.name, "lines", rows)


def _cell_lines(table: Table, column: int) -> Iterator[list[str]]:
    empty = 0
    for row in table.rows:
        cell = row[column]
        check_length(table.name, len(cell))
        if not cell:
            empty += 1
        elif "\n" in cell or "\r" in cell:
            yield from cut_documents(map(str.strip, cell.replace("\r", "\n").split("\n")), "files")
        else:
            yield [cell]
    if empty:
        log.info("%s: rows with no text: %s", table.name, f"{empty:,}")
