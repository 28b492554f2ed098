"""Reading a labelled table: which column is the text, and which the label."""

import dataclasses
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rubert_jax.config.finetuning import Column
from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import Table, read_tables
from rubert_jax.corpus.sources.table import HEAD_ROWS, Row, plain_name
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

_LABEL_NAME = re.compile(
    r"(gold|true)?(label|class|category|sentiment|polarity|target|intent|emotion|topic|y)(e?s|name|label)?"
)
_MISSING = re.compile(r"nan|#n/a|#name\?|#(div/0|value|ref|num|null)!")  # from pandas and spreadsheets


class Example(NamedTuple):
    text: str
    label: str
    row: int  # among the table's rows, from 1; a header and empty rows do not count


class LabelledTable(NamedTuple):
    name: str
    examples: list[Example]
    text_name: str | None  # of the columns, if there is a header
    label_name: str | None


@functools.lru_cache(4096)
def label_key(label: str) -> str:
    """The same for "Positive" and "positive.", and for "1" and pandas' "1.0". Empty for a missing value."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
    if _MISSING.fullmatch(key):
        return ""
    return re.sub(r"^([-+]?\d+)([.,]0+)?(e\+?0+)?$", r"\1", key)


def read_labelled(
    source: Source, text_column: Column, label_column: Column, like: LabelledTable | None = None
) -> LabelledTable:
    """Columns that are not given are those of the training table `like`, or else are found."""
    text_column = text_column if source.column is None else source.column
    name = next((key for key in (text_column, label_column) if isinstance(key, str)), None)
    known = {label_key(example.label) for example in like.examples} if like else set()
    examples: list[Example] = []
    count = 0
    for table in read_tables(
        source.model_copy(update={"column": name})
    ):  # a name shows which row is the header
        rows = list(table.rows)
        if len(rows[0]) < 2:
            raise RubertError(f"{table.name} has one column: it needs one of texts and one of labels")
        # A file may be sorted by label or by length, so its first rows do not speak for it.
        table = dataclasses.replace(table, head=rows[:: 1 + len(rows) // HEAD_ROWS])
        text = find_text_column(table, text_column, like.text_name if like else None)
        label = _given(table, label_column, like.label_name if like else None)
        label = _find_label_column(table, rows, text, known) if label is None else label
        if label == text:
            raise RubertError(
                f"{table.name}: --text-column and --label-column must differ: {table.list_columns()}"
            )
        names = [table.header[column] if table.header else None for column in (text, label)]
        log.info(
            "%s: the text is column %r and the label column %r",
            table.name,
            names[0] or text,
            names[1] or label,
        )
        examples += [Example(row[text], row[label], n) for n, row in enumerate(rows, count + 1)]
        count += len(rows)
    whole = [example for example in examples if example.text and label_key(example.label)]
    if not whole:
        raise RubertError(f"{source.label} has no row with both a text and a label")
    if lacking := [example for example in examples if not (example.text and label_key(example.label))]:
        log.warning("%s: left out for lack of a text or a label: %s", source.label, name_rows(lacking))
    return LabelledTable(source.label, whole, *names)


def find_text_column(table: Table, given: Column, name_in_training: str | None) -> int:
    column = _given(table, given, name_in_training)
    return table.text_column("--text-column") if column is None else column


def name_rows(examples: Sequence[Example]) -> str:
    numbers = ", ".join(str(example.row) for example in examples[:5])
    if len(examples) > 5:
        return f"{len(examples):,} rows ({numbers}, ...)"
    return f"row{'s' * (len(examples) > 1)} {numbers}"


def _given(table: Table, given: Column, name_in_training: str | None) -> int | None:
    if given is not None:
        return table.column(given)
    if name_in_training and table.header and table.header.count(name_in_training) == 1:
        return table.header.index(name_in_training)
    return None


def _find_label_column(table: Table, rows: list[Row], text: int, known: Collection[str]) -> int:
    """The one that holds the training labels, or is named as labels, or alone has values that repeat."""
    others = [column for column in range(len(rows[0])) if column != text]
    counts = {column: Counter(label_key(row[column]) for row in rows if row[column]) for column in others}
    filled = [column for column in others if 2 * counts[column].total() > len(rows)]
    names = [plain_name(name.rpartition(".")[2]) for name in table.header or []]
    named = [column for column in others if names and _LABEL_NAME.fullmatch(names[column])]
    for candidates in (
        [c for c in others if 2 * sum(counts[c][label] for label in known) > len(rows)],
        [c for c in named if names[c] == "label"] or named,
        [c for c in filled if not named and 1 < len(counts[c]) <= counts[c].total() / 2],
        [c for c in others if counts[c]],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise RubertError(
        f"{table.name}: set --label-column to the one that holds the labels: {table.list_columns()}"
    )
