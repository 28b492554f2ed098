import numpy as np
import pytest

from rubert_jax.corpus.transliteration.alignment import CHUNKS, align, chunk_text
from rubert_jax.corpus.transliteration.lexicon import BUILT_IN, read_lexicon, usual
from rubert_jax.corpus.transliteration.model import SpellingModel
from rubert_jax.corpus.transliteration.ngrams import EDGE, SLOTS, count_ngrams
from rubert_jax.corpus.transliteration.script import LETTERS


@pytest.fixture(scope="module")
def words():
    lexicon = read_lexicon(BUILT_IN)
    return {word: spellings for word, spellings in lexicon.items() if " " not in word + "".join(spellings)}


def test_alignment_cuts_each_spelling_into_one_chunk_a_letter(words):
    pairs = [(word, usual(spellings)) for word, spellings in words.items() if usual(spellings).isalpha()]
    cuts = {
        pairs[index]: [chunk_text(pair % CHUNKS) for pair in row]
        for indices, rows in align(*zip(*pairs, strict=True))
        for index, row in zip(indices.tolist(), rows.tolist(), strict=True)
    }
    assert len(cuts) > 0.99 * len(pairs)
    assert all("".join(cut) == spelling and len(cut) == len(word) for (word, spelling), cut in cuts.items())
    assert cuts["خبر", "khabar"] == ["kha", "ba", "r"]


def test_what_may_follow_any_state_has_a_total_probability_of_one():
    random = np.random.default_rng(0)
    inner = random.integers(1, 4, (200, 6)) * SLOTS + random.integers(2, size=(200, 6))
    symbols = np.pad(inner, ((0, 0), (1, 1)), constant_values=EDGE)
    ngrams = count_ngrams(symbols.ravel(), np.tile(np.arange(8), 200), random.uniform(0.1, 1, 200).repeat(8))
    states = np.arange(len(ngrams.shorter_states))
    rows, costs = ngrams.find_rows(states.repeat(4), np.tile(np.arange(4), len(states)))
    totals = np.exp(ngrams.log_probabilities[rows] + costs[:, None]).reshape(len(states), -1).sum(axis=1)
    np.testing.assert_allclose(totals, 1, atol=1e-5)


def test_the_model_spells_words_that_were_kept_from_it(words):
    kept = set(list(words)[::10])
    model = SpellingModel({word: words[word] for word in words if word not in kept})
    assert np.mean([usual(spellings) in words[word] for word, spellings in model.spell(kept)]) > 0.55


def test_no_word_vanishes_and_none_depends_on_its_batch(words):
    model = SpellingModel(words)
    odd = [*LETTERS, *(first + second for first in LETTERS for second in LETTERS), "ء" * 32]
    together = dict(model.spell(odd))
    assert all(spelling.isalpha() and spelling.isascii() for word in odd for spelling in together[word])
    assert all(dict(model.spell([word])) == {word: together[word]} for word in odd[::20])
