import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rubert_jax.errors import RubertError

TEXT = "pehli baat hai\nدوسری baat hai\n".encode()
LINES = TEXT.decode().splitlines()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def parquet(texts, **options):
    file = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), file, **options)
    return file.getvalue()


def workbook(texts):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for text in texts:
        book.active.append([text])
    book.save(file)
    return file.getvalue()


PACKED = {
    "a.txt.gz": gzip.compress(TEXT[:5]) + gzip.compress(TEXT[5:]),
    "a.txt.xz": lzma.compress(TEXT),
    "a.txt.bz2": bz2.compress(TEXT),
    "a.CSV.GZ": gzip.compress(b"text\n" + TEXT),
    "no-suffix": gzip.compress(TEXT),
    "a.zip": zipped(
        {"x/a.txt": TEXT, "__MACOSX/x/._a.txt": b"\0\5", "x/logo.png": b"\x89", "README": "Hello"}
    ),
    "a.tar.gz": tarred({"./x/a.txt": TEXT, "LICENSE.txt": b"MIT"}),
    "nested.zip": zipped({"inner.zip": zipped({"a.txt.gz": gzip.compress(TEXT)})}),
    "parquet.zip": zipped({"a.parquet": parquet(LINES)}),
    "xlsx.tgz": tarred({"a.xlsx": workbook(LINES)}),
}


@pytest.mark.parametrize("name", PACKED)
def test_packed_text_reads_like_plain_text(tmp_path, lines, name):
    (tmp_path / name).write_bytes(PACKED[name])
    assert lines(tmp_path / name) == LINES


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_file_that_is_cut_off_is_refused(tmp_path, lines, name):
    (tmp_path / name).write_bytes(PACKED[name][:-12])
    with pytest.raises(RubertError, match=f"cannot read .*{name}"):
        lines(tmp_path / name)


@pytest.mark.parametrize("content", [TEXT, PACKED["a.txt.xz"], PACKED["a.zip"]], ids=["text", "xz", "zip"])
def test_parts_are_joined_before_anything_is_decoded(tmp_path, lines, content):
    for cut in range(1, 30):
        (tmp_path / "b").write_bytes(content[:cut])
        (tmp_path / "a").write_bytes(content[cut:])
        assert lines(tmp_path, parts=["b", "a"]) == LINES


def test_members_chooses_within_an_archive(tmp_path, lines):
    (tmp_path / "a.tgz").write_bytes(tarred({"all/hi/a.rom": b"kuch aur", "all/ur/a.rom": TEXT}))
    assert lines(tmp_path / "a.tgz", members="ur/*.rom") == LINES
    with pytest.raises(RubertError, match="holds no file that matches `members: pa/"):
        lines(tmp_path / "a.tgz", members="pa/*")


def oversized_workbook():
    with zipfile.ZipFile(io.BytesIO(workbook(LINES))) as book:
        return zipped(
            {name: book.read(name) for name in book.namelist()} | {"xl/sharedStrings.xml": " " * 2**25}
        )


MEBIBYTE = (b"a" * 1023 + b"\n") * 1024
BOMBS = {
    "a.txt.gz": lambda: gzip.compress(MEBIBYTE) * 1024,
    "a.txt.xz": lambda: lzma.compress(MEBIBYTE) * 1024,
    "many.zip": lambda: zipped({f"{number}.txt": MEBIBYTE for number in range(32)}),
    "nested.zip": lambda: zipped({"a.txt.gz": gzip.compress(MEBIBYTE) * 1024}),
    "a.parquet": lambda: parquet(["a" * 1024] * 2**15),
    "a.xlsx": oversized_workbook,
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_that_expands_without_end_is_refused_at_the_limit(tmp_path, lines, name):
    (tmp_path / name).write_bytes(BOMBS[name]())
    with pytest.raises(RubertError, match="limit of 100 times its size plus 16 MiB"):
        lines(tmp_path / name)


def test_archives_nested_without_end_are_refused(tmp_path, lines):
    content = TEXT
    for _ in range(5):
        content = zipped({"a.zip": content})
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(RubertError, match="limit of 4 layers"):
        lines(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"\xd0\xcf\x11\xe0\xa1", "save it as .xlsx"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "office document"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=["xls", "docx", "pointer"],
)
def test_a_file_of_another_kind_is_named_for_what_it_is(tmp_path, lines, content, advice):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(RubertError, match=advice):
        lines(tmp_path / "a.txt")
