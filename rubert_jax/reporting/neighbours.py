"""Roman Urdu words and the English words nearest to them, in a trained model's embeddings."""

import difflib
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rubert_jax.model.weights import WORD_EMBEDDINGS, Model

GROUPS, NEIGHBOURS = 12, 3
CANDIDATES = 1500  # the commonest words of each language; a rare word's embedding says little
SHORTEST = 4  # "to", "is" and "the" are words of both languages
MOST_ALIKE = 0.6  # in spelling: "quailty" beside "quality" would show nothing


class Group(NamedTuple):
    words: list[str]  # the Roman Urdu one first
    vectors: Float[np.ndarray, "words hidden"]


def nearest_english(model: Model, english: Collection[str], counts: Int[np.ndarray, " vocab"]) -> list[Group]:
    """The closest groups that share no word. A word is English if the English model has it as a token."""
    tokens = model.tokenizer.tokens
    words = [
        token
        for token in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        if len(tokens[token]) >= SHORTEST and tokens[token].isalpha()
    ]
    urdu, known = (
        [t for t in words if (tokens[t] in english) == side][:CANDIDATES] for side in (False, True)
    )
    if not urdu or len(known) < NEIGHBOURS:
        return []
    vectors = model.weights[WORD_EMBEDDINGS] - model.weights[WORD_EMBEDDINGS][urdu + known].mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors[urdu] @ vectors[known].T
    nearest = np.argsort(-cosines)[:, :NEIGHBOURS]

    groups: list[Group] = []
    shown: set[int] = set()
    for row in np.argsort(-np.take_along_axis(cosines, nearest, 1).mean(1)):
        members = [urdu[row], *(known[column] for column in nearest[row])]
        word, *others = (tokens[member] for member in members)
        if shown.isdisjoint(members) and not difflib.get_close_matches(word, others, cutoff=MOST_ALIKE):
            groups.append(Group([word, *others], vectors[members]))
            shown.update(members)
    return groups[:GROUPS]
