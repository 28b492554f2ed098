"""Bytes to lines, a block at a time, so that no line is held before its length is known."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain

from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.limits import check_length
from rubert_jax.errors import RubertError

BLOCK_BYTES = 2**18


def read_text(member: Member, encoding: str) -> Iterator[str]:
    """Blocks of text, with no byte-order mark and with every line end as \\n."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    line = 1
    while True:
        block = member.stream.read(BLOCK_BYTES)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise _wrong_encoding(f"{member.name}, line {line},", encoding) from None
        if "\0" in text and text.count("\0") > len(text) / 20:  # UTF-16 passes for UTF-8 with NULs in it
            raise _wrong_encoding(member.name, encoding)
        yield text
        if not block:
            return
        line += text.count("\n")


def read_lines(member: Member, encoding: str) -> Iterator[str]:
    return chain.from_iterable(line_blocks(member, encoding))


def line_blocks(member: Member, encoding: str) -> Iterator[list[str]]:
    """The whole lines of each read: from an unbuffered pipe, as soon as they arrive."""
    number, unfinished = 1, ""
    for text in read_text(member, encoding):
        lines = text.split("\n")
        lines[0] = unfinished + lines[0]
        check_length(f"{member.name}, line {number}", len(lines[0]))
        unfinished = lines.pop()
        number += len(lines)
        yield lines
    if unfinished:
        yield [unfinished]


def _wrong_encoding(where: str, encoding: str) -> RubertError:
    return RubertError(
        f"{where} is not {encoding} text: set its `encoding` option, such as utf-16, cp1256 or cp1252"
    )
