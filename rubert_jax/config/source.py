"""Settings of one entry of `corpus.sources`."""

import io
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, NonNegativeInt, PositiveFloat, field_validator, model_validator

from rubert_jax.config.section import Section

Format = Literal["text", "csv", "tsv", "xlsx", "json", "jsonl", "parquet"]


def _with_algorithm(checksum: str) -> str:
    found = re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})|(?:git:)?([0-9a-f]{40})", checksum.lower())
    if not found:
        raise ValueError("write sha256: and 64 hex digits, or git: and a blob id of 40")
    return f"sha256:{found[1]}" if found[1] else f"git:{found[2]}"


Checksum = Annotated[str, AfterValidator(_with_algorithm)]


def without_secrets(path: str) -> str:
    """A URL without its user, password and query, where tokens travel. Any other path is unchanged."""
    scheme, separator, rest = path.partition("://")
    if not separator or scheme in ("hf", "gs"):
        return path
    rest = re.sub(r"^(?:[^/?#]*|[^/@]*:(?!\d+/)[^@]*)@", "", rest)  # people leave a password's / unescaped
    return f"{scheme}://{re.split('[?#]', rest)[0]}"


class _Located(Section):
    path: str
    checksum: Checksum | None = None  # of the file as stored: sha256:HEX, or git:HEX for a git blob id

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Part(_Located):
    """One piece of a file that was cut at byte counts. Its path is relative to the source's."""


class Source(_Located):
    """`path` is a file, folder, glob, URL, gs:// or hf:// path, `tfds:NAME` or `sample:`."""

    name: str | None = None  # what reports call it
    parts: tuple[Part, ...] = ()  # files under `path`, joined in this order before anything is decoded
    members: str | None = None  # a glob that chooses among an archive's files
    format: Format | None = None  # for files whose names do not tell
    encoding: str = "utf-8"
    sheet: str | None = None  # of a workbook
    column: str | NonNegativeInt | None = None  # a table's text column: its name, or its number from 0
    split: str = "train"  # of a TFDS data set
    documents: Literal["auto", "blank-lines", "lines", "running", "files"] = "auto"  # what marks a document
    weight: PositiveFloat = 1.0  # how often its text is trained on, relative to the other sources'

    @property
    def shown_path(self) -> str:
        return without_secrets(self.path)

    @property
    def label(self) -> str:
        return self.name or self.shown_path

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(
                f"{encoding!r} is not an encoding; try utf-8, utf-16, cp1256 or cp1252"
            ) from None
        return encoding

    @model_validator(mode="after")
    def _has_checksums_in_one_place(self) -> "Source":
        if self.parts and self.checksum:
            raise ValueError("with `parts`, give each part its own `checksum`")
        return self
