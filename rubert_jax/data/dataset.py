"""The data set on disk: TFDS in ArrayRecord files, written and read without TensorFlow."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from rubert_jax.data.records import Record, Share, Split
from rubert_jax.errors import RubertError

FORMAT_VERSION = 1
RECORDS_PER_SHARD = 100_000
_DTYPES = {"tokens": np.int32, "sentence_lengths": np.int32, "document_ids": np.int64}


def write_dataset(folder: Path, splits: Mapping[str, Iterable[tuple[float, Iterable[Record]]]]) -> None:
    """Each split is a series of sources: a weight, and the records."""
    import tensorflow_datasets as tfds  # takes a second

    folder.mkdir(parents=True)
    shares: dict[str, list[Share]] = {name: [] for name in splits}
    info = tfds.core.DatasetInfo(
        builder=tfds.core.DatasetIdentity(
            name="rubert_corpus",
            version=tfds.core.Version("1.0.0"),
            data_dir=str(folder),
            module_name=__name__,
        ),
        description="WordPiece ids of consecutive sentences, with each sentence's length and document.",
        features=tfds.features.FeaturesDict(
            {
                name: tfds.features.Tensor(shape=(None,), dtype=dtype, encoding=tfds.features.Encoding.BYTES)
                for name, dtype in _DTYPES.items()
            }
        ),
        metadata=tfds.core.MetadataDict(format_version=FORMAT_VERSION, shares=shares),
    )
    # `download_and_prepare` would shuffle, and past 1,000 MiB its shuffler needs TensorFlow.
    writer = tfds.core.SequentialWriter(info, RECORDS_PER_SHARD, file_format="array_record")
    writer.initialize_splits(list(splits))
    for name, sources in splits.items():
        for weight, records in sources:
            # One call for them all, because each call rewrites the metadata.
            counter = count()
            writer.add_examples(
                {name: (record._asdict() for record, _ in zip(records, counter, strict=False))}
            )
            if written := next(counter):
                shares[name].append(Share(written, weight))
    writer.close_all()


def open_split(folder: Path, name: str) -> Split:
    import tensorflow_datasets as tfds

    if not (folder / "dataset_info.json").exists():
        raise RubertError(f"{folder} holds no data set; `rubert prepare` makes one")
    builder = tfds.builder_from_directory(folder)
    metadata = builder.info.metadata
    if metadata["format_version"] > FORMAT_VERSION:
        raise RubertError(
            f"{folder} is in data set format {metadata['format_version']}, and this version of rubert-jax "
            f"reads up to {FORMAT_VERSION}: upgrade it, or prepare the data again"
        )
    source = builder.as_data_source(name, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)
    return Split(_Records(source), [Share(*share) for share in metadata["shares"][name]])


class _Records(Sequence[Record]):
    """Parses the examples itself, which is several times quicker than TFDS's general decoder."""

    def __init__(self, source: Sequence[bytes]) -> None:
        from tensorflow_datasets.proto import tf_example_pb2

        self._parse = tf_example_pb2.Example.FromString
        self._source = source
        self._indices = range(len(source))

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in self._indices[index]]
        features = self._parse(self._source[self._indices[index]]).features.feature
        return Record(*[np.frombuffer(features[name].bytes_list.value[0], t) for name, t in _DTYPES.items()])
