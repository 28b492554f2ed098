import hashlib
import shutil

import fsspec
import pytest
from etils.epath import backend

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import check_source, fingerprint_source
from rubert_jax.errors import RubertError

FILES = {
    "b.txt": "do",
    "a [1].txt": "aik",
    "sub/c.csv": "text\nteen",
    "sub/d.rom": "chaar",
    "README.md": "About",
    ".git/config": "[core]",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(text)
    return tmp_path / "data"


def fingerprint(path, **options):
    return fingerprint_source(Source(path=str(path), **options))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data", "aik do teen"),
        ("./data/", "aik do teen"),
        ("data/*", "aik do teen"),
        ("data/**", "aik do teen"),
        ("*/*.txt", "aik do"),
        ("**/*.rom", "chaar"),
        ("data/sub/../b*", "do"),
        ("d*/sub/../b.txt", "do"),
        ("data/a [1].txt", "aik"),
        ("~/data/sub", "teen"),
    ],
)
def test_files_folders_and_globs_are_read_in_name_order(folder, lines, monkeypatch, path, expected):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(folder.parent))
    assert lines(path) == expected.split()


def test_files_that_are_passed_over_are_reported(folder, lines, caplog):
    with caplog.at_level("INFO", "rubert_jax"):
        lines(folder)
    assert caplog.text.count("not read as corpus text: README.md, sub/d.rom") == 1


def test_links_to_folders_are_followed_but_not_in_circles(folder, tmp_path, lines):
    (folder / "sub/loop").symlink_to(folder / "sub")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/sub").symlink_to(folder / "sub")
    assert lines(tmp_path / "links") == ["teen"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("data/missing.txt", "no such file"),
        ("data/*.xlsx", "no file matches"),
        ("wikipedia/20230601.ur", "write tfds:wikipedia/20230601.ur"),
        ("s3://key:secret@bucket/a.txt", "^s3://bucket/a.txt: cannot read s3://"),
        ("", "empty"),
    ],
)
def test_a_source_that_is_not_there_gets_one_clear_line(folder, monkeypatch, path, message):
    monkeypatch.chdir(folder.parent)
    with pytest.raises(RubertError, match=message):
        check_source(Source(path=path))


def test_the_fingerprint_follows_content_and_not_place_or_age(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    assert fingerprint(copy) == fingerprint(folder)
    (copy / "b.txt").write_text("so")
    assert fingerprint(copy) != fingerprint(folder)


def test_a_local_file_is_held_to_its_checksum(folder, lines):
    assert lines(folder / "b.txt", checksum=hashlib.sha256(b"do").hexdigest().upper()) == ["do"]
    with pytest.raises(RubertError, match="not the expected"):
        lines(folder / "b.txt", checksum="git:" + "0" * 40)


def test_the_sample_corpus_is_documents_of_several_sentences(read):
    layouts, documents = read("sample:")
    assert layouts == {"blank-lines"}
    assert sum(map(len, documents)) > 2 * len(documents) > 200


def test_a_bucket_reads_like_a_folder(folder, lines, monkeypatch):
    class Bucket(fsspec.get_filesystem_class("memory")):
        protocol = "gs"

        @classmethod
        def _strip_protocol(cls, path):
            return "/" + path.removeprefix("gs://").strip("/")

        def ls(self, path, detail=True, **options):
            entries = [entry | {"name": entry["name"].lstrip("/")} for entry in super().ls(path, True)]
            return entries if detail else [entry["name"] for entry in entries]

    bucket = Bucket()
    monkeypatch.setattr(Bucket, "store", {})
    bucket.pipe({f"gs://corpus/data/{name}": text.encode() for name, text in FILES.items()})
    monkeypatch.setattr("etils.epath.gpath._GPath._backend", backend.fsspec_backend)
    monkeypatch.setattr(backend.fsspec_backend, "fs", lambda path: bucket)
    assert lines("gs://corpus/data") == ["aik", "do", "teen"]
    assert lines("gs://corpus/**/*.rom") == lines("gs://corpus/data/sub/d.rom") == ["chaar"]
    assert fingerprint("gs://corpus/data") == fingerprint(folder)
    with pytest.raises(RubertError, match="no such file"):
        check_source(Source(path="gs://corpus/missing.txt"))
