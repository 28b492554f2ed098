"""What the commands do, as functions. Each loads only the libraries that it needs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rubert_jax import storage
from rubert_jax.config.loading import load_config
from rubert_jax.config.schema import Config
from rubert_jax.config.source import Source
from rubert_jax.errors import RubertError

if TYPE_CHECKING:
    from rubert_jax.downstream.fill_mask import Guess
    from rubert_jax.evaluation.heldout import Scores
    from rubert_jax.pipeline import RunResult
    from rubert_jax.planning import Plan

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def run(config: Config | PathLike, overrides: Overrides = None) -> RunResult:
    """Every stage, skipping what is current and resuming what is not finished."""
    settings = _settings(config, overrides)
    from rubert_jax import pipeline

    return pipeline.run(settings)


def prepare(config: Config | PathLike, overrides: Overrides = None) -> str:
    """Corpus, vocabulary and data set only. Returns the run folder."""
    settings = _settings(config, overrides)
    from rubert_jax.runs.folder import RunFolder
    from rubert_jax.runs.preparing import claimed, prepare_folder

    folder = RunFolder(settings.output)
    with claimed(folder):
        prepare_folder(settings, folder, for_training=False)
    return str(folder.path)


def evaluate(model: PathLike, text: PathLike | Source | Sequence[PathLike | Source]) -> Scores:
    """Scores of a run folder, an exported folder or a Hub name, over all of `text`."""
    from rubert_jax.corpus.sources import check_source

    texts = [text] if isinstance(text, str | os.PathLike | Source) else text
    sources = [each if isinstance(each, Source) else Source(path=os.fspath(each)) for each in texts]
    for source in sources:
        check_source(source)
    from rubert_jax.data.preparation import tokenize_sources
    from rubert_jax.evaluation.heldout import score
    from rubert_jax.runs.stored import load_model
    from rubert_jax.training import tuning
    from rubert_jax.training.mesh import make_mesh

    tuning.tune_process()
    loaded = load_model(model)
    records, documents = tokenize_sources(sources, loaded.tokenizer)
    return score(loaded, records, make_mesh(), tuning.choose_numerics(), documents)


def export(run: PathLike, folder: PathLike, *, step: int | None = None) -> int:
    """Write a run's checkpoint, by default the newest, into a new or empty folder. Returns its step."""
    target = storage.locate(folder)
    if storage.holds_files(target):
        raise RubertError(f"{target} is not empty, and an export never overwrites: choose another folder")
    from rubert_jax.model.exporting import export_model
    from rubert_jax.runs.card import model_card
    from rubert_jax.runs.folder import RunFolder
    from rubert_jax.runs.stored import load_checkpoint

    source = RunFolder(run)
    model, step = load_checkpoint(source, step)
    with storage.staged(target) as scratch:
        export_model(model, scratch, card=model_card(source, step))
    return step


def fill_mask(model: PathLike, text: str, *, top: int = 5) -> list[list[Guess]]:
    """The `top` guesses for each [MASK] in `text`, best first."""
    from rubert_jax.downstream.fill_mask import guess_masks
    from rubert_jax.runs.stored import load_model
    from rubert_jax.training import tuning

    tuning.tune_process()
    return guess_masks(load_model(model), [text], top=top)[0]


def plan(config: Config | PathLike, overrides: Overrides = None, *, tpu: str) -> Plan:
    """Lower the training step for a slice such as "v5litepod-16", and estimate its memory and time."""
    settings = _settings(config, overrides)
    from rubert_jax import planning

    return planning.plan(settings, tpu)


def _settings(config: Config | PathLike, overrides: Overrides) -> Config:
    if not isinstance(config, Config):
        return load_config(config, overrides)
    if overrides:
        raise TypeError("overrides go with a config's name or file; pass them to load_config")
    return config
