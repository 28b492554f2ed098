"""CSV and TSV, with whichever separator they use, and with quotes that may or may not be quoting."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain

from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.limits import MAX_LINE_CHARACTERS, take_head
from rubert_jax.corpus.sources.lines import read_lines
from rubert_jax.corpus.sources.table import MAX_TITLE_ROWS, Row, label_values, names_text
from rubert_jax.errors import RubertError


def delimited_rows(member: Member, encoding: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = read_lines(member, encoding)
    head = take_head(lines, count=1000)
    separators = "\t,;|" if member.format == "tsv" else ",\t;|"
    if head and (declared := re.fullmatch(r'"?sep=(.)"?', head[0])):  # Excel's own hint
        separators, head[0] = declared[1], ""
    separator, width = _choose_separator(head, separators)
    records = _records(chain(head, lines), separator)
    if width == 1:  # any separator is then part of the text
        return ([separator.join(row).strip(separator).strip()] for _, row in records)
    last_labels = label_values(row[-1].strip() for _, row in _records(head, separator) if len(row) == width)
    return _checked(member.name, records, width, last_labels)


def _choose_separator(head: list[str], separators: str) -> tuple[str, int]:
    """The separator that cuts most rows into the same number of cells, and that number."""
    best = (0.5, separators[0], 1)
    for separator in separators:
        rows = [row for _, row in _records(head, separator) if any(map(str.strip, row))]
        if not rows:
            break
        widths = Counter(map(len, rows))
        header = next(filter(_names_columns, rows[: MAX_TITLE_ROWS + 1]), None)
        width = len(header) if header else widths.most_common(1)[0][0]
        score = widths[width] / len(rows)
        if len(rows[0]) == 1 and names_text(rows[0][0]) and not (header and score > 0.5):
            continue  # the header of a lone column, whatever its sentences hold
        # Sentences hold commas, but not in every row, and hardly ever tabs. A header settles it.
        score += 0.5 * (1 not in widths) + 0.6 * (separator == "\t") + 2 * bool(header)
        if width > 1 and score > best[0]:
            best = (score, separator, width)
    return best[1:]


def _names_columns(row: Row) -> bool:
    return len(row) > 1 and any(map(names_text, row)) and all(len(cell.split()) <= 6 for cell in row)


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Rows with their line numbers. A quote that does not open a well-formed cell is just a character."""
    numbered = enumerate(lines, 1)
    returned: deque[tuple[int, str]] = deque()

    def advance() -> tuple[int, str] | None:
        return returned.popleft() if returned else next(numbered, None)

    def record_lines(taken: list[tuple[int, str]]) -> Iterator[str]:
        yield taken[0][1] + "\n"
        characters = 0
        # Lines that a search for a closing quote has already passed start no other, which keeps time linear.
        while characters <= MAX_LINE_CHARACTERS and not returned and (following := advance()):
            taken.append(following)
            characters += len(following[1]) + 1
            yield following[1] + "\n"

    for number, line in iter(advance, None):
        row = None
        if '"' in line:
            taken = [(number, line)]
            row = _quoted_row(record_lines(taken), separator)
            # Two stray quotes, rows apart, also make a well-formed cell, but one with whole rows in it.
            if row and separator == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                row = None if all("\t" in text for _, text in taken if text) else row
            if row is None:
                returned.extend(taken[1:])
        yield number, line.split(separator) if row is None else row


def _quoted_row(lines: Iterator[str], separator: str) -> Row | None:
    try:
        return next(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error:
        return None


def _checked(
    name: str, records: Iterator[tuple[int, Row]], width: int, last_labels: set[str]
) -> Iterator[Row]:
    """Refuses a row with cells to spare, unless its label is in place: its text would be cut short."""
    started = False
    for number, cells in records:
        row = [cell.strip() for cell in cells]
        if len(row) > width and any(row[width:]) and row[width - 1] not in last_labels:
            if not started and number <= MAX_TITLE_ROWS and row[0].startswith("#"):
                continue
            raise RubertError(
                f"{name}, line {number}, has {len(row)} cells where the table has {width}: put quotes around "
                "text that holds the separator, or set `format: text` if the file is not a table"
            )
        started = started or len(row) == width
        yield row[:width]
