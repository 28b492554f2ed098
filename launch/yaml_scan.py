"""Finds the values in YAML text, with their keys and places, so that paths can be replaced in place.

The standard library has no YAML parser. This reads block and flow style with one-line values; the
trainer's real parser stays the judge of what the text means.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = r"""
    \s+ | \#.* | (?P<mark>-(?=\s)|[\[\]{},])
    | (?P<word>"(?:[^"\\]|\\.)*" | '(?:[^']|'')*' | (?:(?![ \t]+(?:\#|$)|[ \t]*(?::(?:\s|$)%s))[^\n])+)
      (?P<colon>[ \t]*:)?
"""
_IN_BLOCK = re.compile(_TOKEN % "", re.VERBOSE | re.MULTILINE)
_IN_FLOW = re.compile(_TOKEN % r"|[\[\]{},]", re.VERBOSE | re.MULTILINE)
_FLOW_LEVEL = 1 << 30  # a key inside brackets is deeper than any indentation


@dataclass(frozen=True)
class Value:
    keys: tuple[str, ...]
    text: str
    start: int
    end: int


def scan(text: str) -> Iterator[Value]:
    open_keys: list[tuple[int, str]] = []
    position = depth = line_start = 0

    def close_keys(level: int) -> None:
        while open_keys and open_keys[-1][0] >= level:
            open_keys.pop()

    while position < len(text):
        token = (_IN_FLOW if depth else _IN_BLOCK).match(text, position)
        if not token:
            position += 1
            continue
        level = depth * _FLOW_LEVEL or position - line_start
        position = token.end()
        if "\n" in token[0]:
            line_start = token.start() + token[0].rfind("\n") + 1
        if token["mark"] == "-":
            close_keys(level + 1)
        elif token["mark"] in ("[", "{"):
            depth += 1
        elif token["mark"] and depth:
            close_keys(level)
            depth -= token["mark"] != ","
        elif token["colon"]:
            close_keys(level)
            open_keys.append((level, _unquote(token["word"])))
        elif token["word"]:
            keys = tuple(key for _, key in open_keys)
            word = "" if token["word"] in ("null", "~") else _unquote(token["word"])
            yield Value(keys, word, *token.span("word"))


def _unquote(word: str) -> str:
    if word.startswith("'"):
        return word[1:-1].replace("''", "'")
    if word.startswith('"'):
        try:
            return json.loads(word)
        except ValueError:
            return word
    return word
