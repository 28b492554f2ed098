"""The commands that train and use a classifier."""

import json
import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import rubert_jax

if TYPE_CHECKING:
    from rubert_jax.config.source import Source
    from rubert_jax.downstream.scores import Report

MOST_LABELS_SHOWN = 12
_PRECISIONS = click.Choice(["auto", "bfloat16", "float32"])
_FORMATS = click.Choice(["text", "csv", "tsv", "xlsx", "json", "jsonl", "parquet"])

commands = click.Group()


def _reading_options(command: Callable) -> Callable:
    for option in (
        click.option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
        click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1256; by default utf-8."),
        click.option("--format", "kind", type=_FORMATS, help="For a file whose name does not tell."),
        click.option(
            "--text-column", metavar="COLUMN", help="A name, or a number from 0; by default it is found."
        ),
    ):
        command = option(command)
    return command


def _source(path: str, **options: Any) -> "Source":
    from pydantic import ValidationError

    from rubert_jax.config.source import Source

    try:
        return Source(path=path, **options)
    except ValidationError as error:
        raise click.UsageError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


@commands.command()
@click.argument("model")
@click.option("--train", required=True, metavar="FILE", help="A table of texts and their labels.")
@click.option("--test", metavar="FILE", help="The table to report on; by default a part of --train.")
@click.option("--output", required=True, metavar="FOLDER", help="Where the PyTorch model goes.")
@click.option("--validation", metavar="FILE", help="Chooses the checkpoint; by default a part of --train.")
@click.option("--label-column", metavar="COLUMN", help="A name, or a number from 0; by default it is found.")
@_reading_options
@click.option("--epochs", type=float, help="By default 4, and more for a small table.")
@click.option("--batch-size", type=int, help="Texts in a step; by default 16 to 64, by the table's size.")
@click.option(
    "--learning-rate", type=float, help="By default 3e-5 for BERT-base, and more for a small model."
)
@click.option("--seed", type=int, default=0, help="Of the split, the order of the texts and the new head.")
@click.option("--precision", type=_PRECISIONS, default="auto", help="Of the matrix products in training.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one line of JSON.")
def finetune(
    model: str, kind: str | None, encoding: str, sheet: str | None, as_json: bool, **settings: Any
) -> None:
    """Train a text classifier on a labelled table.

    The same command resumes it after an interruption. For example:

    \b
    rubert finetune runs/base --train train.csv --test test.csv --output sentiment
    """
    for name in ("train", "validation", "test"):
        if settings[name] is not None:
            settings[name] = _source(settings[name], format=kind, encoding=encoding, sheet=sheet)
    report = rubert_jax.finetune(model, **settings)
    if not logging.getLogger("rubert_jax").isEnabledFor(logging.INFO):  # not the leading host
        return
    if as_json:
        click.echo(json.dumps(report._asdict()))
    else:
        _print_report(report)
        click.echo(f"PyTorch model: {settings['output']}")


@commands.command()
@click.argument("folder")
@click.argument("file", default="-", required=False)
@_reading_options
@click.option(
    "--precision", type=_PRECISIONS, default="float32", help="bfloat16 is quicker, and may flip close calls."
)
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines, with every cell as it was read.")
def predict(
    folder: str,
    file: str,
    text_column: str | None,
    kind: str | None,
    encoding: str,
    sheet: str | None,
    **options: Any,
) -> None:
    """Label each line of a text, or each row of a table.

    Reads FILE or standard input, and writes CSV to standard output.
    """
    source = _source(file, column=text_column, format=kind, encoding=encoding, sheet=sheet)
    rubert_jax.predict_file(folder, source, sys.stdout.buffer, **options)


def _print_report(report: "Report") -> None:
    low, high = report.macro_f1_interval
    click.echo(f"chose step {report.step:,}, with a validation macro-F1 of {report.validation_macro_f1:.3f}")
    click.echo(
        f"test: accuracy {report.accuracy:.3f}, macro-F1 {report.macro_f1:.3f} "
        f"(95% interval {low:.3f} to {high:.3f}; {report.rows:,} rows)"
    )
    if report.macro_f1_unseen is None:
        click.echo("every test row is also a training row, so this says nothing about new text")
    elif seen := report.rows_seen_in_training:
        click.echo(f"without the {seen:,} that are also training rows: macro-F1 {report.macro_f1_unseen:.3f}")
    if len(report.labels) > MOST_LABELS_SHOWN:
        click.echo("the confusion matrix is in eval.json")
        return
    names = [label[:20] if label.isprintable() else repr(label)[:20] for label in report.labels]
    rows = [[name, *map(str, counts)] for name, counts in zip(names, report.confusion_matrix, strict=True)]
    rows.insert(0, ["true \\ predicted", *names])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.rjust, row, widths)))
