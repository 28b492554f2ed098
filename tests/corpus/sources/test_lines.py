import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import lines as decoding
from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.limits import MAX_LINE_CHARACTERS
from rubert_jax.corpus.sources.table_formats import open_tables
from rubert_jax.errors import RubertError


class Endless:
    def __init__(self, start):
        self.start, self.given = start, 0

    def read(self, size):
        start, self.start = self.start, b""
        self.given += size
        return start.ljust(size, b"a")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("aب😀 ", min_size=1)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([("utf-8", "utf-8"), ("utf-8-sig", "UTF8"), ("utf-16", "utf-16")]),
    st.integers(1, 9),
)
def test_lines_survive_any_line_end_and_block_size(written, end, encodings, block):
    member = Member("a", "text", io.BytesIO(end.join(written).encode(encodings[0])))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        assert list(decoding.read_lines(member, encodings[1])) == written


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["cp1256", "utf-16", "utf-16-le"])
def test_another_encoding_needs_its_option(tmp_path, lines, name, encoding):
    (tmp_path / name).write_text('"yeh سال acha hai"\n', encoding)
    with pytest.raises(RubertError, match=rf"{name}.* is not utf-8.*`encoding`"):
        lines(tmp_path / name)
    assert [line.strip('"') for line in lines(tmp_path / name, encoding=encoding)] == ["yeh سال acha hai"]


def test_a_bad_byte_deep_in_a_file_is_named_by_its_line(tmp_path, lines):
    (tmp_path / "a.txt").write_bytes(b"theek hai\n" * 50_000 + b"caf\xe9\n")
    with pytest.raises(RubertError, match="line 50001,"):
        lines(tmp_path / "a.txt")


def test_an_unknown_encoding_is_refused_with_the_settings():
    with pytest.raises(ValueError, match="not an encoding"):
        Source(path="a.txt", encoding="base64")


@pytest.mark.parametrize(("format_", "start"), [("csv", b'text\n"'), ("jsonl", b'{"text": "')])
def test_an_endless_line_is_refused_at_the_limit(format_, start):
    stream = Endless(start)
    with pytest.raises(RubertError, match="limit of 10,000,000 characters"):
        list(open_tables(Member("a", format_, stream), Source(path="a")))
    assert stream.given < 1.1 * MAX_LINE_CHARACTERS


def test_a_line_at_the_limit_is_read(tmp_path, lines):
    (tmp_path / "a.txt").write_text("a" * MAX_LINE_CHARACTERS + "\n")
    assert list(map(len, lines(tmp_path / "a.txt"))) == [MAX_LINE_CHARACTERS]
    (tmp_path / "a.txt").write_text("a" * (MAX_LINE_CHARACTERS + 1))
    with pytest.raises(RubertError, match=r"line 1: .*limit"):
        lines(tmp_path / "a.txt")
