import gzip
import io
import sys
import zipfile

import openpyxl
import pytest

import rubert_jax
from rubert_jax.corpus.transliteration import stream, transliterate_file
from rubert_jax.errors import RubertError

TEXT = "یہ کتاب ہے۔\r\n\nplain line\nوہ گھر نہیں ہے"


def run(path, **options):
    output = io.BytesIO()
    transliterate_file(path, output, **options)
    return output.getvalue().decode()


@pytest.mark.parametrize("block_bytes", [1, 7, 1000])
def test_a_file_gives_what_its_whole_text_gives(built_in, save, monkeypatch, block_bytes):
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    assert run(save("\ufeff" + TEXT), seed=1) == built_in.transliterate(TEXT, seed=1)


def test_the_python_twin_gives_what_the_command_does(save):
    assert rubert_jax.transliterate(TEXT, seed=1) == run(save(TEXT), seed=1)


@pytest.mark.parametrize("path", [None, "-"])
def test_standard_input_is_read_as_utf8_whatever_the_locale(save, monkeypatch, path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("یہ کتاب\n".encode()), "ascii"))
    assert run(path, lexicons=[save("کتاب\tbook")]) == "yeh book\n"


def test_a_compressed_file_and_an_archive_of_files_keep_their_lines(save, tmp_path):
    assert run(save(gzip.compress(TEXT.encode()))) == run(save(TEXT))
    with zipfile.ZipFile(tmp_path / "news.zip", "w") as archive:
        for number, text in enumerate(["یہ کتاب", "", "وہ گھر\n", "\ufeffنہیں"]):
            archive.writestr(f"{number}.txt", text)
    assert run(str(tmp_path / "news.zip")) == "yeh kitab\nwoh ghar\nnahi"


def test_a_workbook_is_refused(tmp_path):
    openpyxl.Workbook().save(tmp_path / "a.xlsx")
    with pytest.raises(RubertError, match="save it as CSV"):
        run(str(tmp_path / "a.xlsx"))


def test_an_empty_file_gives_nothing(save):
    assert run(save("")) == ""


def test_bad_encoding_is_refused_by_its_line(save):
    with pytest.raises(RubertError, match=r"file.tsv, line 3: not UTF-8"):
        run(save("گھر\nghar\n".encode() + "کتاب".encode("cp1256")))


def test_a_line_past_the_limit_is_refused_before_the_rest_is_read(save, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 16)
    monkeypatch.setattr(stream, "MAX_LINE_BYTES", 100)
    assert run(save("a" * 100 + "\nb")) == "a" * 100 + "\nb"
    source = io.BytesIO(b"short\n" + b"a" * 10_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
    with pytest.raises(RubertError, match="standard input, line 2: longer than the limit of 100 bytes"):
        run(None)
    assert source.tell() < 200


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RubertError, match=r"absent.txt: No such file"):
        run(str(tmp_path / "absent.txt"))
