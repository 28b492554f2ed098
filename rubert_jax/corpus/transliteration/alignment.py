"""Which Roman letters each Urdu letter stands for, learnt by expectation-maximisation from whole words."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.corpus.transliteration.script import LETTERS

LONGEST_CHUNK = 3  # Roman letters for one Urdu letter; a silent letter has none
CHUNKS = 27**LONGEST_CHUNK  # a chunk is a number in base 27, with a to z as the digits 1 to 26
PAIRS = (len(LETTERS) + 1) * CHUNKS
ROUNDS = 4
MOST_WORDS_TO_LEARN_FROM = 10_000  # the table of pairs is small, so a sample of a large lexicon settles it

_LETTER_IDS = np.zeros(0x700, np.int32)
_LETTER_IDS[[ord(letter) for letter in LETTERS]] = np.arange(1, len(LETTERS) + 1)

# The pair `letter * CHUNKS + chunk` for each Urdu letter, chunk length and place where the chunk ends.
Lattice = Int[np.ndarray, "letters sizes ends words"]


def letter_ids(words: Sequence[str]) -> Int[np.ndarray, "words letters"]:
    """Number the letters of equally long words from 1; 0 is kept for a word's edge."""
    return _LETTER_IDS[np.frombuffer("".join(words).encode("utf-16-le"), "<u2")].reshape(len(words), -1)


def chunk_text(chunk: int) -> str:
    return chunk_text(chunk // 27) + chr(96 + chunk % 27) if chunk else ""


def align(
    words: Sequence[str], spellings: Sequence[str]
) -> list[tuple[Int[np.ndarray, " words"], Int[np.ndarray, "words letters"]]]:
    """Cut each spelling (a to z only) into one chunk for each letter of its word.

    Returns groups of equally long words: their indices, and their pairs `letter * CHUNKS + chunk`.
    A spelling that is too long for its word is left out.
    """
    shapes = defaultdict(list)
    for index, (word, spelling) in enumerate(zip(words, spellings, strict=True)):
        if len(spelling) <= LONGEST_CHUNK * len(word):
            shapes[len(word), len(spelling)].append(index)
    groups = list(shapes.values())
    lattices = [_lattice([words[i] for i in group], [spellings[i] for i in group]) for group in groups]
    stride = 1 + len(words) // MOST_WORDS_TO_LEARN_FROM
    sample = [np.ascontiguousarray(lattice[..., ::stride]) for lattice in lattices]
    seen = np.concatenate([lattice.ravel() for lattice in sample])

    prior = _syllable_prior()
    weights = np.tile(prior, len(LETTERS) + 1)
    for _ in range(ROUNDS):
        expected = np.concatenate([_posteriors(weights[lattice]).ravel() for lattice in sample])
        counts = np.bincount(seen, expected, PAIRS).reshape(-1, CHUNKS) * prior + 1e-6
        weights = (counts / counts.sum(axis=1, keepdims=True)).ravel()
    return [
        (np.array(group), _best_path(lattice, weights))
        for group, lattice in zip(groups, lattices, strict=True)
    ]


def _syllable_prior() -> Float[np.ndarray, " chunks"]:
    """Urdu leaves short vowels unwritten. Giving them to the consonant before keeps the cuts consistent."""
    digits = np.arange(CHUNKS)[:, None] // 27 ** np.arange(LONGEST_CHUNK)[::-1] % 27
    vowel = np.isin(digits, [ord(letter) - 96 for letter in "aeiou"])
    consonant = (digits > 0) & ~vowel
    prior = np.where((vowel[:, :-1] & consonant[:, 1:]).any(axis=1), 0.1, 1.0)
    return prior * 0.3 ** np.maximum(consonant.sum(axis=1) - 1, 0)


def _lattice(words: Sequence[str], spellings: Sequence[str]) -> Lattice:
    digits = np.frombuffer("".join(spellings).encode(), np.uint8).reshape(len(words), -1).T - 96
    chunks = np.zeros((LONGEST_CHUNK + 1, len(digits) + 1, len(words)), np.int32)
    for size in range(1, LONGEST_CHUNK + 1):
        chunks[size, 1:] = chunks[size - 1, :-1] * 27 + digits
    return letter_ids(words).T[:, None, None, :] * CHUNKS + chunks


def _posteriors(
    weights: Float[np.ndarray, "letters sizes ends words"],
) -> Float[np.ndarray, "letters sizes ends words"]:
    """Forward-backward: how likely each edge is to lie on its word's path."""
    letters, sizes, ends, words = weights.shape
    through = np.zeros_like(weights)
    forward = np.zeros((ends, words))
    forward[0] = 1
    for letter in range(letters):
        for size in range(min(sizes, ends)):
            through[letter, size, size:] = forward[: ends - size] * weights[letter, size, size:]
        forward = through[letter].sum(axis=0)
    backward = np.zeros((ends, words))
    backward[-1] = 1 / np.maximum(forward[-1], 1e-300)
    for letter in reversed(range(letters)):
        through[letter] *= backward
        onward = weights[letter] * backward
        backward = onward[0]
        for size in range(1, min(sizes, ends)):
            backward[:-size] += onward[size, size:]
    return through


def _best_path(lattice: Lattice, weights: Float[np.ndarray, " pairs"]) -> Int[np.ndarray, "words letters"]:
    letters, sizes, ends, words = lattice.shape
    best = np.zeros((ends, words))
    best[0] = 1
    best_sizes = []
    for letter in range(letters):
        arriving = np.zeros((sizes, ends, words))
        for size in range(min(sizes, ends)):
            arriving[size, size:] = best[: ends - size] * weights[lattice[letter, size, size:]]
        best = arriving.max(axis=0)
        best_sizes.append(arriving.argmax(axis=0))
    path = np.empty((words, letters), np.int64)
    word, end = np.arange(words), np.full(words, ends - 1)
    for letter in reversed(range(letters)):
        chosen = best_sizes[letter][end, word]
        path[:, letter] = lattice[letter, chosen, end, word]
        end -= chosen
    return path
