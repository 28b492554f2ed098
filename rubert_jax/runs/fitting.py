"""Settings that follow the size of the corpus, where nobody gave them. docs/results.md has the trials."""

import math
from collections.abc import Mapping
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
    if "steps" not in train.model_fields_set:
        steps = max(LEAST_STEPS, math.ceil(min(train.steps, MOST_PASSES * steps_per_pass)))
        chosen["train"] = {
            "steps": max(steps, folder.steps_taken()),
            "checkpoint_every": train.checkpoint_every
            if steps == train.steps
            else min(train.checkpoint_every, math.ceil(steps / LEAST_CHECKPOINTS)),
        }
    if "dropout" not in config.model.model_fields_set:
        if folder.has_trained() and (before := folder.stages().trained_with):
            chosen["model"]["dropout"] = before["model.dropout"]
        elif chosen["train"].get("steps", train.steps) <= PASSES_WITHOUT_DROPOUT * steps_per_pass:
            chosen["model"]["dropout"] = 0.0
    return chosen


def with_choices(config: Config, chosen: Mapping[str, Mapping[str, Any]]) -> Config:
    sections = {name: getattr(config, name).model_copy(update=values) for name, values in chosen.items()}
    return config.model_copy(update=sections)
