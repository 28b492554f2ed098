"""JSON Lines, a JSON array and the X archive's `tweets.js`, one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.limits import check_length
from rubert_jax.corpus.sources.lines import read_text
from rubert_jax.errors import RubertError

_ARRAY_START = re.compile(r"\s*(window\.YTD\.[\w.]+\s*=\s*)?\[")
_ROW_OF_CELLS = re.compile(r"\s*\[(?!\s*[{[])")
_BETWEEN = re.compile(r"[\s,;\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)  # scrapers leave raw tabs in strings


def json_records(member: Member, encoding: str) -> Iterator[Any]:
    """Each top-level value, or each item if the file is one array. Only one is in memory at a time."""
    blocks = read_text(member, encoding)
    text = next(blocks)
    is_row = member.format == "jsonl" and _ROW_OF_CELLS.match(text)
    opening = None if is_row else _ARRAY_START.match(text)
    in_array, position = bool(opening), opening.end() if opening else 0
    line, ended = 1, False
    while True:
        position = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
        if in_array and text.startswith("]", position):
            in_array, position = False, position + 1
            continue
        try:
            record, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "pos", position)
            # A record that the block's end cuts off fails near that end, or at the start of its last string.
            is_cut = fault > len(text) - 16 or "Unterminated" in str(error)
            if ended and position == len(text) and not in_array:
                return
            if ended or not is_cut:
                line += text.count("\n", 0, fault)
                problem = getattr(error, "msg", "too large or too deeply nested")
                raise RubertError(
                    f"{member.name}, line {line}, is not valid JSON or is cut off: {problem}"
                ) from None
        else:
            yield record
            position = end
            continue
        line += text.count("\n", 0, position)
        text, position = text[position:], 0
        check_length(f"{member.name}, line {line}", len(text))
        block = next(blocks, None)
        text, ended = text + (block or ""), block is None
