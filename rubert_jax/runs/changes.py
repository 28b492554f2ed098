"""Which settings a run may be resumed with."""

from collections.abc import Mapping
from typing import Any

from rubert_jax.config.schema import Config
from rubert_jax.errors import RubertError
from rubert_jax.runs.folder import RunFolder

# These decide the next steps only, so they may change while there are steps left.
SCHEDULE = tuple(
    f"train.{name}" for name in ("learning_rate", "embedding_rate_factor", "warmup_share", "weight_decay")
)


def training_settings(config: Config) -> dict[str, Any]:
    """What the trained weights depend on, apart from the data set and the number of steps."""
    sections = {"model": config.model, "examples": config.examples, "train": config.train}
    settings = {f"{name}.{key}": value for name, section in sections.items() for key, value in section}
    kept = (*SCHEDULE, "train.batch_size", "train.bias_correction")
    return {key: value for key, value in settings.items() if key in kept or not key.startswith("train.")}


def changed(before: Mapping[str, Any] | None, now: Mapping[str, Any]) -> list[str]:
    """A setting that did not exist yet when the run was stored is not a change."""
    return [key for key, value in now.items() if (before or {}).get(key, value) != value]


def refuse_changes(folder: RunFolder, config: Config, inputs: Mapping[str, Any]) -> None:
    if not folder.has_trained():
        return
    stages = folder.stages()
    done = max([*folder.saved_steps(), stages.exported_step or 0])
    keys = changed(stages.prepared_from, inputs) + changed(stages.trained_with, training_settings(config))
    if config.train.steps > done:
        keys = [key for key in keys if key not in SCHEDULE]
    advice = "choose another output, or delete that folder to start again"
    if keys:
        raise RubertError(f"{', '.join(keys)} changed since {folder.path} was trained: {advice}")
    if config.train.steps < done:
        raise RubertError(
            f"train.steps={config.train.steps}, but {folder.path} is already at step {done}: {advice}"
        )
