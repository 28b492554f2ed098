"""Settings of the stages before training: the corpus and its vocabulary."""

from typing import Any, Literal

from pydantic import Field, field_validator

from rubert_jax.config.section import Section
from rubert_jax.config.source import Source


class CorpusConfig(Section):
    sources: tuple[Source, ...] = ()
    cleaning: Literal["standard", "paper"] = "standard"
    heldout_share: float = Field(0.02, gt=0, le=0.5)

    @field_validator("sources", mode="before")
    @classmethod
    def _from_one_source(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value


class VocabularyConfig(Section):
    size: int = Field(30522, ge=100)
    file: str | None = None
