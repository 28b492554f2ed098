"""Lexicon files: an Urdu word, a Roman spelling and an optional count on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from rubert_jax.corpus.transliteration.script import LETTERS, has_urdu_script, normalize
from rubert_jax.errors import RubertError

Spellings = dict[str, float]  # how often each is typed
Lexicon = dict[str, Spellings]  # a key is a normalized word, or a phrase with single spaces

BUILT_IN = Path(__file__).with_name("lexicon.tsv")
MAX_FILE_CHARACTERS = 20_000_000  # about a million lines
MAX_ENTRY_CHARACTERS = 200
MAX_PHRASE_WORDS = 8

# Script tells the columns apart, so neither their order nor what separates them matters.
_GAP = r'\s,;|"'
_ROMAN_WORD = r"['’]?[A-Za-zÀ-ɏḀ-ỿ][A-Za-zÀ-ɏḀ-ỿ0-9'’.-]*+"
_CELL = re.compile(
    rf"(?:(?P<urdu>[{LETTERS}]++(?: ++[{LETTERS}]++)*+)|(?P<roman>{_ROMAN_WORD}(?: {_ROMAN_WORD})*+)"
    rf"|(?P<count>[0-9]{{1,15}})(?:\.00?)?)(?![^{_GAP}])|(?P<stray>[^{_GAP}]+)"
)
_EMPTY_OR_COMMENT = re.compile(rf"[{_GAP}]*+(?:#|$)")


def read_lexicon(path: str | Path) -> Lexicon:
    lexicon: Lexicon = {}
    for word, spelling, count in _entries(path):
        if count:
            spellings = lexicon.setdefault(word, {})
            spellings[spelling] = spellings.get(spelling, 0) + count
    if not lexicon:
        raise RubertError(f"the lexicon {path} has no line with an Urdu word and its Roman spelling")
    return lexicon


def usual(spellings: Spellings) -> str:
    """The commonest spelling; of equals, the first listed."""
    return max(spellings, key=spellings.__getitem__)


def overlay(base: Lexicon, added: Lexicon) -> Lexicon:
    """A word in `added` keeps only the spellings given there.

    Where its counts are split, so that no spelling has a majority, `base` votes too. Collected lexicons
    hold many spellings of a common word, each seen once or twice, and the top one is then a matter of luck.
    """
    merged, respelt = base | added, set()
    for word in base.keys() & added.keys():
        counts, total = added[word], sum(added[word].values())
        if len(counts) > 2 and 2 * max(counts.values()) <= total:
            vote = total / sum(base[word].values())
            merged[word] = {text: count + vote * base[word].get(text, 0) for text, count in counts.items()}
        if usual(merged[word]) != usual(base[word]):
            respelt.add(word)
    # An older phrase would bring back the spelling that was just replaced.
    return {key: value for key, value in merged.items() if key in added or respelt.isdisjoint(key.split())}


def _entries(path: str | Path) -> Iterator[tuple[str, str, int]]:
    text = _read_text(path)
    headings, started = set(), False
    for number, (raw, line) in enumerate(zip(text.split("\n"), normalize(text).split("\n"), strict=True), 1):
        is_lone_sign = has_urdu_script(raw) and not has_urdu_script(line)  # which text never keeps
        if is_lone_sign or line in headings or _EMPTY_OR_COMMENT.match(line):
            continue
        if not started and _is_heading(line):
            headings.add(line)
            continue
        started = True
        try:
            yield _parse(line)
        except ValueError as error:
            raise RubertError(f"{path}, line {number}, {error}: {raw[:60]!r}") from None


def _is_heading(line: str) -> bool:
    """A title or a header is all in one script, or names each column in that column's own script."""
    both_scripts = has_urdu_script(line) and re.search("[A-Za-z0-9]", line)
    return not both_scripts or bool(re.search("اردو|لفظ", line) and re.search("(?i)roman|spelling", line))


def _parse(line: str) -> tuple[str, str, int]:
    if len(line) > MAX_ENTRY_CHARACTERS:
        raise ValueError(f"is over the limit of {MAX_ENTRY_CHARACTERS} characters")
    cells: dict[str, str] = {}
    for match in _CELL.finditer(line):
        kind = str(match.lastgroup)
        if kind == "stray":
            raise ValueError(f"has {match[0][:20]!r}, which is no Urdu word, Roman spelling or whole count")
        if kind in cells:
            raise ValueError("has too many columns; keep one Urdu word, one spelling and at most one count")
        cells[kind] = match[kind]
    if "urdu" not in cells or "roman" not in cells:
        raise ValueError("needs both an Urdu word and its Roman spelling")
    words = cells["urdu"].split()
    if len(words) > MAX_PHRASE_WORDS:
        raise ValueError(f"has a phrase over the limit of {MAX_PHRASE_WORDS} words")
    return " ".join(words), cells["roman"], int(cells.get("count", 1))


def _read_text(path: str | Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise RubertError(f"cannot read the lexicon {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RubertError(f"the lexicon {path} is not UTF-8 text; save it as UTF-8") from error
    if len(text) > MAX_FILE_CHARACTERS:
        raise RubertError(f"the lexicon {path} is over the limit of {MAX_FILE_CHARACTERS:,} characters")
    return text
