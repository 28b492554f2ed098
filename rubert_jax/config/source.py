"""Settings of one entry of `corpus.sources`."""

from typing import Any, Literal

from pydantic import PositiveFloat, model_validator

from rubert_jax.config.section import Section


class Source(Section):
    path: str
    name: str | None = None
    column: str | int | None = None
    encoding: str = "utf-8"
    documents: Literal["auto", "blank-lines", "lines", "running"] = "auto"
    weight: PositiveFloat = 1.0

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value
