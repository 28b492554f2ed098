"""A table of any format as rows of strings: where its header is, and which column holds the text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import Any

from rubert_jax.corpus.sources.limits import take_head
from rubert_jax.errors import RubertError

Row = list[str]

HEAD_ROWS = 1000
MAX_TITLE_ROWS = 10
MAX_LEADING_ROWS = 2**20  # empty ones too: a whole sheet of them is held while the head is sought
_TEXT_NAME = re.compile(
    r"((full|raw|clean|cleaned|roman|urdu|romanurdu)?"
    r"(text|tweet|review|sentence|comment|content|body|message|post|article|document|jumla|jumlay|matn)s?){1,2}"
    r"|romanurdu|متن|جملہ"
)
_NUMBER = re.compile(r"[-+]?\d[\d\s.,:/+TZ%-]*")  # or a date
_WORD = re.compile(r"[^\d/]*[^\W\d_][^\d/]*")  # not an id, a link or a time


@dataclass(frozen=True)
class Table:
    name: str
    header: Row | None
    head: list[Row]  # the first rows, to judge the columns by
    every_row: Iterator[Row]  # the head included, all of one width; a record or a lone cell may be empty

    @property
    def rows(self) -> Iterator[Row]:
        return filter(any, self.every_row)

    def column(self, key: str | int) -> int:
        """The index of a column given by its number from 0, or by its name in any letter case."""
        if isinstance(key, str) and self.header:
            for simplify in (str, plain_name):
                found = [index for index, name in enumerate(self.header) if simplify(name) == simplify(key)]
                if len(found) == 1:
                    return found[0]
                if found:
                    raise RubertError(
                        f"{self.name} has several columns {key!r}; give a number: {self.list_columns()}"
                    )
        if str(key).isdecimal() and int(key) < len(self.header or self.head[0]):
            return int(key)
        raise RubertError(f"{self.name} has no column {key!r}; it has {self.list_columns()}")

    def text_column(self, option: str = "`column`") -> int:
        """The one column that is named as text, or that holds far more words than any other."""
        columns = list(zip(*self.head, strict=True))
        # Distinct cells only, so that labels and boilerplate count for little.
        words = [sum(map(_count_words, set(cells))) for cells in columns]
        names = [name.rpartition(".")[2] for name in self.header or []]
        named = [i for i, name in enumerate(names) if names_text(name) and 3 * words[i] > max(words)]
        named = [i for i in named if plain_name(names[i]) == "text"] or named
        best, *others = sorted(named or range(len(columns)), key=lambda index: -words[index])
        is_alone = sum(map(any, columns)) == 1 and not label_values(columns[best])
        is_prose = bool(named) or is_alone or words[best] >= 2 * len(set(columns[best]) - {""}) > 0
        if is_prose and all(_is_minor(columns[i], words[i], words[best]) for i in others):
            return best
        raise RubertError(f"{self.name}: set {option} to the one that holds the text: {self.list_columns()}")

    def list_columns(self) -> str:
        if self.header:
            columns = [f"{index} {name!r}" for index, name in enumerate(self.header)]
        else:
            columns = [f"{index} (starting {cell[:30]!r})" for index, cell in enumerate(self.head[0])]
        return ", ".join(columns[:40]) + (f" and {len(columns) - 40} more" if len(columns) > 40 else "")


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def names_text(cell: str) -> bool:
    """Whether this is one of the names that people give a text column."""
    return len(cell) < 40 and bool(_TEXT_NAME.fullmatch(plain_name(cell)))


def cell_text(value: Any) -> str:
    """A typed value as a CSV file would hold it."""
    if isinstance(value, bytes):
        value = value.decode(errors="ignore")  # TFDS gives its text, which is UTF-8, as bytes
    if isinstance(value, str):
        # A tweet cut off in the middle of an emoji leaves half a surrogate pair, which nothing can write.
        return value.strip() if value.isascii() else value.encode(errors="ignore").decode().strip()
    if isinstance(value, list):
        return "\n".join(cell_text(item) for item in value if not isinstance(item, dict))
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def table_with_header(name: str, header: Row, rows: Iterable[Row]) -> Table:
    """For formats that name their columns."""
    return Table(name, header, *_peek(rows))


def table_from_grid(name: str, rows: Iterable[Row], column: str | int | None) -> Table:
    """For rows as people save them: perhaps a title, perhaps a header, and empty rows anywhere."""
    rows = iter(rows)
    top = list(islice(rows, MAX_TITLE_ROWS + 1))
    head, rows = _peek(chain(top, rows))
    width = max(map(len, head), default=0)
    head = [_fit(row, width) for row in head]
    # Among wider rows, an empty one is only spacing.
    rows = (row if len(row) == width else _fit(row, width) for row in rows if width == 1 or any(row))
    start = _find_header(head, column)
    header, above = (None, _count_titles(head, top)) if start is None else (head[start], start + 1)
    for _ in range(above):
        next(filter(any, rows))
    head = [row for row in head[above:] if row != header]  # files joined end to end repeat it
    return Table(name, header, head, (row for row in rows if row != header))


def label_values(cells: Iterable[str]) -> set[str]:
    """A column's values if a few of them make up nearly all of it, and otherwise none."""
    counts = Counter(filter(None, cells))
    repeated = sum(count for _, count in counts.most_common(20) if count > 1)
    return set(counts) if repeated >= 0.8 * counts.total() else set()


