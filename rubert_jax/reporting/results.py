"""What a report says of each run, and of the English BERT beside them."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rubert_jax import storage
from rubert_jax.config.source import Source
from rubert_jax.data.dataset import open_split
from rubert_jax.errors import RubertError
from rubert_jax.evaluation.heldout import score_sources
from rubert_jax.evaluation.words import sentences_of
from rubert_jax.runs.card import public_name
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.stored import load_model


class Run(NamedTuple):
    name: str
    folder: RunFolder
    settings: dict[str, Any]  # by dotted key
    corpus: dict[str, Any]
    scores: dict[str, float]
    metrics: list[dict[str, float]]
    samples: dict[str, list[str]]

    @property
    def start(self) -> str:
        if self.settings["model.from_scratch"]:
            return "scratch"
        return f"{public_name(self.settings['model.source'])}, {self.settings['model.transfer']}"


class Baseline(NamedTuple):
    model: str
    text: str
    scores: dict[str, float]


def read_runs(paths: Sequence[str | os.PathLike[str]]) -> list[Run]:
    """Each is named after its folder, and as many folders above it as tell them all apart."""
    folders = [RunFolder(path) for path in paths]
    depth, distinct = 1, {folder.path for folder in folders}
    while len({path.parts[-depth:] for path in distinct}) < len(distinct):
        depth += 1
    return [_read_run("/".join(folder.path.parts[-depth:]), folder) for folder in folders]


def _read_run(name: str, folder: RunFolder) -> Run:
    if not folder.exists():
        raise RubertError(f"{folder.path} is not a run folder")
    stages = folder.stages()
    if not (stages.finished_at and stages.trained_with):
        raise RubertError(f"{folder.path} has not finished: `rubert run` takes it to its end")
    corpus, scores, samples = (folder.read_json(f"{part}.json") for part in ("corpus", "eval", "samples"))
    metrics = [json.loads(line) for line in (folder.path / "metrics.jsonl").read_text().splitlines()]
    return Run(name, folder, stages.trained_with, corpus, scores, metrics, samples)


def score_baseline(name: str, run: Run, english: Sequence[Source]) -> list[Baseline]:
    """The untouched model on `run`'s held-out text and, as in the paper, on English."""
    model, tokenizer = load_model(name), run.folder.tokenizer()
    with storage.on_disk(run.folder.dataset) as dataset, TemporaryDirectory() as scratch:
        documents = sentences_of(open_split(dataset, "heldout").records, tokenizer)
        file = Path(scratch) / "heldout.txt"
        file.write_text("\n\n".join("\n".join(sentences) for sentences in documents), encoding="utf-8")
        texts = {"held-out": [Source(path=str(file), name=run.name, documents="blank-lines")]}
        texts |= {"English": list(english)} if english else {}
        return [
            Baseline(public_name(name), text, score_sources(model, sources)._asdict())
            for text, sources in texts.items()
        ]
