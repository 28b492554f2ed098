"""The stages of a fine-tuning, in order."""

import contextlib
import functools
import itertools
import json
import logging
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash
from jax.sharding import Mesh

from rubert_jax import storage
from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.config.schema import Config
from rubert_jax.config.training import ExampleConfig, Precision, TrainConfig
from rubert_jax.downstream import recipe as recipes
from rubert_jax.downstream.classifier import Classifier
from rubert_jax.downstream.folder import ClassifierFolder
from rubert_jax.downstream.recipe import Recipe
from rubert_jax.downstream.scores import Report, all_labels, confusion, macro_f1, macro_f1_interval
from rubert_jax.downstream.tables import Example
from rubert_jax.downstream.task import Task
from rubert_jax.downstream.texts import Epochs, encode
from rubert_jax.errors import RubertError
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import Model, Weights, with_classifier
from rubert_jax.progress import log
from rubert_jax.runs.changes import changed
from rubert_jax.runs.lock import claim
from rubert_jax.runs.pretraining import make_trainer
from rubert_jax.runs.stored import load_model
from rubert_jax.training import hosts, tuning
from rubert_jax.training.checkpoints import Checkpoints
from rubert_jax.training.hardware import flops_per_row
from rubert_jax.training.loop import Validation, train
from rubert_jax.training.mesh import make_mesh
from rubert_jax.training.shelf import Notes, Shelf

_CARD = """\
---
language: ["ur"]
library_name: transformers
pipeline_tag: text-classification
tags: ["roman-urdu", "bert", "rubert-jax"]
---

# A Roman Urdu text classifier

BERT, fine-tuned with rubert-jax on {texts:,} texts to choose one of {labels} labels, which config.json names.
On {report.rows:,} test rows, its accuracy is {report.accuracy:.3f} and its macro-F1 {report.macro_f1:.3f}.
{report.rows_seen_in_training:,} of those were also training rows. eval.json has the details.

```python
from transformers import pipeline

classify = pipeline("text-classification", model="path/to/this/folder", truncation=True)
classify("yeh phone bohat acha hai")
```

The tokenizer does not transliterate Urdu script; `rubert transliterate` does. The model repeats the biases of
its training labels. The licences of the source model and of the training table apply.
"""


def finetune(config: FinetuneConfig, task: Task) -> Report:
    tuning.tune_process()
    hosts.join_cluster()
    if not hosts.is_leader():
        log.setLevel(logging.ERROR)
    mesh, folder = make_mesh(), ClassifierFolder(config.output)
    model = hosts.together(lambda: load_model(config.model, heads="none"))
    model = with_classifier(model, task.labels, config.seed)
    epochs, recipe = plan(config, task, model)
    inputs = _describe_inputs(task, model, recipe)

    with contextlib.ExitStack() as stack:
        hosts.on_leader(lambda: stack.enter_context(claim(folder.path)))
        hosts.require_shared(folder.path)
        if scores := hosts.on_leader(lambda: folder.begin(inputs, task.text_name)):
            log.info("%s is finished already", folder.path)
            return Report(**scores)
        log.info(
            "%s labels; %s texts to train on, %s to choose the checkpoint and %s to test; "
            "%.3g epochs in %s steps of about %.0f texts, at a rate of %.2g",
            *(f"{len(each):,}" for each in (task.labels, task.train, task.validation, task.test)),
            recipe.steps * recipe.rows / epochs.rows,
            f"{recipe.steps:,}",
            recipe.rows * len(task.train) / epochs.rows,
            recipe.learning_rate,
        )
        model, step = _train(
            model, task, epochs, as_run(recipe, config.precision, mesh.size), recipe.rows, folder, mesh
        )
        report = _test(model, task, mesh, step, folder)
        hosts.on_leader(lambda: _export(model, task, report, folder))
    return report


def plan(config: FinetuneConfig, task: Task, model: Model) -> tuple[Epochs, Recipe]:
    arch, _, tokenizer = model
    sequences = encode(tokenizer, [example.text for example in task.train])
    numbers = {label: number for number, label in enumerate(task.labels)}
    labels = np.array([numbers[example.label] for example in task.train])
    length = recipes.row_length(sequences, arch)
    epochs = Epochs(sequences, labels, tokenizer.alphabet, length, config.seed)
    return epochs, recipes.choose_recipe(config, arch, texts=len(labels), rows=epochs.rows, length=length)


