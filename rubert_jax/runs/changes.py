"""Which settings a run may be resumed with."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from rubert_jax.config.schema import Config
from rubert_jax.config.training import ModelConfig
from rubert_jax.errors import RubertError
from rubert_jax.model.hub import find_weights, read_architecture
from rubert_jax.runs.folder import RunFolder

# These decide the next steps only, so they may change while there are steps left.
SCHEDULE = tuple(
    f"train.{name}" for name in ("learning_rate", "embedding_rate_factor", "warmup_share", "weight_decay")
)


def training_settings(config: Config) -> dict[str, Any]:
    """What the trained weights depend on, apart from the data set and the number of steps."""
    sections = {"model": config.model, "examples": config.examples, "train": config.train}
    settings = {f"{name}.{key}": value for name, section in sections.items() for key, value in section}
    kept = (*SCHEDULE, "train.batch_size", "train.bias_correction", "train.embedding_epsilon")
    return {key: value for key, value in settings.items() if key in kept or not key.startswith("train.")}


def source_digest(config: ModelConfig) -> str | None:
    """Of what a run takes from a model folder. None for a Hub name, or a folder that is gone."""
    if not (Path(config.source).expanduser() / "config.json").is_file():
        return None
    digest = xxhash.xxh3_128(read_architecture(config.source).model_dump_json(exclude_defaults=True).encode())
    for path in [] if config.from_scratch else sorted(find_weights(config.source)):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def changed(before: Mapping[str, Any] | None, now: Mapping[str, Any]) -> list[str]:
    """A setting that did not exist yet when the run was stored is not a change."""
    return [key for key, value in now.items() if (before or {}).get(key, value) != value]


def refuse_changes(folder: RunFolder, config: Config, inputs: Mapping[str, Any]) -> None:
    if not folder.has_trained():
        return
    stages, done = folder.stages(), folder.steps_taken()
    keys = changed(stages.prepared_from, inputs) + changed(stages.trained_with, training_settings(config))
    if stages.source_digest and (digest := source_digest(config.model)):  # by content, not by place
        keys = [key for key in keys if key != "model.source"]
        if digest != stages.source_digest and "model.from_scratch" not in keys:
            keys.append("model.source")
    if config.train.steps > done:
        keys = [key for key in keys if key not in SCHEDULE]
    advice = "choose another output, or delete that folder to start again"
    if keys:
        raise RubertError(
            f"{', '.join(keys)} changed since {folder.path} was trained: {advice}. "
            "Its config.yaml, given as CONFIG, has the earlier settings"
        )
    if config.train.steps < done:
        raise RubertError(
            f"train.steps={config.train.steps}, but {folder.path} is already at step {done}: {advice}"
        )
