"""What bounds the time and memory of reading. Input past a limit is refused as soon as it is seen."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from rubert_jax.errors import RubertError

Item = TypeVar("Item")

MAX_LINE_CHARACTERS = 10_000_000  # also of a table's cell and of a JSON record
MAX_EXPANSION = 100  # text packs 3 to 10 times, and JSON perhaps 30
FREE_EXPANSION_BYTES = 16 * 2**20
MAX_NESTING = 4


def check_length(where: str, characters: int) -> None:
    if characters > MAX_LINE_CHARACTERS:
        raise RubertError(
            f"{where}: a line, cell or record is over the limit of {MAX_LINE_CHARACTERS:,} characters"
        )


def check_expansion(name: str, *, packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed:
        raise RubertError(
            f"{name} expands past the limit of {MAX_EXPANSION} times its size plus "
            f"{FREE_EXPANSION_BYTES >> 20} MiB; if you trust it, unpack it or save it as text first"
        )


def take_head(
    items: Iterator[Item], *, count: int, characters: int = 2_000_000, size: Callable[[Any], int] = len
) -> list[Item]:
    """The first lines or rows of a stream, to judge it by."""
    head = []
    for item in items:
        head.append(item)
        characters -= size(item)
        if len(head) == count or (characters <= 0 and len(head) > 2):
            break
    return head
