"""Tell what marks the documents of a text, and cut its lines into them.

Joining unrelated lines teaches false continuations, while parting related ones only shortens the pairs.
So without good evidence the answer is "lines".
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, islice, pairwise
from typing import Literal

Layout = Literal["blank-lines", "lines", "running", "files"]

PASSAGE_LINES = 16
MAX_DOCUMENT_LINES = 1000
MAX_DOCUMENT_CHARACTERS = 1_000_000

HEAD_LINES = 20_000  # what the layout is judged by
SHORT_BLOCK = 12  # lines, on average: this many blank lines are no accident
LONG_BLOCK = 64  # up to this, blocks are documents if their lines share words
TOPIC_LINES = 12  # by this distance, running text has mostly moved on
MIN_PAIRS = 30
MAX_LINES_COMPARED = 3000


def detect_layout(head: list[str]) -> Layout:
    blocks = _blocks(head)
    if _are_short(blocks):
        return "blank-lines"
    words = _topic_words(line for block in blocks for line in block)
    if len(blocks) > 1 and _mean_length(blocks) <= LONG_BLOCK and _are_related(words, _inner_lines(blocks)):
        return "blank-lines"
    # Tweets gathered by subject or author share words with their neighbours too, but as much with lines
    # further on. Only in running text does the likeness fade within a few lines.
    starts = range(len(words) - TOPIC_LINES)
    if len(starts) >= 100 and _overlap(words, starts, 1) - _overlap(words, starts, TOPIC_LINES) >= 0.22:
        return "running"
    return "lines"


def are_articles(files: list[list[str]]) -> bool:
    """Whether each of these small files is one document, rather than a collection of them."""
    paragraphs = [blocks for blocks in map(_blocks, files) if blocks]
    wholes = [[line for block in blocks for line in block] for blocks in paragraphs]
    if len(wholes) < 2 or _mean_length(wholes) > LONG_BLOCK:
        return False
    words = _topic_words(line for whole in wholes for line in whole)
    inner = _inner_lines(wholes)
    if sum(len(blocks) > 1 for blocks in paragraphs) <= len(paragraphs) / 4:
        return _are_short(wholes) or _are_related(words, inner)
    # Blank lines part either paragraphs or documents; only paragraphs share words across them.
    within = set(_inner_lines([block for blocks in paragraphs for block in blocks]))
    return _are_related(words, [index for index in inner if index not in within])


def cut_documents(lines: Iterable[str], layout: Layout) -> Iterator[list[str]]:
    """Documents from stripped lines. One past the size limits comes in several pieces."""
    if layout == "lines":
        return ([line] for line in lines if line)
    if layout == "blank-lines":
        return _pieces(lines, MAX_DOCUMENT_LINES)
    return _pieces(filter(None, lines), PASSAGE_LINES if layout == "running" else MAX_DOCUMENT_LINES)


def _pieces(lines: Iterable[str], max_lines: int) -> Iterator[list[str]]:
    piece: list[str] = []
    characters = 0
    for line in lines:
        if line:
            piece.append(line)
            characters += len(line)
        if piece and (not line or len(piece) == max_lines or characters >= MAX_DOCUMENT_CHARACTERS):
            yield piece
            piece, characters = [], 0
    if piece:
        yield piece


def _blocks(lines: list[str]) -> list[list[str]]:
    return [list(block) for filled, block in groupby(lines, bool) if filled]


def _mean_length(blocks: list[list[str]]) -> float:
    return sum(map(len, blocks)) / len(blocks)


def _are_short(blocks: list[list[str]]) -> bool:
    # The fewer the blocks, the shorter they must be: 30 tweets with two blank lines are not three documents.
    return len(blocks) > 1 and _mean_length(blocks) <= min(SHORT_BLOCK, 2 * len(blocks))


def _inner_lines(blocks: list[list[str]]) -> list[int]:
    """The index of each line that has another after it in its block."""
    bounds = accumulate(map(len, blocks), initial=0)
    return [index for start, end in pairwise(bounds) for index in range(start, end - 1)]


def _topic_words(lines: Iterable[str]) -> list[set[str]]:
    """Each line's uncommon words. Not its first two, which neighbours share in any sorted file."""
    words = [
        {word for word in line[:1000].lower().split()[2:] if len(word) > 3 and word.isalpha()}
        for line in islice(lines, MAX_LINES_COMPARED)
    ]
    counts = Counter(word for line in words for word in line)
    limit = max(5, len(words) / 50)
    return [{word for word in line if counts[word] <= limit} for line in words]


def _overlap(words: list[set[str]], starts: Sequence[int], distance: int) -> float:
    """The share of lines with a word in common with the line `distance` on, near-copies aside."""
    pairs = ((words[start], words[(start + distance) % len(words)]) for start in starts)
    return sum(0 < len(one & other) <= min(len(one), len(other)) / 2 for one, other in pairs) / len(starts)


def _are_related(words: list[set[str]], starts: list[int]) -> bool:
    starts = [start for start in starts if start < len(words) - 1]
    if len(starts) < MIN_PAIRS:
        return False
    return _overlap(words, starts, 1) >= 0.08 + 2 * _overlap(words, starts, len(words) // 2)
