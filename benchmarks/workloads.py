"""The batches of the step benchmark: ours, and the same pairs as the peers take them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.config.training import ExampleConfig
from rubert_jax.corpus.building import build_corpus
from rubert_jax.data.batches import Batches, blank_batch
from rubert_jax.data.masking import mask
from rubert_jax.data.preparation import tokenize_sources
from rubert_jax.data.records import Alphabet, Share, Split
from rubert_jax.data.rows import EMPTY, Batch, join_rows
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import train_vocabulary

Arrays = dict[str, np.ndarray]  # under the names of transformers' arguments

IGNORED = -100  # transformers' label for a token that is not masked
GROUPED_STEPS = 50  # transformers' `group_by_length` sorts this many batches at a time


def full_rows(rows: int, examples: ExampleConfig, vocabulary: int) -> Batch:
    """Random tokens, one pair to a row and no padding."""
    rng, batch = np.random.default_rng(0), blank_batch(examples, rows)
    batch.tokens.ids[:] = rng.integers(4, vocabulary, size=batch.tokens.ids.shape)
    batch.tokens.type_ids[:, examples.length // 2 :] = 1
    batch.tokens.positions[:] = np.arange(examples.length)
    batch.tokens.segment_ids[:] = 1
    batch.pair_labels[:, 0] = rng.integers(2, size=rows)
    alphabet = Alphabet(0, 1, 2, 3, np.zeros(vocabulary, bool))
    return Batch(*mask(batch.tokens, alphabet, examples.mask_rate, rng), *batch[-2:])


def text_rows(text: Path, rows: int, examples: ExampleConfig, vocabulary: int) -> Batch:
    """`GROUPED_STEPS` batches, end to end, as a run on `text` would build them."""
    corpus = CorpusConfig.model_validate({"sources": str(text)})
    with TemporaryDirectory() as scratch:
        blocks = build_corpus(corpus, Path(scratch), seed=0).read_train("counting words")
        tokens = train_vocabulary((block.text for _, block in blocks), size=vocabulary, lowercase=True)
    tokenizer = TextTokenizer(tokens, lowercase=True, cleaning=corpus.cleaning)
    records = tokenize_sources(corpus.sources, tokenizer).records
    split = Split(records, [Share(len(records), 1.0)])
    batches = Batches(split, tokenizer.alphabet, examples, batch_size=rows, seed=0)
    return join_rows([batches.at(step) for step in range(GROUPED_STEPS)])


def unpack(batch: Batch) -> list[Arrays]:
    """Each pair by itself, with its masks."""
    pairs = []
    for row, segments in enumerate(batch.tokens.segment_ids):
        labels, filled = np.full(len(segments), IGNORED), batch.masked_labels[row] != EMPTY
        labels[batch.masked_places[row, filled]] = batch.masked_labels[row, filled]
        for slot in range(segments.max()):
            own = segments == slot + 1
            pairs.append(
                {
                    "input_ids": batch.tokens.ids[row, own],
                    "token_type_ids": batch.tokens.type_ids[row, own],
                    "attention_mask": np.ones(own.sum(), int),
                    "labels": labels[own],
                    "next_sentence_label": np.maximum(batch.pair_labels[row, slot], 0),
                }
            )
    return pairs


def padded(pairs: list[Arrays]) -> Arrays:
    """To the longest of them."""
    longest = max(len(pair["input_ids"]) for pair in pairs)

    def pad(name: str, x: np.ndarray) -> np.ndarray:
        fill = IGNORED if name == "labels" else 0
        return np.pad(x, (0, longest - len(x)), constant_values=fill) if x.ndim else x

    return {name: np.stack([pad(name, pair[name]) for pair in pairs]) for name in pairs[0]}


def grouped(pairs: list[Arrays], tokens: int) -> list[list[Arrays]]:
    """Sorted by length and cut into steps of `tokens` tokens, which leaves a peer almost no padding."""
    steps: list[list[Arrays]] = [[]]
    for pair in sorted(pairs, key=lambda pair: len(pair["input_ids"])):
        if (len(steps[-1]) + 1) * len(pair["input_ids"]) > tokens:
            steps.append([])
        steps[-1].append(pair)
    return steps
