import json
import os
import struct
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import check_source, fingerprint_source
from rubert_jax.errors import RubertError

TEXTS = {
    "train": ["pehla صفحہ yahan hai\ndoosri line", "aik aur safha hai"],
    "test": ["imtihan ka safha hai"],
}
TRAIN = [["aik aur safha hai"], ["pehla صفحہ yahan hai", "doosri line"]]


class UrduPages(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    code_path = pkg_dir_path = Path(__file__).parent

    def _info(self):
        features = tfds.features.FeaturesDict({"title": tfds.features.Text(), "text": tfds.features.Text()})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, manager):
        return {split: self._generate_examples(texts) for split, texts in TEXTS.items()}

    def _generate_examples(self, texts):
        return ((number, {"title": "Unwan", "text": text}) for number, text in enumerate(texts))


@pytest.fixture(autouse=True)
def private_data_dir(private_caches, monkeypatch):
    monkeypatch.setattr(
        tfds.core.constants, "DATA_DIR", os.environ["TFDS_DATA_DIR"]
    )  # TFDS reads it at import


def test_a_tfds_name_is_prepared_and_read_by_split(read):
    with pytest.raises(RubertError, match="write tfds:urdu_pages"):
        check_source(Source(path="urdu_pages"))
    check_source(Source(path="tfds:urdu_pages"))
    assert sorted(read("tfds:urdu_pages")[1]) == sorted(read("urdu_pages:1.0.0")[1]) == TRAIN
    assert read("tfds:urdu_pages", split="test")[1] == [TEXTS["test"]]
    assert len({fingerprint_source(Source(path="urdu_pages", split=split)) for split in TEXTS}) == 2
    with pytest.raises(RubertError, match=r"set `split` to one of .*test"):
        check_source(Source(path="urdu_pages", split="dev"))


def test_tfrecord_files_are_read_without_tensorflow(read):
    read("tfds:urdu_pages")
    folder = Path(os.environ["TFDS_DATA_DIR"], "urdu_pages/1.0.0")
    features = tfds.builder_from_directory(folder).info.features
    records = [features.serialize_example({"title": "Unwan", "text": text}) for text in TEXTS["train"]]
    framed = b"".join(struct.pack("<Q4x", len(record)) + record + bytes(4) for record in records)
    (folder / "urdu_pages-train.tfrecord-00000-of-00001").write_bytes(framed)
    info = json.loads((folder / "dataset_info.json").read_text())
    (folder / "dataset_info.json").write_text(json.dumps(info | {"fileFormat": "tfrecord"}))
    assert sorted(read("tfds:urdu_pages")[1]) == TRAIN


@pytest.mark.parametrize(
    ("name", "message"), [("no_such_set", "no such data set"), ("owner:name", "tfds:NAME")]
)
def test_an_unknown_tfds_name_gets_one_clear_line(name, message):
    with pytest.raises(RubertError, match=message):
        check_source(Source(path=f"tfds:{name}"))
