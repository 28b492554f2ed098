"""The files that settings name reach the workers, and nothing else does."""

import tarfile

import pytest

from launch.inputs import relocate
from launch.job import Job
from rubert_jax.config.loading import load_config
from rubert_jax.errors import RubertError


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name)

    return write


def test_the_bundle_holds_a_whole_config_and_every_file_that_it_names(write, tmp_path):
    write("a:1.txt", "far/b.csv", "books/1.txt", "books/old/2.txt", "logs/x/3.txt", "logs/x/4.bin")
    write("vocab.txt", "words.tsv", "bert/config.json", "notes.txt")
    remote = ["hf://datasets/a/b/*.parquet", "gs://b/c.txt", "https://example.org/d", "tfds:e", "sample:"]
    local = ["a:1.txt", {"path": f"file://{tmp_path}/far/b.csv", "column": "0"}, "books", "logs/**/*.txt"]
    settings = {"corpus.lexicons": "words.tsv", "vocabulary.file": "vocab.txt", "model.source": "bert"}
    config, files = relocate(load_config("pod", {"corpus.sources": local + remote, **settings}), upload=True)
    Job("urdu", config, files, "tpu", "", {}).pack(tmp_path / "bundle.tar.gz")

    with tarfile.open(tmp_path / "bundle.tar.gz") as archive:
        contents = {name: archive.extractfile(name).read() for name in archive.getnames()}
    (tmp_path / "sent.yaml").write_bytes(contents["config.yaml"])
    assert load_config(tmp_path / "sent.yaml") == config and config.train == load_config("pod").train
    assert "steps" not in load_config(tmp_path / "sent.yaml").train.model_fields_set  # the corpus decides
    one, table, books, logs, *others = (source.path for source in config.corpus.sources)
    assert others == remote
    assert {name: text.decode() for name, text in contents.items() if name.startswith("inputs/")} == {
        one: "a:1.txt",
        table: "far/b.csv",
        f"{books}/1.txt": "books/1.txt",
        f"{books}/old/2.txt": "books/old/2.txt",
        logs.replace("**/*", "x/3"): "logs/x/3.txt",
        config.corpus.lexicons[0]: "words.tsv",
        config.vocabulary.file: "vocab.txt",
        f"{config.model.source}/config.json": "bert/config.json",
    }
    code = {name.split("/")[1] for name in contents if name.startswith("code/")}
    assert code - {"LICENSE"} == {"pyproject.toml", "README.md", "rubert_jax"}


def test_a_folder_is_sent_through_its_links_and_without_hidden_files(write, tmp_path):
    write("data/a.txt", "data/.env", "data/.git/config", "disk/b.txt")
    (tmp_path / "data" / "more").symlink_to(tmp_path / "disk")
    (tmp_path / "data" / "loop").symlink_to(tmp_path / "data")
    config, files = relocate(load_config("pod", {"corpus.sources": "data"}), upload=True)
    assert list(files) == [f"{config.corpus.sources[0].path}/{name}" for name in ("a.txt", "more/b.txt")]


def test_without_upload_paths_are_the_workers_own_and_must_be_full():
    config = load_config("pod", {"corpus.sources": "/mnt/text"})
    assert relocate(config, upload=False) == (config, {})
    with pytest.raises(RubertError, match="must be a full path"):
        relocate(load_config("pod", {"corpus.sources": "text"}), upload=False)
