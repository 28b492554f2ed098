"""A report as Markdown, and as one HTML page that needs no other file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from rubert_jax import storage
from rubert_jax.config.source import Source
from rubert_jax.data.dataset import open_split
from rubert_jax.errors import RubertError
from rubert_jax.model.hub import read_tokenizer
from rubert_jax.reporting import plots
from rubert_jax.reporting.neighbours import nearest_english
from rubert_jax.reporting.results import Run, read_runs, score_baseline
from rubert_jax.reporting.tables import corpus_tables, sample_table, score_table
from rubert_jax.runs.stored import load_model
from rubert_jax.transfer.contexts import sample_text

GENERATOR = '<meta name="generator" content="rubert report">'


class Report(NamedTuple):
    markdown: str
    page: str  # where the HTML is


class Picture(NamedTuple):
    title: str
    note: str
    svg: str


def write_report(
    paths: Sequence[str | os.PathLike[str]],
    page: str | os.PathLike[str],
    baseline: str,
    english: Sequence[Source],
) -> Report:
    target = storage.locate(page)
    if target.is_dir() or (target.exists() and GENERATOR.encode() not in target.read_bytes()):
        raise RubertError(f"{target} exists and is not an earlier report: choose another name")
    runs = read_runs(paths)
    tables = [*corpus_tables(runs), score_table(runs, score_baseline(baseline, runs[0], english))]
    tables.append(sample_table(runs))
    pictures = [
        Picture("Learning curves", "Held-out scores are taken at checkpoints.", plots.learning_curves(runs))
    ]
    pictures += _word_map(max(runs, key=lambda run: run.scores["word_accuracy"]), baseline)

    template = jinja2.Template(Path(__file__).with_name("page.html").read_text(), autoescape=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    storage.write_whole(target, template.render(tables=tables, pictures=pictures))
    return Report("\n".join(table.as_markdown() for table in tables), str(target))


def _word_map(run: Run, baseline: str) -> list[Picture]:
    model, english = load_model(run.folder.path), read_tokenizer(baseline)
    with storage.on_disk(run.folder.dataset) as dataset:
        counts = sample_text(open_split(dataset, "train")).counts(len(model.tokenizer.tokens))
    groups = nearest_english(model, set(english.tokens if english else ()), counts)
    note = (
        f"The embeddings of {run.name}, on two principal components. Each Roman Urdu word (bold) has the "
        "colour of its three nearest English words; the closest groups are shown. A word counts as English "
        "if English BERT's vocabulary has it."
    )
    title = "Figure 1: Roman Urdu words among their English neighbours"
    return [Picture(title, note, plots.word_map(groups))] if groups else []
