"""Build the corpus: clean every source, drop copies, and split off the held-out documents."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.corpus.blocks import Block
from rubert_jax.corpus.cleaning import Cleaned, Cleaner
from rubert_jax.corpus.copies import CopyFilter, Keys, keys_of
from rubert_jax.corpus.heldout import MIN_DOCUMENTS, Lottery, Overlap
from rubert_jax.corpus.reading import Batch, log_layouts, read_batches
from rubert_jax.corpus.report import Size, SourceReport, describe_losses, total_of
from rubert_jax.errors import RubertError
from rubert_jax.progress import Progress, log
from rubert_jax.threads import map_in_threads


class Shelved(NamedTuple):
    """A block that waits on disk, so that memory does not grow with the corpus."""

    source: int
    path: Path

    def store(self, block: Block) -> None:
        self.path.write_bytes(pickle.dumps(block))

    def load(self) -> Block:
        return pickle.loads(self.path.read_bytes())


class Corpus(NamedTuple):
    reports: list[SourceReport]
    shelf: list[Shelved]  # the training text
    heldout: list[Block]

    def read_train(self, doing: str) -> Iterator[tuple[int, Block]]:
        """Each block with the number of its source, under a progress bar."""
        words = total_of(self.reports).train.words
        with Progress(desc=doing, total=words, unit="words", unit_scale=True) as progress:
            for shelved in self.shelf:
                block = shelved.load()
                yield shelved.source, block
                progress.update(len(block.text.words))


def build_corpus(config: CorpusConfig, scratch: Path, *, seed: int) -> Corpus:
    """`scratch` must outlive the corpus."""
    corpus = Corpus([SourceReport(s.label, s.weight) for s in config.sources], [], [])
    lottery = Lottery(config, seed=seed)
    for source, block in _clean_sources(config, corpus.reports, seed=seed):
        corpus.shelf.append(Shelved(source, scratch / str(len(corpus.shelf))))
        corpus.shelf[-1].store(block)
        lottery.enter(block)
    if lottery.documents < MIN_DOCUMENTS:
        raise _too_small(corpus, lottery.documents)
    with_text = {shelved.source for shelved in corpus.shelf}
    for number, report in enumerate(corpus.reports):
        log_layouts(config.sources[number], report.layouts)
        if number not in with_text:
            log.warning("%s gave no text: %s", report.name, _why_little(report))
    _hold_out(corpus, lottery)
    return corpus


def _clean_sources(
    config: CorpusConfig, reports: list[SourceReport], *, seed: int
) -> Iterator[tuple[int, Block]]:
    cleaner, copy_filter = Cleaner(config, seed=seed), CopyFilter()

    def clean(batch: Batch) -> tuple[Cleaned, Keys]:
        cleaned = cleaner(batch)
        return cleaned, keys_of(cleaned.block)

    for number, (source, report) in enumerate(zip(config.sources, reports, strict=True)):
        with Progress(desc=f"cleaning {report.name}", unit="words", unit_scale=True) as progress:
            for cleaned, keys in map_in_threads(clean, read_batches(source, report.layouts)):
                report.read += cleaned.read
                report.transliterated_sentences += cleaned.transliterated_sentences
                report.losses.add(cleaned.losses)
                progress.update(cleaned.read.words)
                block = (
                    copy_filter(cleaned.block, keys, report.losses) if config.drop_copies else cleaned.block
                )
                if len(block.document_lengths):
                    yield number, block


def _hold_out(corpus: Corpus, lottery: Lottery) -> None:
    def split(number: int) -> tuple[SourceReport, Size, Block]:
        shelved = corpus.shelf[number]
        block = shelved.load()
        won = lottery.winners(number, block)
        train = block.select(~won)
        shelved.store(train)
        return corpus.reports[shelved.source], Size.of(train), block.select(won)

    held = []
    splits = map_in_threads(split, range(len(corpus.shelf)))
    for report, size, block in Progress(splits, desc="holding out", total=len(corpus.shelf), unit="blocks"):
        report.train += size
        held.append((report, block))

    overlap = Overlap([block for _, block in held])
    for _ in map_in_threads(overlap.compare, (block for _, block in corpus.read_train("finding overlap"))):
        pass

    for (report, block), leaks in zip(held, overlap.leaks(), strict=True):
        rest = report.losses.drop(block, leaks, "held out, but also in the training text")
        report.heldout += Size.of(rest)
        corpus.heldout.append(rest)


def _why_little(report: SourceReport) -> str:
    return "; ".join([f"read {report.read.sentences:,} sentences", *describe_losses(report.losses)])


def _too_small(corpus: Corpus, documents: int) -> RubertError:
    total = total_of(corpus.reports)
    if not total.read.sentences:
        return RubertError(f"the corpus is empty: no text in {', '.join(r.name for r in corpus.reports)}")
    few_and_long = total.read.documents < MIN_DOCUMENTS <= total.read.sentences
    return RubertError(
        f"the corpus is too small: it needs at least {MIN_DOCUMENTS} documents and has {documents} "
        f"({_why_little(total)})"
        + ("; if each line stands alone, give the source `documents: lines`" if few_and_long else "")
    )
