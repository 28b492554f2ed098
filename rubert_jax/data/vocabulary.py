"""Train a WordPiece vocabulary, the same one every time, or read one from a file."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from rubert_jax.corpus.blocks import Sentences, offsets_of
from rubert_jax.corpus.copies import hash_strings
from rubert_jax.errors import RubertError

SPECIAL_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}
CONTINUATION = "##"
MAX_WORD_CHARACTERS = 100  # BERT reads a longer word as [UNK]

# The first two are BertWordPieceTokenizer's defaults.
MIN_FREQUENCY = 2
MAX_CHARACTERS = 1000
# The trainer's time and memory are bounded by these, whatever the size of the corpus.
COUNTED_WORDS = 1_000_000
TRAINER_WORDS = 10_000_000


def train_vocabulary(texts: Iterable[Sentences], *, size: int, lowercase: bool) -> list[str]:
    counts = _normalize(_count(texts), lowercase=lowercase)
    letters = _choose_letters(counts, size=size, lowercase=lowercase)
    known = {letter.removeprefix(CONTINUATION) for letter in letters}
    counts = {word: counts[word] for word in sorted(counts) if known.issuperset(word)}

    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # The trainer breaks ties by token id, and numbers the "##" letters in the order of a hash table.
    # Numbering them here, by passing them as special tokens, is what makes it repeatable.
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=MIN_FREQUENCY,
        special_tokens=[*SPECIAL_TOKENS.values(), *letters],
        show_progress=False,
    )
    tokenizer.train_from_iterator(_spell_out(counts, size=size), trainer)
    ids = tokenizer.get_vocab()
    return sorted(ids, key=ids.__getitem__)


def read_vocabulary(path: Path) -> list[str]:
    """One token a line, its id the line's number."""
    try:
        return path.read_text(encoding="utf-8-sig").rstrip(" \t\n").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise RubertError(f"cannot read the vocabulary {path}: {reason}") from error


def check_special_tokens(tokens: list[str], origin: Path) -> None:
    if missing := [token for token in SPECIAL_TOKENS.values() if token not in tokens]:
        raise RubertError(
            f"{origin} is not a BERT vocabulary of one token a line: it lacks {' '.join(missing)}"
        )


def read_own_vocabulary(file: str) -> list[str]:
    path = Path(file).expanduser()
    tokens = [token.strip(" \t") for token in read_vocabulary(path)]
    check_special_tokens(tokens, path)
    lines: dict[str, int] = {}
    for line, token in enumerate(tokens, start=1):
        if not token:
            raise RubertError(f"{path}: line {line} is empty, which leaves the ids after it in doubt")
        if lines.setdefault(token, line) != line:
            raise RubertError(f"{path}: {token!r} is on both line {lines[token]} and line {line}")
    return tokens


def _count(texts: Iterable[Sentences]) -> pa.Table:
    """Exact, until there are so many distinct words that the rarest have to be forgotten."""

    def merge(tables: list[pa.Table]) -> pa.Table:
        summed = pa.concat_tables(tables).group_by("word", use_threads=False).aggregate([("count", "sum")])
        return _commonest(summed.rename_columns({"count_sum": "count"}))

    tables = []
    for text in texts:
        counts = np.bincount(text.words, minlength=len(text.distinct))
        short = pc.less_equal(pc.utf8_length(text.distinct), MAX_WORD_CHARACTERS)
        tables.append(pa.table({"word": text.distinct, "count": counts}).filter(short))
        if sum(map(len, tables)) > 4 * COUNTED_WORDS:
            tables = [merge(tables)]
    return merge(tables)


def _commonest(table: pa.Table) -> pa.Table:
    if len(table) <= COUNTED_WORDS:
        return table
    # Ties go by hash, so that they favour neither the first source nor the start of the alphabet.
    hashes = hash_strings(table["word"].combine_chunks())
    return table.take(np.lexsort([hashes, -table["count"].to_numpy()])[:COUNTED_WORDS])


def _normalize(table: pa.Table, *, lowercase: bool) -> dict[str, int]:
    """Counts of words as BERT sees them: normalized, and parted from their punctuation."""
    normalizer, splitter = normalizers.BertNormalizer(lowercase=lowercase), pre_tokenizers.BertPreTokenizer()
    counts: defaultdict[str, int] = defaultdict(int)
    for raw, count in zip(table["word"].to_pylist(), table["count"].to_pylist(), strict=True):
        if raw.isascii() and raw.isalnum():
            counts[raw.lower() if lowercase else raw] += count
        else:
            for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(raw)):
                counts[word] += count
    return counts


def _choose_letters(counts: dict[str, int], *, size: int, lowercase: bool) -> list[str]:
    """The one-character tokens: all of ASCII, so that plain text is never [UNK], and the commonest others."""
    always = (
        string.digits + (string.ascii_lowercase if lowercase else string.ascii_letters) + string.punctuation
    )
    others: Counter[str] = Counter()
    for word, count in counts.items():
        if not word.isascii():
            others.update({character: count for character in word if not character.isascii()})
    ranked = sorted(others, key=lambda character: (-others[character], character))
    room = min(MAX_CHARACTERS - len(always), size // 16)
    characters = sorted([*always, *(c for c in ranked[:room] if others[c] >= MIN_FREQUENCY)])
    splitter = pre_tokenizers.BertPreTokenizer()
    inside_words = [c for c in characters if len(splitter.pre_tokenize_str(c + c)) == 1]
    return characters + [CONTINUATION + character for character in inside_words]


def _spell_out(counts: dict[str, int], *, size: int) -> Iterator[str]:
    """The trainer takes only text, so repeat each word by its count, in `TRAINER_WORDS` words at most."""
    repeats = np.array(list(counts.values()), np.int64)
    if repeats.sum() > TRAINER_WORDS:
        # Each merge takes as many characters out of the text as its pair has occurrences, so the last one
        # has at most characters / merges. A word that common is a whole token, however much commoner it is.
        characters = sum(len(word) * count for word, count in counts.items())
        repeats = np.minimum(repeats, 2 * characters // size)
        # Rounding the running total keeps a fair sample of the rare words.
        totals = offsets_of(repeats)
        repeats = np.diff((totals * min(1, TRAINER_WORDS / totals[-1])).astype(np.int64))
    for word, count in zip(counts, repeats.tolist(), strict=True):
        yield f"{word} " * count
