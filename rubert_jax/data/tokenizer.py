"""Text to token ids, in training and in the exported model alike."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from rubert_jax.config.corpus import Cleaning
from rubert_jax.corpus.blocks import Sentences, offsets_of
from rubert_jax.corpus.rules import RULES, Rule, for_oniguruma
from rubert_jax.data.records import Alphabet
from rubert_jax.data.vocabulary import (
    CONTINUATION,
    MAX_WORD_CHARACTERS,
    SPECIAL_TOKENS,
    check_special_tokens,
    read_vocabulary,
)
from rubert_jax.errors import RubertError

_WORDS_PER_PART, _PARTS_PER_CALL = 500, 32  # the tokenizer gives each part of a call to a core


class TextTokenizer:
    """BERT's WordPiece tokenizer, behind the cleaning rules that its corpus went through (if it is ours)."""

    def __init__(
        self,
        tokens: Sequence[str],
        *,
        lowercase: bool,
        cleaning: Cleaning | None = None,
        transliterate: bool = False,
        strip_accents: bool | None = None,
        split_chinese: bool = True,
    ) -> None:
        self.tokens = list(tokens)
        self.lowercase = lowercase
        self.cleaning = cleaning
        self.transliterate = transliterate  # a record of what the corpus went through: `encode` does not
        self._strip_accents = strip_accents
        self._split_chinese = split_chinese
        self._ids = {token: number for number, token in enumerate(tokens)}
        self.unknown = self._ids["[UNK]"]
        self.alphabet = Alphabet(
            pad=self._ids["[PAD]"],
            cls=self._ids["[CLS]"],
            sep=self._ids["[SEP]"],
            mask=self._ids["[MASK]"],
            continues_word=np.array([token.startswith(CONTINUATION) for token in tokens]),
        )

    @classmethod
    def load(cls, folder: Path) -> "TextTokenizer":
        """Ours, or any BERT's. As in transformers, tokenizer_config.json has the last word on case."""
        config, saved = _read_json(folder / "tokenizer_config.json"), _read_json(folder / "tokenizer.json")
        if saved:
            tokens = _tokens_of(saved, folder)
        elif (folder / "vocab.txt").exists():
            tokens = read_vocabulary(folder / "vocab.txt")
        else:
            raise no_tokenizer(folder)
        check_special_tokens(tokens, folder)
        normalizer = saved.get("normalizer") or {}
        return cls(
            tokens,
            lowercase=config.get("do_lower_case", normalizer.get("lowercase", True)),
            cleaning=config.get("rubert_cleaning"),
            transliterate=config.get("rubert_transliterate", False),
            strip_accents=config.get("strip_accents", normalizer.get("strip_accents")),
            split_chinese=config.get("tokenize_chinese_chars", True),
        )

    def save(self, folder: Path, *, max_length: int) -> None:
        config = {
            # BertTokenizer would rebuild the normalizer, and so lose the cleaning rules.
            "tokenizer_class": "PreTrainedTokenizerFast" if self.cleaning else "BertTokenizer",
            "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
            "model_max_length": max_length,
            "do_lower_case": self.lowercase,
            "strip_accents": self._strip_accents,
            "tokenize_chinese_chars": self._split_chinese,
            "rubert_cleaning": self.cleaning,
            "rubert_transliterate": self.transliterate,
            **SPECIAL_TOKENS,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "vocab.txt").write_bytes("".join(f"{token}\n" for token in self.tokens).encode())
        (folder / "tokenizer.json").write_bytes(self._for_raw_text.to_str().encode())
        (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")

    def encode(self, text: str) -> list[int]:
        """Raw text, as the exported tokenizer reads it, without [CLS] and [SEP]. "[MASK]" is the mask."""
        return self._for_raw_text.encode(text, add_special_tokens=False).ids

    def encode_texts(self, texts: Sequence[str]) -> list[Int[np.ndarray, " _"]]:
        """`encode` for each. A text with nothing to clean is only its words, each tokenized once for all."""
        lines = pa.array(texts, pa.string())
        needs_rules = pc.match_substring_regex(lines, self._more_than_words)
        plain = Sentences.split(lines.filter(pc.invert(needs_rules)))
        tokens, lengths = plain.expand(*self.encode_words(plain.distinct.to_pylist()))
        by_word = (tokens[start:end] for start, end in pairwise(offsets_of(lengths).tolist()))
        others = lines.filter(needs_rules).to_pylist()
        whole = iter(self._for_raw_text.encode_batch_fast(others, add_special_tokens=False) if others else ())
        return [np.array(next(whole).ids, np.int32) if x else next(by_word) for x in needs_rules.to_pylist()]

    def encode_words(self, words: list[str]) -> tuple[Int[np.ndarray, "tokens"], Int[np.ndarray, "words"]]:
        """Words that are already clean, to their tokens and how many each has. "[SEP]" is just text."""
        ids: list[int] = []
        counts = [np.zeros(0, int)]
        parts = [words[start : start + _WORDS_PER_PART] for start in range(0, len(words), _WORDS_PER_PART)]
        for start in range(0, len(parts), _PARTS_PER_CALL):
            some = parts[start : start + _PARTS_PER_CALL]
            encodings = self._for_clean_text.encode_batch(some, is_pretokenized=True)
            for part, encoding in zip(some, encodings, strict=True):
                ids += encoding.ids
                counts.append(np.bincount(np.array(encoding.word_ids, int), minlength=len(part)))
        return np.array(ids, np.int32), np.concatenate(counts, dtype=np.int32)

    @property
    def _rules(self) -> tuple[Rule, ...]:
        return RULES[self.cleaning] if self.cleaning else ()

    @cached_property
    def _more_than_words(self) -> str:
        """Matches what a rule changes, the start of a special token, and the spaces that BERT deletes."""
        return "|".join([r"[\[\v\f]", *(f"(?:{rule.pattern})" for rule in self._rules)])

    @cached_property
    def _for_clean_text(self) -> Tokenizer:
        return self._build([])

    @cached_property
    def _for_raw_text(self) -> Tokenizer:
        tokenizer = self._build(
            [normalizers.Replace(Regex(for_oniguruma(pattern)), text) for pattern, text, _ in self._rules]
        )
        tokenizer.add_special_tokens(list(SPECIAL_TOKENS.values()))
        tokenizer.post_processor = processors.TemplateProcessing(
            single="[CLS] $A [SEP]",
            pair="[CLS] $A [SEP] $B:1 [SEP]:1",
            special_tokens=[("[CLS]", self.alphabet.cls), ("[SEP]", self.alphabet.sep)],
        )
        tokenizer.decoder = decoders.WordPiece()
        return tokenizer

    def _build(self, cleaning: list[normalizers.Normalizer]) -> Tokenizer:
        bert = normalizers.BertNormalizer(
            lowercase=self.lowercase,
            strip_accents=self._strip_accents,
            handle_chinese_chars=self._split_chinese,
        )
        tokenizer = Tokenizer(
            models.WordPiece(self._ids, unk_token="[UNK]", max_input_chars_per_word=MAX_WORD_CHARACTERS)
        )
        tokenizer.normalizer = normalizers.Sequence([*cleaning, bert]) if cleaning else bert
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return tokenizer


def no_tokenizer(where: str | Path) -> RubertError:
    return RubertError(f"{where} has no tokenizer: neither vocab.txt nor tokenizer.json is there")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise RubertError(f"{path} is damaged: {error}") from error


def _tokens_of(saved: dict[str, Any], folder: Path) -> list[str]:
    model = saved.get("model", {})
    if model.get("continuing_subword_prefix") != CONTINUATION:
        raise RubertError(f"{folder} has a {model.get('type', 'different')} tokenizer, not BERT's WordPiece")
    tokens = {number: token for token, number in model["vocab"].items()}
    tokens |= {added["id"]: added["content"] for added in saved.get("added_tokens", [])}
    # A vocab.txt that lists a token twice leaves a gap in the ids.
    return [tokens.get(number, f"[gap{number}]") for number in range(max(tokens) + 1)]
