"""Everything before training: corpus, vocabulary and data set."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rubert_jax.config.corpus import CorpusConfig, VocabularyConfig
from rubert_jax.config.source import Source
from rubert_jax.corpus.blocks import Block
from rubert_jax.corpus.building import build_corpus
from rubert_jax.corpus.cleaning import Cleaner, leave_as_is
from rubert_jax.corpus.reading import Batch, log_layouts, read_batches
from rubert_jax.corpus.report import describe, total_of
from rubert_jax.corpus.sources import check_source, fingerprint_source
from rubert_jax.data.dataset import write_dataset
from rubert_jax.data.encoding import encode_block
from rubert_jax.data.records import Record
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import read_own_vocabulary, train_vocabulary
from rubert_jax.errors import RubertError
from rubert_jax.progress import log
from rubert_jax.threads import map_in_threads

BERT_MAX_LENGTH = 512


def prepare(
    corpus: CorpusConfig,
    vocabulary: VocabularyConfig,
    folder: Path,
    *,
    seed: int,
    lowercase: bool,
    kept_tokens: Sequence[str] = (),
) -> None:
    """Write corpus.json, tokenizer/ and dataset/ into an empty local folder.

    `kept_tokens` come first in the vocabulary, so that they keep their ids.
    """
    _check_settings(corpus)
    for source in corpus.sources:
        check_source(source)
    tokens = None
    if vocabulary.file:
        tokens = read_own_vocabulary(vocabulary.file)
        # With an uncased vocabulary, every word that kept a capital would be [UNK].
        lowercase = lowercase or all(token == token.lower() or token.startswith("[") for token in tokens)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        built = build_corpus(corpus, Path(scratch), seed=seed)
        for line in describe(built.reports):
            log.info("%s", line)

        if tokens is None:
            log.info("training the vocabulary")
            texts = (block.text for _, block in built.read_train("counting words"))
            tokens = train_vocabulary(texts, size=vocabulary.size, lowercase=lowercase)
        tokens = list(dict.fromkeys([*kept_tokens, *tokens]))
        log.info("vocabulary: %s tokens", f"{len(tokens):,}")
        tokenizer = TextTokenizer(
            tokens, lowercase=lowercase, cleaning=corpus.cleaning, transliterate=corpus.transliterate
        )
        tokenizer.save(folder / "tokenizer", max_length=BERT_MAX_LENGTH)

        train, heldout = _Recorder(tokenizer), _Recorder(tokenizer)
        sources = (
            (corpus.sources[source].weight, train.records(block for _, block in blocks))
            for source, blocks in groupby(built.read_train("tokenizing"), key=lambda pair: pair[0])
        )
        write_dataset(
            folder / "dataset", {"train": sources, "heldout": [(1.0, heldout.records(built.heldout))]}
        )

    log.info(
        "data set: %s tokens to train on, %.2f%% of them [UNK]", f"{train.tokens:,}", train.percent_unknown
    )
    total = total_of(built.reports).to_json()
    summary = {
        "cleaning": corpus.cleaning,
        "sources": [report.to_json() for report in built.reports],
        "total": {key: value for key, value in total.items() if key not in ("name", "weight")},
        "vocabulary_size": len(tokens),
        "tokens": {"train": train.tokens, "heldout": heldout.tokens},
    }
    (folder / "corpus.json").write_text(json.dumps(summary, indent=2) + "\n")


def describe_inputs(corpus: CorpusConfig, vocabulary: VocabularyConfig) -> dict[str, str]:
    """A fingerprint of each setting that `prepare` depends on. Files count by content, not by place."""
    _check_settings(corpus)
    # A file with no checksum is read, or downloaded, for its fingerprint: first see that all are there.
    for source in corpus.sources:
        if not all(file.checksum for file in source.parts or [source]):
            check_source(source)
    inputs = {f"corpus.{key}": str(value) for key, value in corpus}
    inputs["corpus.sources"] = _digest(
        [
            fingerprint_source(source),
            source.model_dump(exclude_defaults=True, exclude={"path", "parts", "checksum", "name"}),
        ]
        for source in corpus.sources
    )
    inputs["corpus.lexicons"] = _digest(
        hashlib.sha256(Path(file).expanduser().read_bytes()).hexdigest() for file in corpus.lexicons
    )
    inputs["vocabulary.size"] = "" if vocabulary.file else str(vocabulary.size)
    inputs["vocabulary.file"] = _digest(read_own_vocabulary(vocabulary.file)) if vocabulary.file else ""
    return inputs


class Text(NamedTuple):
    records: list[Record]
    documents: list[list[str]]  # the words


def tokenize_sources(sources: Sequence[Source], tokenizer: TextTokenizer) -> Text:
    """All of the text, cleaned as the tokenizer's own corpus was; for another BERT, as it is."""
    for source in sources:
        check_source(source)
    batches = (batch for source in sources for batch in _read_and_log(source))
    if tokenizer.cleaning:
        config = CorpusConfig(
            cleaning=tokenizer.cleaning, transliterate=tokenizer.transliterate, drop_copies=False
        )
        blocks = [cleaned.block for cleaned in map(Cleaner(config, seed=0), batches)]
    else:
        blocks = [leave_as_is(batch) for batch in batches]
    records = list(_Recorder(tokenizer).records(blocks))
    if not records:
        raise RubertError(f"no text in {', '.join(source.label for source in sources)}")
    return Text(records, [document for block in blocks for document in block.documents()])


def _read_and_log(source: Source) -> Iterator[Batch]:
    layouts: Counter[str] = Counter()
    yield from read_batches(source, layouts)
    log_layouts(source, layouts)


class _Recorder:
    """Turns the blocks of one split into records, numbering its documents and counting its tokens."""

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self._documents = 0
        self._unknown = 0
        self.tokens = 0

    def records(self, blocks: Iterable[Block]) -> Iterator[Record]:
        for encoded in map_in_threads(lambda block: encode_block(block, self._tokenizer), blocks):
            yield from encoded.records(self._documents)
            self._documents += len(encoded.document_starts) - 1
            self._unknown += int((encoded.tokens == self._tokenizer.unknown).sum())
            self.tokens += len(encoded.tokens)

    @property
    def percent_unknown(self) -> float:
        return 100 * self._unknown / self.tokens


def _check_settings(corpus: CorpusConfig) -> None:
    if not corpus.sources:
        raise RubertError("corpus.sources is empty: name at least one file, folder or URL of text")
    for file in corpus.lexicons:
        if not Path(file).expanduser().is_file():
            raise RubertError(f"corpus.lexicons: there is no file {file}")


def _digest(values: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(values), sort_keys=True).encode()).hexdigest()
