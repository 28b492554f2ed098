"""Open each kind of table file as `Table`s."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources.archives import Member, seekable
from rubert_jax.corpus.sources.delimited import delimited_rows
from rubert_jax.corpus.sources.files import report_skipped
from rubert_jax.corpus.sources.json_records import json_records
from rubert_jax.corpus.sources.limits import check_expansion, take_head
from rubert_jax.corpus.sources.table import (
    HEAD_ROWS,
    Row,
    Table,
    cell_text,
    names_text,
    table_from_grid,
    table_with_header,
)
from rubert_jax.corpus.sources.tweets import unwrap
from rubert_jax.errors import RubertError, first_line

PARQUET_BATCH_ROWS = 256
MAX_NOTES_ROWS = 10  # of a cover sheet


def open_tables(member: Member, source: Source) -> Iterator[Table]:
    """The file's table, or one for each sheet of a workbook. Any other text is taken for CSV or TSV."""
    if member.format == "xlsx":
        yield from _sheets(member, source)
    elif member.format == "parquet":
        yield from _parquet(member)
    elif member.format in ("json", "jsonl"):
        records = chain.from_iterable(map(unwrap, _without_wrapper(json_records(member, source.encoding))))
        yield table_of_records(member.name, records)
    else:
        yield table_from_grid(member.name, delimited_rows(member, source.encoding), source.column)


def table_of_records(name: str, records: Iterable[Any]) -> Table:
    """The columns are the fields of the first records, with nested ones named like `user.name`."""
    flat = (_flatten(record) for record in records)
    head = take_head(flat, count=HEAD_ROWS, size=lambda fields: sum(map(len, fields.values())))
    names: dict[str, str] = {}
    for field in chain.from_iterable(head):
        names.setdefault(field.strip().lower(), field)

    def row(fields: dict[str, str]) -> Row:
        fields = {field.strip().lower(): cell for field, cell in fields.items()}
        return [fields.get(field, "") for field in names]

    return table_with_header(name, list(names.values()), map(row, chain(head, flat)))


def _without_wrapper(records: Iterator[Any]) -> Iterator[Any]:
    """The rows of a file that is one object around one list of them, like {"reviews": [...]}."""
    first = list(islice(records, 2))
    if len(first) == 1 and isinstance(first[0], dict) and "data" not in first[0]:
        has_text = any(isinstance(value, str) and names_text(key) for key, value in first[0].items())
        lists = [value for value in first[0].values() if isinstance(value, list) and value]
        if len(lists) == 1 and not has_text and "errors" not in first[0]:
            return iter(lists[0])
    return chain(first, records)


def _flatten(record: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(record, dict):
        record = dict(enumerate(record)) if isinstance(record, list) else {"text": record}
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields.update(_flatten(value, f"{prefix}{key}."))
        else:
            fields[f"{prefix}{key}"] = cell_text(value)
    return fields


@contextmanager
def _parsing(member: Member) -> Iterator[None]:
    try:
        yield
    except RubertError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in its library, in any way
        raise RubertError(
            f"{member.name} is damaged or is not {member.format}: {first_line(error)}"
        ) from error


def _sheets(member: Member, source: Source) -> Iterator[Table]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # what a sheet says of its own size is often wrong
        with _parsing(member):
            for values in sheet.iter_rows(values_only=True):
                row = [cell_text(unescape(value) if isinstance(value, str) else value) for value in values]
                while row and not row[-1]:
                    row.pop()
                yield row

    with _parsing(member), warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(member.stream, read_only=True, data_only=True)
    with closing(book):
        if source.sheet is None:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        else:
            sheets = [sheet for sheet in book.worksheets if sheet.title.lower() == source.sheet.lower()]
        tables = [table_from_grid(f"{member.name}/{one.title}", rows(one), source.column) for one in sheets]
        tables = [table for table in tables if table.head]
        if any(table.header for table in tables):
            notes = [table for table in tables if not table.header and len(table.head) <= MAX_NOTES_ROWS]
            report_skipped(member.name, [table.name.rpartition("/")[2] for table in notes])
            tables = [table for table in tables if table not in notes]
        # Sheets with one header continue one table. Others may hold anything, even the same rows again.
        if not sheets or any(
            table.header is None or table.header != tables[0].header for table in tables[1:]
        ):
            raise RubertError(f"{member.name}: set `sheet` to one of {', '.join(map(repr, book.sheetnames))}")
        yield from tables


def _parquet(member: Member) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def flatten(table: Any) -> Any:
        return flatten(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table

    def cells(column: Any) -> list[str]:
        try:  # in Arrow where it can, which is many times faster
            return [cell.strip() for cell in column.cast(pa.large_string()).fill_null("").to_pylist()]
        except pa.ArrowException:
            if pa.types.is_binary(column.type):
                return [""] * len(column)  # an image or a sound
            return list(map(cell_text, column.to_pylist()))

    def rows(file: Any, size: int) -> Iterator[Row]:
        unpacked = 0
        with _parsing(member):
            for batch in file.iter_batches(PARQUET_BATCH_ROWS, use_threads=False):
                unpacked += batch.nbytes  # repeated values are stored once, so the footer's sizes miss them
                check_expansion(member.name, packed=size, unpacked=unpacked)
                yield from map(list, zip(*map(cells, flatten(pa.table(batch)).columns), strict=True))

    with seekable(member.stream) as stream:
        size = stream.seek(0, io.SEEK_END)
        with _parsing(member):
            file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(member.name, packed=size, unpacked=sum(group.total_byte_size for group in groups))
            header = flatten(file.schema_arrow.empty_table()).column_names
        yield table_with_header(member.name, header, rows(file, size))