def _peek(rows: Iterable[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The first rows that are not empty, and all the rows."""
    ahead, rows = tee(rows)
    return take_head(filter(any, islice(ahead, MAX_LEADING_ROWS)), count=HEAD_ROWS, size=_row_size), rows


def _row_size(row: Row) -> int:
    return len(row) + sum(map(len, row))


def _fit(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))


def _count_words(cell: str) -> int:
    return sum(1 for word in cell[:2000].split() if _WORD.fullmatch(word[:40]))


def _is_minor(cells: tuple[str, ...], words: int, best_words: int) -> bool:
    """Whether a column is no rival: it has a third of the words, or only names and dates beside sentences."""
    return 3 * words <= best_words or (words <= 2 * len(set(cells)) and 1.5 * words <= best_words)


def _find_header(head: list[Row], column: str | int | None) -> int | None:
    filled = [sum(map(bool, row)) for row in head]
    usual = sorted(filled)[len(filled) // 2] if head else 0
    for index, row in enumerate(head[: MAX_TITLE_ROWS + 1]):
        # A title has fewer cells than the table. A header may lack the first, as pandas writes it.
        is_full = filled[index] + (not row[0]) >= usual
        if filled[index] >= min(2, usual) and _is_header(row, head[index + 1 :], column, is_full=is_full):
            return index
        if is_full and usual > 1 and not row[0].startswith("#") and filled[index] >= max(filled[index:][:3]):
            return None
    return None


def _count_titles(head: list[Row], top: list[Row]) -> int:
    """With no header to go by, titles are lone first cells at the top, in a table that has no others.

    They must be comments or, in `top` (the rows as saved), lie above an empty row. Otherwise they may be
    text with no label.
    """
    lone = [not any(row[1:]) for row in head]
    count = sum(lone)
    above_gaps = {sum(map(any, top[:index])) for index, row in enumerate(top) if not any(row)}
    set_apart = count in above_gaps or all(row[0].startswith("# ") for row in head[:count])
    return count if set_apart and count <= len(head) / 5 and all(lone[:count]) else 0


def _is_header(row: Row, below: list[Row], column: str | int | None, *, is_full: bool) -> bool:
    if isinstance(column, str) and not column.isdecimal() and plain_name(column) in map(plain_name, row):
        return True
    below = [other for other in below if other != row]
    columns = [[other[index] for other in below if other[index]] for index in range(len(row))]
    pairs = [(cell, cells) for cell, cells in zip(row, columns, strict=True) if cell]
    if any(_NUMBER.fullmatch(cell) or len(cell.split()) > 6 for cell, _ in pairs):
        return False
    if any(cell.casefold() in map(str.casefold, label_values(cells)) for cell, cells in pairs):
        return False
    if any(map(names_text, row)):
        return True
    # No known name, so it takes a word above numbers, or above labels that it is not one of.
    return is_full and len(pairs) > 1 and any(_is_typed(cells) for _, cells in pairs)


def _is_typed(cells: list[str]) -> bool:
    is_labels = len(cells) >= 10 and bool(label_values(cells))
    return is_labels or (bool(cells) and all(map(_NUMBER.fullmatch, cells)))