def as_run(recipe: Recipe, precision: Precision, devices: int) -> Config:
    """The recipe in the terms of pretraining, whose step and loop it runs on."""
    training = TrainConfig(
        steps=recipe.steps,
        batch_size=devices * math.ceil(recipe.rows / devices),
        learning_rate=recipe.learning_rate,
        precision=precision,
        checkpoint_every=math.ceil(recipe.steps / recipes.VALIDATIONS),
    )
    examples = ExampleConfig().model_copy(update={"length": recipe.length})
    return Config(output="unused", seed=recipe.seed, examples=examples, train=training)


def _train(
    model: Model, task: Task, epochs: Epochs, run: Config, rows: int, folder: ClassifierFolder, mesh: Mesh
) -> tuple[Model, int]:
    """The model of the best checkpoint, and its step."""
    trainer = make_trainer(run, model.architecture, mesh)
    classifier = Classifier(model, mesh, trainer.numerics)
    sequences = encode(model.tokenizer, [example.text for example in task.validation])
    truth = [example.label for example in task.validation]

    def validate(weights: Weights) -> dict[str, float]:
        guesses = classifier.probabilities(sequences, weights).argmax(1)
        return {"validation_macro_f1": macro_f1(confusion(truth, guesses, task.labels))}

    with Checkpoints(folder.checkpoints, keep=2) as checkpoints:
        if checkpoints.steps:
            state, notes = checkpoints.resume(trainer.abstract_state)
            log.info("resuming from step %s", f"{checkpoints.steps[-1]:,}")
        else:
            state, notes = trainer.start(model.weights), Notes()
        flops = rows * flops_per_row(model.architecture.with_vocabulary(len(task.labels)), run.examples)
        train(
            trainer,
            state,
            notes,
            functools.partial(epochs.at, size=rows),
            checkpoints,
            Validation(validate, "validation_macro_f1", higher_is_better=True),
            folder=folder.path,
            flops_per_step=flops,
        )
        weights, step = checkpoints.chosen_weights(trainer.abstract_state.weights, best=True)
    return model._replace(weights=hosts.to_host(weights)), step


def _test(model: Model, task: Task, mesh: Mesh, step: int, folder: ClassifierFolder) -> Report:
    """In float32, so that the scores are those of the exported model in PyTorch."""
    classifier = Classifier(model, mesh, tuning.choose_numerics("float32"))
    guesses = classifier.probabilities(encode(model.tokenizer, [each.text for each in task.test])).argmax(1)
    truth, unseen = [example.label for example in task.test], np.flatnonzero(np.logical_not(task.seen))
    matrix = confusion(truth, guesses, task.labels)
    unseen_matrix = confusion([truth[row] for row in unseen], guesses[unseen], task.labels)
    return Report(
        accuracy=float(matrix.trace() / len(truth)),
        macro_f1=macro_f1(matrix),
        macro_f1_interval=macro_f1_interval(matrix),
        labels=all_labels(truth, task.labels),
        confusion_matrix=matrix.tolist(),
        rows=len(truth),
        rows_seen_in_training=len(truth) - len(unseen),
        macro_f1_unseen=macro_f1(unseen_matrix) if len(unseen) else None,
        validation_macro_f1=hosts.on_leader(lambda: abs(Shelf(folder.checkpoints).notes(step).cost or 0.0)),
        step=step,
    )


def _export(model: Model, task: Task, report: Report, folder: ClassifierFolder) -> None:
    with storage.staged(folder.path) as scratch:
        export_model(
            model, scratch, card=_CARD.format(texts=len(task.train), labels=len(task.labels), report=report)
        )
    folder.finish(report._asdict())


def _describe_inputs(task: Task, model: Model, recipe: Recipe) -> dict[str, Any]:
    """By content, so that files may move, and so that the folder names no path of this machine."""
    encoder = (
        np.ascontiguousarray(x).data
        for name, x in sorted(model.weights.items())
        if name.startswith("encoder.")
    )
    own = {
        "model": _digest(itertools.chain([json.dumps(model.tokenizer.tokens).encode()], encoder)),
        "train": _digest_examples(task.train),
        "validation": _digest_examples(task.validation),
        "test": _digest_examples(task.test),
        **recipe._asdict(),
    }
    first, *others = hosts.on_every_host(lambda: own)
    if keys := sorted({key for other in others for key in changed(first, other)}):
        raise RubertError(f"the hosts differ in {', '.join(keys)}: give each the same command and files")
    return own


def _digest_examples(examples: list[Example]) -> str:
    return _digest(json.dumps([example.text, example.label]).encode() for example in examples)


def _digest(parts: Iterable[Any]) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
