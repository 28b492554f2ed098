"""What each source gave (the paper's Table 1), and what was dropped and why."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool

from rubert_jax.corpus.blocks import Block


@dataclass(frozen=True)
class Size:
    documents: int = 0
    sentences: int = 0
    words: int = 0

    @classmethod
    def of(cls, block: Block) -> "Size":
        return cls(len(block.document_lengths), len(block.text.lengths), len(block.text.words))

    def __add__(self, other: "Size") -> "Size":
        return Size(
            self.documents + other.documents, self.sentences + other.sentences, self.words + other.words
        )

    def __sub__(self, other: "Size") -> "Size":
        return self + Size(-other.documents, -other.sentences, -other.words)


@dataclass
class Losses:
    """Sentences that were dropped, by reason, and how many lines had something cut out of them."""

    dropped: defaultdict[str, Size] = field(default_factory=lambda: defaultdict(Size))
    removed: Counter[str] = field(default_factory=Counter)

    def drop(self, block: Block, unwanted: Bool[np.ndarray, "sentences"], reason: str) -> Block:
        if not unwanted.any():
            return block
        rest = block.select(~unwanted)
        self.dropped[reason] += Size.of(block) - Size.of(rest)
        return rest

    def add(self, other: "Losses") -> None:
        for reason, size in other.dropped.items():
            self.dropped[reason] += size
        self.removed += other.removed


@dataclass
class SourceReport:
    name: str
    weight: float
    layouts: Counter[str] = field(default_factory=Counter)  # files read in each
    read: Size = Size()
    transliterated_sentences: int = 0
    losses: Losses = field(default_factory=Losses)
    train: Size = Size()
    heldout: Size = Size()

    @property
    def kept(self) -> Size:
        return self.train + self.heldout

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **asdict(self.kept),
            "weight": self.weight,
            "layouts": dict(self.layouts),
            "read": asdict(self.read),
            "transliterated_sentences": self.transliterated_sentences,
            "sentences_that_had": dict(self.losses.removed),
            "dropped": {reason: asdict(size) for reason, size in self.losses.dropped.items()},
            "train": asdict(self.train),
            "heldout": asdict(self.heldout),
        }


def total_of(reports: Sequence[SourceReport]) -> SourceReport:
    total = SourceReport("total", 1.0)
    for report in reports:
        total.layouts += report.layouts
        total.read += report.read
        total.transliterated_sentences += report.transliterated_sentences
        total.losses.add(report.losses)
        total.train += report.train
        total.heldout += report.heldout
    return total


def describe_losses(losses: Losses) -> list[str]:
    return [
        *(f"removed {what} from {count:,} sentences" for what, count in losses.removed.items()),
        *(
            f"dropped {size.sentences:,} sentences ({size.words:,} words): {reason}"
            for reason, size in losses.dropped.items()
        ),
    ]


def describe(reports: Sequence[SourceReport]) -> list[str]:
    """The table, then the losses, as lines for a terminal."""
    total = total_of(reports)
    rows = [["source", "sentences read", "words read", "documents", "sentences", "words", "weight"]]
    for report in [*reports, total]:
        counts = [report.read.sentences, report.read.words, *asdict(report.kept).values()]
        weight = "" if report is total else f"{report.weight:g}"
        rows.append([report.name, *(f"{count:,}" for count in counts), weight])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for name, *rest in rows]
    if total.transliterated_sentences:
        lines.append(f"transliterated {total.transliterated_sentences:,} sentences from Urdu script")
    lines += describe_losses(total.losses)
    lines.append(f"held out {total.heldout.documents:,} documents ({total.heldout.words:,} words)")
    return [line.rstrip() for line in lines]
