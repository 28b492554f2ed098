"""The commands that make, score and inspect a pretrained model."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import click

import rubert_jax
from rubert_jax.errors import RubertError

commands = click.Group()


def _stay_on_cpu() -> None:
    """One host of a pod cannot open the TPU alone, and a live run may be holding it."""
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


def _overrides(
    _context: click.Context, _parameter: click.Parameter, arguments: tuple[str, ...]
) -> dict[str, Any]:
    from rubert_jax.config.loading import parse_overrides

    return parse_overrides(arguments)


_with_overrides = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...", callback=_overrides)
_with_english = click.option(
    "--english",
    multiple=True,
    metavar="FILE",
    help="English text to score the baseline on, as the paper did.",
)


@commands.command()
@click.argument("config")
@_with_overrides
def run(config: str, overrides: dict[str, Any]) -> None:
    """Prepare, train, evaluate and export.

    Skips what is current and resumes what is not finished. For example:

    \b
    rubert run base corpus.sources=comments.csv output=runs/mine train.steps=2000
    """
    result = rubert_jax.run(config, overrides)
    if logging.getLogger("rubert_jax").isEnabledFor(logging.INFO):  # the leading host
        _print_scores(result.scores)
        for text, guesses in result.samples.items():
            click.echo(f"{text}  ->  {', '.join(guesses)}")
        click.echo(f"PyTorch model: {result.export}")


@commands.command()
@click.argument("config")
@_with_overrides
def prepare(config: str, overrides: dict[str, Any]) -> None:
    """Build the corpus, vocabulary and data set only."""
    click.echo(f"prepared: {rubert_jax.prepare(config, overrides)}")


@commands.command()
@click.argument("model")
@click.argument("more_text", nargs=-1, metavar="")
@click.option("--text", required=True, multiple=True, metavar="FILE...", help="The text to score on.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def evaluate(model: str, text: tuple[str, ...], more_text: tuple[str, ...], as_json: bool) -> None:
    """Score a model on masked words and next sentences."""
    scores = rubert_jax.evaluate(model, text + more_text)._asdict()
    if as_json:
        click.echo(json.dumps(scores))
    else:
        _print_scores(scores)


@commands.command()
@click.argument("run")
@click.argument("folder")
@click.option("--step", type=int, help="Which checkpoint; by default the best.")
def export(run: str, folder: str, step: int | None) -> None:
    """Write a run's checkpoint as a PyTorch folder."""
    _stay_on_cpu()
    click.echo(f"PyTorch model of step {rubert_jax.export(run, folder, step=step)}: {folder}")


@commands.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--html", default="report.html", show_default=True, help="Where to write the page.")
@click.option("--baseline", metavar="MODEL", help="Scored beside the runs; by default English BERT.")
@_with_english
def report(runs: tuple[str, ...], html: str, baseline: str | None, english: tuple[str, ...]) -> None:
    """Compare runs: the paper's tables, and learning curves."""
    _stay_on_cpu()
    options = {"baseline": baseline} if baseline else {}
    _print_report(*rubert_jax.report(runs, html, english=english, **options))


@commands.command()
@_with_overrides
@_with_english
def reproduce(overrides: dict[str, Any], english: tuple[str, ...]) -> None:
    """Run the paper's three experiments, and report on them."""
    _print_report(*rubert_jax.reproduce(overrides, english=english))


@commands.command("fill-mask")
@click.argument("model")
@click.argument("text")
@click.option("--top", type=click.IntRange(min=1), default=5, help="How many guesses for each mask.")
def fill_mask(model: str, text: str, top: int) -> None:
    """Guess each [MASK] in TEXT."""
    _stay_on_cpu()
    masks = rubert_jax.fill_mask(model, text, top=top)
    click.echo("\n\n".join("\n".join(f"{odds:.3f}  {token}" for token, odds in guesses) for guesses in masks))


@commands.command()
@click.argument("config")
@_with_overrides
@click.option("--tpu", required=True, metavar="TYPE", help="A slice, such as v4-32, v5litepod-16 or v6e-8.")
def plan(config: str, overrides: dict[str, Any], tpu: str) -> None:
    """Check a config against a TPU slice, without one."""
    _stay_on_cpu()
    found = rubert_jax.plan(config, overrides, tpu=tpu)
    memory = f"{found.estimated_bytes / 1e9:.1f} GB of {found.chip_bytes / 1e9:.0f} GB"
    click.echo(f"the training step lowers for {tpu} ({found.chips} chips)")
    click.echo(f"rows per chip: {found.rows_per_chip}, {found.rows_per_chip // found.accumulation} at a time")
    click.echo(f"memory per chip (estimate): {memory}")
    duration = timedelta(seconds=round(found.estimated_seconds))
    click.echo(f"training time (estimate, at {found.assumed_share_of_peak:.0%} of peak): {duration}")
    if found.estimated_bytes > found.chip_bytes:
        raise RubertError("this is unlikely to fit: raise train.accumulation or set train.shard_weights=true")


@commands.command()
@click.argument("file", required=False)
@click.option(
    "--lexicon", "lexicons", multiple=True, metavar="TSV", help="Your own spellings; may be repeated."
)
@click.option("--seed", type=int, help="Vary the spellings as people do.")
def transliterate(file: str | None, lexicons: tuple[str, ...], seed: int | None) -> None:
    """Turn Urdu script into Roman Urdu, line for line.

    Reads FILE or standard input.
    """
    from rubert_jax.corpus.transliteration import transliterate_file

    transliterate_file(file, sys.stdout.buffer, lexicons=lexicons, seed=seed)


def _print_report(markdown: str, page: str) -> None:
    click.echo(markdown)
    click.echo(f"the same with pictures: {page}", err=True)


def _print_scores(scores: Mapping[str, float]) -> None:
    for label, task, count in (
        ("masked tokens:", "masked_lm", "masked_tokens"),
        ("next sentence:", "next_sentence", "pairs"),
    ):
        click.echo(
            f"{label} accuracy {scores[f'{task}_accuracy']:.3f}, loss {scores[f'{task}_loss']:.3f} "
            f"({scores[count]:,} {count.replace('_', ' ')})"
        )
    click.echo(
        f"whole words:   accuracy {scores['word_accuracy']:.3f}, {scores['bits_per_character']:.3f} bits a "
        f"character ({scores['hidden_words']:,} words)"
    )
