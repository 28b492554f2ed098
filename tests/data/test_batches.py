"""Pairs, packing and masks. Most tests give every token of the text its own id, to trace where it went."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import Batches, every_row
from rubert_jax.data.packing import assign_rows, pack_sequences
from rubert_jax.data.pairs import Pool, balanced_pairs
from rubert_jax.data.paper_pairs import paper_pairs
from rubert_jax.data.records import Alphabet, Record, Share, Split
from rubert_jax.data.rows import EMPTY, join_rows, to_arrays
from tests import small

FIRST_WORD = 4


def corpus(documents, seed=0):
    """`documents` are lists of sentence lengths. A quarter of the tokens continue a word."""
    lengths = np.concatenate(documents)
    continues = np.random.default_rng(seed).random(FIRST_WORD + lengths.sum()) < 0.25
    continues[:FIRST_WORD] = continues[FIRST_WORD + lengths.cumsum() - lengths] = False
    ids = np.arange(len(documents)).repeat([len(document) for document in documents])
    return Record(FIRST_WORD + np.arange(lengths.sum()), lengths, ids), Alphabet(0, 1, 2, 3, continues)


def made_up(most_sentences, count=4000):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, most_sentences + 1, count)
    return corpus([2 + rng.geometric(0.07, size) for size in sizes])


def unmasked(batch):
    ids = batch.tokens.ids.copy()
    rows, slots = np.nonzero(batch.masked_labels != EMPTY)
    ids[rows, batch.masked_places[rows, slots]] = batch.masked_labels[rows, slots]
    return ids


DOCUMENTS = st.lists(st.lists(st.integers(1, 70), min_size=1, max_size=5), min_size=1, max_size=30)


@given(DOCUMENTS, st.integers(16, 64), st.integers(0, 1000))
def test_a_true_pair_goes_on_where_it_left_off_and_a_random_one_is_from_another_document(
    documents, length, seed
):
    record, alphabet = corpus(documents, seed)
    document_of = record.document_ids.repeat(record.sentence_lengths)
    pairs = balanced_pairs(Pool.of([record]), alphabet, length, np.random.default_rng(seed))
    assert pairs.lengths.max() <= length
    for first, first_length, second, second_length, label in zip(*pairs, strict=True):
        assert (label == EMPTY) == (second_length == 0)
        if label == 0:
            assert second == first + first_length
            assert document_of[first] == document_of[second + second_length - 1]
        elif label == 1:
            assert document_of[first] != document_of[second]
        assert label == EMPTY or not alphabet.continues_word[record.tokens[second]]


@pytest.mark.parametrize("most_sentences", [1, 3, 30], ids=["tweets", "comments", "articles"])
def test_half_of_the_pairs_are_true_and_length_does_not_tell_which(most_sentences):
    record, alphabet = made_up(most_sentences)
    pairs = balanced_pairs(Pool.of([record]), alphabet, 128, np.random.default_rng(0))
    labelled = pairs.labels != EMPTY
    labels = pairs.labels[labelled]
    assert labels.mean() == pytest.approx(0.5, abs=0.01)
    first, second = pairs.first_lengths[labelled], pairs.second_lengths[labelled]
    for clue in (first, second, first + second, first - second, abs(first - second)):
        best_rule = max(abs(((clue > bound) == labels).mean() - 0.5) for bound in np.unique(clue))
        assert best_rule < 0.04


def test_the_papers_pairs_on_tweets_are_all_random_as_in_googles_script():
    record, alphabet = made_up(1)
    assert paper_pairs(Pool.of([record]), alphabet, 128, np.random.default_rng(0)).labels.all()
    record, alphabet = made_up(60, count=300)
    pairs = paper_pairs(Pool.of([record]), alphabet, 128, np.random.default_rng(0))
    assert 0.5 < pairs.labels.mean() < 0.65
    assert pairs.lengths.max() == 128


@given(st.lists(st.integers(3, 40), min_size=1, max_size=200), st.integers(1, 8))
def test_packing_puts_every_pair_in_one_row_that_has_room(lengths, most):
    lengths = np.array(lengths)
    rows = assign_rows(lengths, 40, most)
    assert sorted(rows[rows != EMPTY]) == list(range(len(lengths)))
    assert np.where(rows != EMPTY, lengths[rows], 0).sum(1).max() <= 40


@given(DOCUMENTS, st.booleans(), st.sampled_from(["balanced", "paper"]))
def test_each_packed_pair_has_its_own_cls_positions_and_types(documents, pack, pairs):
    record, alphabet = corpus(documents)
    batch = every_row([record], alphabet, ExampleConfig(length=48, pack=pack, pairs=pairs), seed=0)
    for ids, (_, types, positions, segments), cls_places in zip(
        unmasked(batch), zip(*batch.tokens, strict=True), batch.cls_places, strict=True
    ):
        assert (ids[segments == 0] == alphabet.pad).all()
        for slot in range(segments.max()):
            own = np.flatnonzero(segments == slot + 1)
            assert (own == cls_places[slot] + positions[own]).all()
            assert (ids[own[0]], ids[own[-1]], positions[own[0]]) == (alphabet.cls, alphabet.sep, 0)
            assert (types[own] == (own > own[ids[own] == alphabet.sep][0])).all()


def test_single_sequences_are_cut_to_fit_and_can_be_found_again():
    sequences = [np.arange(10, 13), np.arange(20, 60), np.arange(0)]
    tokens, cls_places, which = pack_sequences(sequences, small.TOKENIZER.alphabet, 16, 4)
    for row, slot in np.argwhere(which != EMPTY):
        wanted = sequences[which[row, slot]][:14]
        assert tokens.ids[row, cls_places[row, slot] + 1 :][: len(wanted)].tolist() == wanted.tolist()
    assert sorted(which[which != EMPTY]) == [0, 1, 2]


def test_masks_are_berts_and_rows_are_full():
    record, alphabet = made_up(3)
    batch = every_row([record], alphabet, ExampleConfig(), seed=0)
    real, filled = batch.tokens.segment_ids > 0, batch.masked_labels != EMPTY
    assert real.mean() > 0.97
    assert filled.sum() / real.sum() == pytest.approx(0.15, abs=0.003)
    assert batch.masked_labels[filled].min() >= FIRST_WORD
    shown = np.take_along_axis(batch.tokens.ids, batch.masked_places, 1)[filled]
    assert (shown == alphabet.mask).mean() == pytest.approx(0.8, abs=0.01)
    assert (shown == batch.masked_labels[filled]).mean() == pytest.approx(0.1, abs=0.01)
    seen = unmasked(batch)
    seen = seen[seen >= FIRST_WORD]
    assert len(set(seen)) == len(seen) > 0.999 * len(record.tokens)


def same(a, b):
    return all((x == y).all() for x, y in zip(to_arrays(a), to_arrays(b), strict=True))


@given(st.integers(0, 10**6), st.integers(1, 199))
def test_a_batch_depends_on_nothing_but_seed_and_step(step, cut):
    walked = small.batches(200)
    walked.at(0)
    by_hosts = [small.batches(200).at(step, rows) for rows in (range(cut), range(cut, 200))]
    assert same(walked.at(step), join_rows(by_hosts))
    assert not same(walked.at(step), small.batches(200, seed=1).at(step))


def test_every_epoch_draws_new_pairs_and_masks_and_no_text_is_starved():
    record, alphabet = made_up(3, count=600)
    cuts = np.flatnonzero(np.diff(record.document_ids // 10)) + 1
    tokens = np.split(record.tokens, record.sentence_lengths.cumsum()[cuts - 1])
    records = list(
        map(Record, tokens, np.split(record.sentence_lengths, cuts), np.split(record.document_ids, cuts))
    )
    batch = Batches(Split(records, [Share(60, 1.0)]), alphabet, ExampleConfig(), batch_size=4096, seed=0).at(
        0
    )
    times = np.bincount(unmasked(batch).ravel())[FIRST_WORD:]
    assert times.min() > 0.6 * times.mean()
    assert len(set(batch.masked_labels.ravel())) > 0.95 * len(record.tokens)
