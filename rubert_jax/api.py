"""What the commands do, as functions. Each loads only the libraries that it needs."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

from pydantic import ValidationError

from rubert_jax import storage
from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.config.loading import load_config
from rubert_jax.config.schema import Config
from rubert_jax.config.source import Source
from rubert_jax.config.training import ENGLISH_BERT, Precision
from rubert_jax.errors import RubertError

if TYPE_CHECKING:
    from rubert_jax.downstream.classifier import Prediction
    from rubert_jax.downstream.fill_mask import Guess
    from rubert_jax.downstream.scores import Report as ClassifierReport
    from rubert_jax.evaluation.heldout import Scores
    from rubert_jax.pipeline import RunResult
    from rubert_jax.planning import Plan
    from rubert_jax.reporting.writing import Report

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None
Texts = PathLike | Source | Sequence[PathLike | Source]

PAPER_RUNS = ("paper-monolingual", "paper-multilingual", "paper-bilingual")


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


def evaluate(model: PathLike, text: Texts) -> Scores:
    """Scores of a run folder, an exported folder or a Hub name, over all of `text`."""
    sources = _checked_sources(text)
    from rubert_jax.evaluation.heldout import score_sources
    from rubert_jax.runs.stored import load_model
    from rubert_jax.training import tuning

    tuning.tune_process()
    return score_sources(load_model(model), sources)


def report(
    runs: Sequence[PathLike],
    page: PathLike = "report.html",
    *,
    baseline: str = ENGLISH_BERT,
    english: Texts = (),
) -> Report:
    """The paper's tables as Markdown, and an HTML page. `baseline` is scored beside the runs, untouched."""
    sources = _checked_sources(english)
    from rubert_jax.reporting.writing import write_report
    from rubert_jax.training import tuning

    tuning.tune_process()
    return write_report([runs] if isinstance(runs, str | os.PathLike) else runs, page, baseline, sources)


def reproduce(overrides: Overrides = None, *, english: Texts = ()) -> Report:
    """The paper's three runs, each in a folder under `output`, and their report."""
    settings, sources = dict(overrides or {}), _checked_sources(english)
    root = storage.locate(settings.pop("output", "runs"))
    configs = [load_config(name, settings | {"output": root / name}) for name in PAPER_RUNS]
    for config in configs:
        run(config)
    folders, source = [config.output for config in configs], configs[-1].model.source
    return report(folders, root / "report.html", baseline=source, english=sources)


def export(run: PathLike, folder: PathLike, *, step: int | None = None) -> int:
    """Write a run's checkpoint, by default the best, into a new or empty folder. Returns its step."""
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


def finetune(
    model: PathLike,
    *,
    train: PathLike | Source,
    output: PathLike,
    test: PathLike | Source | None = None,
    validation: PathLike | Source | None = None,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    precision: Precision = "auto",
) -> ClassifierReport:
    """Train a text classifier, or resume it, and write it as a PyTorch folder. Returns its test scores."""
    from rubert_jax.downstream.folder import ClassifierFolder
    from rubert_jax.downstream.task import read_task

    try:
        config = FinetuneConfig(
            model=os.fspath(model),
            train=_source(train),
            test=None if test is None else _source(test),
            validation=None if validation is None else _source(validation),
            output=os.fspath(output),
            text_column=text_column,
            label_column=label_column,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            seed=seed,
            precision=precision,
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise RubertError(f"{problem['loc'][0]}: {problem['msg']} (got {problem['input']!r})") from None
    ClassifierFolder(config.output).refuse_foreign()
    task = read_task(config)
    from rubert_jax.downstream import finetuning

    return finetuning.finetune(config, task)


def predict(
    folder: PathLike, texts: Iterable[str], *, precision: Precision = "float32"
) -> Iterator[Prediction]:
    """A classifier's label for each raw text, in order. `texts` is read a few thousand at a time."""
    if isinstance(texts, str | os.PathLike):
        raise TypeError("give a list of texts, or give a file to predict_file")
    from rubert_jax.downstream.classifier import Classifier
    from rubert_jax.downstream.streams import in_chunks

    return itertools.chain.from_iterable(map(Classifier.load(folder, precision), in_chunks(texts, len)))


def predict_file(
    folder: PathLike,
    file: PathLike | Source,
    output: IO[bytes],
    *,
    as_json: bool = False,
    precision: Precision = "float32",
) -> int:
    """Write each line or row of `file` ("-" is standard input) with its label, as CSV. Returns the count."""
    from rubert_jax.corpus.sources import check_source
    from rubert_jax.downstream import streams
    from rubert_jax.downstream.folder import ClassifierFolder

    source = _source(file)
    if not streams.is_stream(source):
        check_source(source)
    from rubert_jax.downstream.classifier import Classifier

    classifier = Classifier.load(folder, precision)
    chunks = streams.read_chunks(source, ClassifierFolder(folder).text_name())
    return streams.write_labelled(chunks, classifier, output, as_json=as_json)


def plan(config: Config | PathLike, overrides: Overrides = None, *, tpu: str) -> Plan:
    """Lower the training step for a slice such as "v5litepod-16", and estimate its memory and time."""
    settings = _settings(config, overrides)
    from rubert_jax import planning

    return planning.plan(settings, tpu)


def transliterate(text: str, *, lexicons: Sequence[str] = (), seed: int | None = None) -> str:
    """Urdu script to Roman Urdu, line for line. With a `seed`, spellings vary as people's do."""
    from rubert_jax.corpus.transliteration import Transliterator

    return Transliterator.load(lexicons).transliterate(text, seed=seed)


def _source(file: PathLike | Source) -> Source:
    return file if isinstance(file, Source) else Source(path=os.fspath(file))


def _checked_sources(texts: Texts) -> list[Source]:
    from rubert_jax.corpus.sources import check_source

    sources = [
        _source(each) for each in ([texts] if isinstance(texts, str | os.PathLike | Source) else texts)
    ]
    for source in sources:
        check_source(source)
    return sources


def _settings(config: Config | PathLike, overrides: Overrides) -> Config:
    if not isinstance(config, Config):
        return load_config(config, overrides)
    if overrides:
        raise TypeError("overrides go with a config's name or file; pass them to load_config")
    return config
