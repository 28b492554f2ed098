"""From raw lines to clean sentences: transliteration, the cleaning rules and the filters."""

from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.corpus.blocks import Block, Sentences, sum_runs
from rubert_jax.corpus.language import is_roman_urdu
from rubert_jax.corpus.reading import Batch
from rubert_jax.corpus.report import Losses, Size
from rubert_jax.corpus.rules import RETWEET, RULES
from rubert_jax.corpus.transliteration import Transliterator

# A line longer than any tweet is a paragraph, and is split into its sentences.
PARAGRAPH_CHARACTERS = 400
_SENTENCE_END = r"(\pL{3}[.?!]+[\"”’)]?|[۔؟]+) +([\pL\"“])"
_CUT_RETWEET = rf"^{RETWEET}.{{60,}}(?:…|\.\.\.) *$"


class Cleaned(NamedTuple):
    block: Block
    read: Size
    transliterated_sentences: int
    losses: Losses


def leave_as_is(batch: Batch) -> Block:
    lines = pc.replace_substring_regex(batch.lines, r"[\v\f]", "")  # spaces to Arrow; BERT deletes them
    return Block(Sentences.split(lines), None, batch.document_lengths)


class Cleaner:
    """Call it on batches, from any thread and in any order."""

    def __init__(self, config: CorpusConfig, *, seed: int) -> None:
        self._config = config
        self._seed = seed
        self._load_transliterator = cache(lambda: Transliterator.load(config.lexicons))
        self._transliterating = Lock()  # pure Python: threads would only take turns, and each load a model
        if config.lexicons:
            self._load_transliterator()  # a fault in one should not wait until Urdu script turns up

    def __call__(self, batch: Batch) -> Cleaned:
        config, losses = self._config, Losses()
        standard = config.cleaning == "standard"
        raw, document_lengths = _split_paragraphs(batch) if standard else batch
        read = Size(len(document_lengths), len(raw), int(_count_words(raw).sum()))

        cut_short = _matches(raw, _CUT_RETWEET) & (standard and config.drop_copies)
        urdu = self._to_transliterate(raw)
        if standard and urdu.any():
            # Before transliteration too, which may put a space inside a link or a handle.
            raw = pc.replace_with_mask(raw, urdu, self._apply_rules(raw.filter(urdu), losses))
        lines = self._apply_rules(self._transliterate(raw, urdu, vary=False), losses)
        block = Block(Sentences.split(lines), None, document_lengths)
        if config.vary_spellings and urdu.any():
            varied = self._apply_rules(self._transliterate(raw, urdu, vary=True), Losses())
            block = Block(Sentences.split(varied), block.text, document_lengths)

        block = losses.drop(block, cut_short, "retweet that was cut short")
        letters = sum_runs(_matches(block.text.distinct, r"[\pL\pN]")[block.text.words], block.text.lengths)
        block = losses.drop(block, letters == 0, "no letters or digits left")
        if config.only_roman_urdu:
            block = losses.drop(block, ~block.each_sentence(is_roman_urdu(block)), "not Roman Urdu")
        return Cleaned(block, read, int(urdu.sum()), losses)

    def _to_transliterate(self, lines: pa.StringArray) -> Bool[np.ndarray, "lines"]:
        urdu = _matches(lines, r"\p{Arabic}") & self._config.transliterate
        if self._config.cleaning == "paper" and urdu.any():
            # The paper transliterated its Urdu corpora, and dropped what was left in its Roman Urdu ones.
            # An Urdu letter takes one byte more than an ASCII one, which is a quick way to count them.
            characters = pc.utf8_length(lines).to_numpy()
            letters = (pc.binary_length(lines).to_numpy() - characters)[urdu].sum()
            urdu &= letters > characters.sum() / 3
        return urdu

    def _transliterate(
        self, lines: pa.StringArray, chosen: Bool[np.ndarray, "lines"], *, vary: bool
    ) -> pa.StringArray:
        if not chosen.any():
            return lines
        with self._transliterating:
            urdu = "\n".join(line.replace("\n", " ") for line in lines.filter(chosen).to_pylist())
            roman = self._load_transliterator().transliterate(urdu, seed=self._seed if vary else None)
        return pc.replace_with_mask(lines, chosen, pa.array(roman.split("\n"), pa.string()))

    def _apply_rules(self, lines: pa.StringArray, losses: Losses) -> pa.StringArray:
        for rule in RULES[self._config.cleaning]:
            # Finding that a line has no match is far quicker than copying it unchanged.
            found = _matches(lines, rule.pattern)
            if found.any():
                changed = pc.replace_substring_regex(lines.filter(found), rule.pattern, rule.replacement)
                lines = pc.replace_with_mask(lines, found, changed)
                if rule.removes:
                    losses.removed[rule.removes] += int(found.sum())
        return lines


def _matches(strings: pa.StringArray, pattern: str) -> Bool[np.ndarray, "strings"]:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def _count_words(lines: pa.StringArray) -> Int[np.ndarray, "lines"]:
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)).value_lengths().to_numpy()


def _split_paragraphs(batch: Batch) -> Batch:
    long = pc.greater(pc.utf8_length(batch.lines), PARAGRAPH_CHARACTERS)
    if not long.true_count:
        return batch
    marked = pc.replace_substring_regex(batch.lines.filter(long), _SENTENCE_END, "\\1\n\\2")
    sentences = pc.split_pattern(pc.replace_with_mask(batch.lines, long, marked), "\n")
    return Batch(sentences.flatten(), sum_runs(sentences.value_lengths().to_numpy(), batch.document_lengths))
