"""Settings of a fine-tuning."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rubert_jax.config.section import Section
from rubert_jax.config.source import Source
from rubert_jax.config.training import Precision

Column = str | NonNegativeInt | None  # its name, or its number from 0; by default it is found


class FinetuneConfig(Section):
    """A training setting that is None is chosen from the sizes of the model and the table."""

    model: str = Field(min_length=1)
    train: Source
    test: Source | None = None  # by default, a part of `train`
    validation: Source | None = None  # likewise
    output: str = Field(min_length=1)
    text_column: Column = None
    label_column: Column = None
    epochs: PositiveFloat | None = None
    batch_size: PositiveInt | None = None  # texts in a step, on average, over all devices
    learning_rate: PositiveFloat | None = None
    seed: int = Field(default=0, ge=0, lt=2**31)
    precision: Precision = "auto"
