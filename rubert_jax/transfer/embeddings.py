"""Giving a source BERT a new vocabulary."""

from collections.abc import Mapping

import numpy as np

from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import CONTINUATION
from rubert_jax.model.weights import WORD_BIAS, WORD_EMBEDDINGS, Model
from rubert_jax.progress import log


def reindex(source: Model, tokenizer: TextTokenizer, *, seed: int) -> Model:
    """A token in both vocabularies keeps its row and output bias; a new one gets the mean of its pieces'."""
    ids = {token: number for number, token in enumerate(source.tokenizer.tokens)}
    pieces = [source_pieces(token, ids) for token in tokenizer.tokens]
    unspellable = np.array([not found for found in pieces])
    pieces = [found or [source.tokenizer.unknown] for found in pieces]
    counts = np.array([len(found) for found in pieces])
    table = np.zeros((len(pieces), counts.max()), int)
    table[np.arange(counts.max()) < counts[:, None]] = np.concatenate(pieces)

    def mean_of_pieces(rows: np.ndarray) -> np.ndarray:
        mean = rows[table[:, 0]]
        for piece in range(1, counts.max()):
            has = counts > piece
            mean[has] += (rows[table[has, piece]] - mean[has]) / (piece + 1)
        return mean

    words = mean_of_pieces(source.weights[WORD_EMBEDDINGS])
    words[unspellable] += _noise(source, int(unspellable.sum()), seed)  # or they would all start as one token
    shared = sum(token in ids for token in tokenizer.tokens)
    log.info("embeddings: %s tokens keep their rows, %s are new", f"{shared:,}", f"{len(pieces) - shared:,}")
    return _with_rows(source, tokenizer, words, mean_of_pieces(source.weights[WORD_BIAS]))


def keep_index(source: Model, tokenizer: TextTokenizer, *, seed: int) -> Model:
    """The paper's way: swap the vocabulary file and leave every row where it is, spare ones included."""
    lacking = max(0, len(tokenizer.tokens) - source.architecture.vocab_size)
    words = np.concatenate([source.weights[WORD_EMBEDDINGS], _noise(source, lacking, seed)])
    return _with_rows(source, tokenizer, words, np.pad(source.weights[WORD_BIAS], (0, lacking)))


def source_pieces(token: str, ids: Mapping[str, int]) -> list[int]:
    """WordPiece's longest-first split, which no tokenizer offers for the inside of a word. Empty if none."""
    if token in ids:
        return [ids[token]]
    prefix = CONTINUATION if token.startswith(CONTINUATION) else ""
    rest, pieces = token.removeprefix(prefix), []
    while rest:
        end = next((end for end in range(len(rest), 0, -1) if prefix + rest[:end] in ids), 0)
        if not end:
            return []
        pieces.append(ids[prefix + rest[:end]])
        prefix, rest = CONTINUATION, rest[end:]
    return pieces


def _noise(source: Model, rows: int, seed: int) -> np.ndarray:
    arch = source.architecture
    return arch.initializer_range * np.random.default_rng(seed).standard_normal(
        (rows, arch.hidden_size), np.float32
    )


def _with_rows(source: Model, tokenizer: TextTokenizer, words: np.ndarray, bias: np.ndarray) -> Model:
    weights = source.weights | {WORD_EMBEDDINGS: words, WORD_BIAS: bias}
    return Model(source.architecture.with_vocabulary(len(words)), weights, tokenizer)
