"""Choose the held-out documents, and find the sentences in them that training would also see."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int, UInt64

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.corpus.blocks import Block, sum_runs
from rubert_jax.corpus.copies import PHRASE_WORDS, keys_of, phrases_of
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

# Hold out this many even from a small corpus, as long as that is no more than a fifth of it.
FEW_DOCUMENTS = 10
MIN_HELDOUT_DOCUMENTS = 2  # a random next sentence comes from another document
MIN_DOCUMENTS = 5 * MIN_HELDOUT_DOCUMENTS

_TICKET = np.dtype([("draw", np.float64), ("block", np.int32), ("document", np.int32), ("words", np.int64)])


class Lottery:
    """Every document draws a number, and the lowest are held out. Only those that can still win are kept."""

    def __init__(self, config: CorpusConfig, *, seed: int) -> None:
        self._config = config
        self._random = np.random.default_rng(seed)
        self._tickets = np.empty(0, _TICKET)
        self._blocks = 0
        self.documents = 0

    def enter(self, block: Block) -> None:
        tickets = np.empty(len(block.document_lengths), _TICKET)
        tickets["draw"] = self._random.random(len(tickets))
        tickets["block"] = self._blocks
        tickets["document"] = np.arange(len(tickets))
        tickets["words"] = sum_runs(block.text.lengths, block.document_lengths)
        self._blocks += 1
        self.documents += len(tickets)
        tickets = np.concatenate([self._tickets, tickets])
        tickets = tickets[np.argsort(tickets["draw"], kind="stable")]
        fitting = np.count_nonzero(np.cumsum(tickets["words"]) <= self._config.heldout_words)
        self._tickets = tickets[: max(fitting, FEW_DOCUMENTS)]

    def winners(self, number: int, block: Block) -> Bool[np.ndarray, "sentences"]:
        """The held-out sentences of the block that was entered `number`-th, once all have been."""
        few = min(FEW_DOCUMENTS, self.documents // 5)
        tickets = self._tickets[: max(round(self._config.heldout_share * self.documents), few)]
        won = np.zeros(len(block.document_lengths), bool)
        won[tickets["document"][tickets["block"] == number]] = True
        return block.each_sentence(won)


class _Watched:
    """Hashes from each held-out block, and which of them the training text has turned out to have."""

    def __init__(self, keys: Sequence[UInt64[np.ndarray, "_"]]) -> None:
        self._keys = keys
        self._distinct = np.unique(np.concatenate(keys))
        self._met = np.zeros(len(self._distinct), bool)

    def meet(self, keys: UInt64[np.ndarray, "keys"]) -> None:
        self._met[pc.index_in(keys, value_set=pa.array(self._distinct)).drop_null().to_numpy()] = True

    def met(self) -> list[Bool[np.ndarray, "_"]]:
        return [self._met[self._distinct.searchsorted(keys)] for keys in self._keys]


class Overlap:
    """Show it all the training text, from any thread; then ask which held-out sentences leak."""

    def __init__(self, heldout: Sequence[Block]) -> None:
        self._heldout = heldout
        phrases, self._lengths = zip(*(phrases_of(block.comparable) for block in heldout), strict=True)
        self._phrases = _Watched(phrases)
        self._sentences = _Watched([keys_of(block).sentences for block in heldout])

    def compare(self, train: Block) -> None:
        self._sentences.meet(keys_of(train).sentences)
        self._phrases.meet(phrases_of(train.comparable)[0])

    def leaks(self) -> list[Bool[np.ndarray, "_"]]:
        """For each held-out block, the sentences that training has too, whole or in part."""
        whole = self._sentences.met()
        in_part = map(_touched_by_phrases, self._phrases.met(), self._lengths)
        either = list(map(np.logical_or, whole, in_part))
        if self._leaves_enough(either):
            return either
        if not self._leaves_enough(whole):
            raise RubertError(
                "the corpus is too small or too repetitive: what was held out is in the training text too"
            )
        log.warning(
            "nearly every held-out sentence shares %d words in a row with the training text, as if made from "
            "a template; only whole repeats are dropped, so held-out scores will flatter the model",
            PHRASE_WORDS,
        )
        return whole

    def _leaves_enough(self, leaks: list[Bool[np.ndarray, "_"]]) -> bool:
        left = (block.select(~leak) for block, leak in zip(self._heldout, leaks, strict=True))
        return sum(len(block.document_lengths) for block in left) >= MIN_HELDOUT_DOCUMENTS


def _touched_by_phrases(
    starts: Bool[np.ndarray, "phrases"], lengths: Int[np.ndarray, "sentences"]
) -> Bool[np.ndarray, "sentences"]:
    covered = np.zeros(lengths.sum(), bool)
    for place in range(PHRASE_WORDS):
        covered[place : place + len(starts)] |= starts
    return sum_runs(covered, lengths) > 0
