"""Settings of the model, its examples and its training."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from rubert_jax.config.section import Section

ENGLISH_BERT = "google-bert/bert-base-uncased"

Precision = Literal["auto", "bfloat16", "float32"]


class ModelConfig(Section):
    source: str = Field(default=ENGLISH_BERT, min_length=1)  # a Hub name or a folder
    from_scratch: bool = False  # take only the source's sizes
    transfer: Literal["reindex", "context", "extend", "keep-index"] = "reindex"
    dropout: float = Field(default=0.1, ge=0, le=0.9)  # if not given, none in a short run: runs/fitting.py

    @property
    def extends_vocabulary(self) -> bool:
        return self.transfer == "extend" and not self.from_scratch


class ExampleConfig(Section):
    length: int = Field(default=128, ge=16)  # tokens in a row
    pairs: Literal["balanced", "paper"] = "balanced"
    pack: bool = True  # several pairs in a row
    mask_rate: float = Field(default=0.15, gt=0, le=0.5)


class TrainConfig(Section):
    steps: PositiveInt = 10_000  # if not given, fewer on a small corpus: runs/fitting.py
    batch_size: PositiveInt = 32  # rows, over all devices
    accumulation: PositiveInt | None = None  # passes a step; by default the fewest that fit in memory
    learning_rate: PositiveFloat = 2e-4
    embedding_rate_factor: PositiveFloat = 1.0
    embedding_epsilon: PositiveFloat = 1e-6  # Adam's
    warmup_share: float = Field(default=0.1, ge=0, le=1)
    weight_decay: NonNegativeFloat = 0.01
    bias_correction: bool = True
    precision: Precision = "auto"
    shard_weights: bool = False  # split weights and optimizer state over the devices
    checkpoint_every: PositiveInt = 500
    keep_checkpoints: int = Field(default=3, ge=2)  # one more than the newest, in case that is damaged
    export: Literal["best", "last"] = "best"  # which checkpoint: "best" goes by held-out masked-word loss
    log_every: PositiveInt = 10
    profile_steps: tuple[PositiveInt, PositiveInt] | None = None  # first and last step of a profiler trace

    @field_validator("profile_steps")
    @classmethod
    def _in_order(cls, steps: tuple[int, int] | None) -> tuple[int, int] | None:
        if steps and steps[0] > steps[1]:
            raise ValueError("write [first, last]")
        return steps
