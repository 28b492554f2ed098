"""TFDS data sets by name, read without TensorFlow."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources.files import File, stored_file
from rubert_jax.corpus.sources.limits import check_length
from rubert_jax.corpus.sources.table import Table
from rubert_jax.corpus.sources.table_formats import table_of_records
from rubert_jax.errors import RubertError, first_line
from rubert_jax.progress import log

_PREFIX = re.compile(r"tfds:(//)?")


def is_tfds(source: Source) -> bool:
    """A name without `tfds:` counts only once prepared, so that a mistyped folder starts no download."""
    if _PREFIX.match(source.path):
        return True
    name = re.fullmatch(r"(\w+(/[\w.-]+)?)(:[\d.*]+)?", source.path)
    folder = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
    return bool(name and not os.path.exists(source.path) and (folder / name[1]).is_dir())


def check_tfds(source: Source) -> None:
    builder = _builder(source)
    if builder.is_prepared():
        _split(builder, source)


def tfds_files(source: Source) -> list[File]:
    return [stored_file(str(path), path) for path in _split(_prepared(source), source).filepaths]


def tfds_table(source: Source) -> Table:
    import tensorflow_datasets as tfds

    builder = _prepared(source)
    split = _split(builder, source)
    if builder.info.file_format == tfds.core.FileFormat.TFRECORD:
        records = (record for path in split.filepaths for record in _tfrecords(path))
        examples = map(builder.info.features.deserialize_example_np, records)
    else:
        examples = builder.as_data_source(split=source.split)
    return table_of_records(source.path, map(_plain, examples))


def _builder(source: Source) -> Any:
    import tensorflow_datasets as tfds

    name = _PREFIX.sub("", source.path, count=1)
    # TFDS looks other names up in an index on Google Cloud.
    if not re.fullmatch(r"\w+(/[\w.-]+)?(:[\d.*]+)?", name):
        raise RubertError(
            f"{source.path}: write a TFDS name as tfds:NAME, with /CONFIG and :VERSION if need be"
        )
    try:
        return tfds.core.read_only_builder.builder_from_files(name)
    except tfds.core.DatasetNotFoundError:
        if re.split("[/:]", name)[0] not in tfds.list_builders(with_community_datasets=False):
            raise RubertError(
                f"{source.path}: no such data set in TFDS's catalogue or in TFDS_DATA_DIR"
            ) from None
    try:
        return tfds.builder(name, file_format="array_record", try_gcs=False)
    except Exception as error:
        raise _failure(source, error) from error


def _prepared(source: Source) -> Any:
    import tensorflow_datasets as tfds

    builder = _builder(source)
    if not builder.is_prepared():
        log.info("Preparing %s in %s", source.path, builder.data_dir)
        try:
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        except Exception as error:
            raise _failure(source, error) from error
    return builder


def _failure(source: Source, error: Exception) -> RubertError:
    """A builder is any code at all: it may want a network, TensorFlow, Beam or a manual download."""
    return RubertError(
        f"TFDS cannot prepare {source.path} ({type(error).__name__}: {first_line(error)}); try `tfds build`"
    )


def _split(builder: Any, source: Source) -> Any:
    if source.split not in list(builder.info.splits):
        raise RubertError(f"{source.path}: set `split` to one of {', '.join(builder.info.splits)}")
    return builder.info.splits[source.split]


def _tfrecords(path: Any) -> Iterator[bytes]:
    """TFDS's default format, which it reads only through TensorFlow: length, check, record, check."""
    with path.open("rb") as file:
        while prefix := file.read(12):
            length = struct.unpack_from("<Q", prefix.ljust(12))[0]
            check_length(str(path), length)
            record = file.read(length + 4)
            if len(record) < length + 4:
                raise RubertError(f"{path} is cut off; prepare the data set again")
            yield record[:length]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
