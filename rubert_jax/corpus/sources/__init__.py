"""Read a source, wherever it lies and whatever its format, as raw documents or as tables."""

from rubert_jax.corpus.sources.layout import Layout
from rubert_jax.corpus.sources.reading import (
    SourceText,
    check_source,
    fingerprint_source,
    read_source,
    read_tables,
)
from rubert_jax.corpus.sources.table import Table

__all__ = [
    "Layout",
    "SourceText",
    "Table",
    "check_source",
    "fingerprint_source",
    "read_source",
    "read_tables",
]
