"""The paper's Table 1 and Table 2, and sample predictions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rubert_jax.reporting.results import Baseline, Run
from rubert_jax.runs.card import as_markdown_text, public_name

Z_95 = 1.96


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # the others hold numbers

    def as_markdown(self) -> str:
        rule = ["---" if column < self.text_columns else "---:" for column in range(len(self.header))]
        header, *rows = ([as_markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
        return "\n".join([f"## {self.title}", "", as_markdown_text(self.note), "", *lines, ""])


def corpus_tables(runs: Sequence[Run]) -> list[Table]:
    """One for each corpus that differs from the others."""
    users: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for run in runs:
        parts = [*run.corpus["sources"], {"name": "Total", **run.corpus["total"]}]
        rows = tuple((public_name(p["name"]), f"{p['sentences']:,}", f"{p['words']:,}") for p in parts)
        users.setdefault(rows, []).append(run.name)
    header = ["Corpus", "Sentences", "Words"]
    return [
        Table(
            "Table 1: the corpus", f"After cleaning, in {', '.join(names)}.", header, list(map(list, rows)), 1
        )
        for rows, names in users.items()
    ]


def score_table(runs: Sequence[Run], baselines: Sequence[Baseline]) -> Table:
    rows = [[run.name, run.start, "held-out", f"{run.scores['step']:,}", *_cells(run.scores)] for run in runs]
    rows += [[each.model, "untouched", each.text, "0", *_cells(each.scores)] for each in baselines]
    note = (
        "Accuracies with 95% Wilson intervals. Half of the NSP pairs are true, so guessing scores 0.5. "
        "MLM accuracy depends on the vocabulary; word accuracy and bits per character do not."
    )
    header = ["Model", "Start", "Text", "Step", "MLM", "NSP", "Word accuracy", "Bits per character"]
    return Table("Table 2: the models", note, header, rows, 3)


def sample_table(runs: Sequence[Run]) -> Table:
    rows = [
        [text, run.name, ", ".join(run.samples[text])]
        for text in dict.fromkeys(text for run in runs for text in run.samples)
        for run in runs
        if text in run.samples
    ]
    return Table("Sample predictions", "Best guess first.", ["Text", "Model", "Guesses"], rows, 3)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    spread = Z_95 * math.sqrt(share * (1 - share) * count + Z_95**2 / 4)
    middle = share * count + Z_95**2 / 2
    return max(0.0, (middle - spread) / (count + Z_95**2)), (middle + spread) / (count + Z_95**2)


def _cells(scores: dict[str, float]) -> list[str]:
    def accuracy(name: str, count: str) -> str:
        low, high = wilson_interval(scores[f"{name}_accuracy"], scores[count])
        return f"{scores[f'{name}_accuracy']:.3f} ({low:.3f}–{high:.3f})"

    tasks = (("masked_lm", "masked_tokens"), ("next_sentence", "pairs"), ("word", "hidden_words"))
    return [*(accuracy(*task) for task in tasks), f"{scores['bits_per_character']:.3f}"]
