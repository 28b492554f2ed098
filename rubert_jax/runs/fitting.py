"""Settings that follow the size of the corpus, where nobody gave them. docs/results.md has the trials."""

import math
from typing import Any

from rubert_jax.config.schema import Config
from rubert_jax.runs.folder import RunFolder

MOST_PASSES = 25  # over the corpus, counting full rows
LEAST_STEPS = 100
LEAST_CHECKPOINTS = 4  # of a shortened run, so that there is a best one to choose
PASSES_WITHOUT_DROPOUT = 5  # until text repeats there is nothing to overfit, and dropout only slows learning

Choices = dict[str, dict[str, Any]]  # by section, then by key


def choose(config: Config, folder: RunFolder) -> Choices:
    """A folder that has trained keeps its dropout, and the steps that it has taken."""
    corpus, train = folder.read_json("corpus.json"), config.train
    tokens = corpus["tokens"]["train"] if corpus else math.inf
    steps_per_pass = tokens / (train.batch_size * config.examples.length)
    chosen: Choices = {"model": {}, "train": {}}
    steps = train.steps
    if "steps" not in train.model_fields_set:
        enough = max(LEAST_STEPS, math.ceil(min(train.steps, MOST_PASSES * steps_per_pass)))
        steps = chosen["train"]["steps"] = max(enough, folder.steps_taken())
        if enough < train.steps:
            interval = math.ceil(enough / LEAST_CHECKPOINTS)
            chosen["train"]["checkpoint_every"] = min(train.checkpoint_every, interval)
    if "dropout" not in config.model.model_fields_set:
        if folder.has_trained() and (before := folder.stages().trained_with):
            chosen["model"]["dropout"] = before["model.dropout"]
        elif steps <= PASSES_WITHOUT_DROPOUT * steps_per_pass:
            chosen["model"]["dropout"] = 0.0
    return chosen


def with_choices(config: Config, chosen: Choices) -> Config:
    sections = {name: getattr(config, name).model_copy(update=values) for name, values in chosen.items()}
    return config.model_copy(update=sections)
