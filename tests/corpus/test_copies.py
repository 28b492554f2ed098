import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.corpus.blocks import Block, Sentences
from rubert_jax.corpus.copies import CopyFilter, Seen, keys_of
from rubert_jax.corpus.heldout import Overlap
from rubert_jax.corpus.report import Losses

LONG = "kal raat shehar mein bohat tez barish hui aur bijli chali gayi"


def block_of(*documents):
    lines = pa.array([line for document in documents for line in document], pa.string())
    return Block(Sentences.split(lines), None, np.array([len(document) for document in documents]))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 40) | st.integers(2**64 - 3, 2**64 - 1), max_size=20)))
def test_seen_agrees_with_a_set(calls):
    seen, reference = Seen(), set()
    for keys in calls:
        expected = []
        for key in keys:
            expected.append(key in reference)
            reference.add(key)
        assert seen.add(np.array(keys, np.uint64)).tolist() == expected


@pytest.mark.parametrize(
    "copy", [["KYA HAAL HAI"], ["kya,haal...hai?! 😂"], ["kyá ha'al", "hai"], ["𝐤𝐲𝐚 haal-hai"]]
)
def test_a_copy_is_found_whatever_its_case_punctuation_or_line_breaks(copy):
    original, changed, other = keys_of(block_of(["kya haal hai"], copy, ["kya haal tha"])).documents
    assert original == changed != other


def test_a_long_sentence_is_kept_once_but_a_short_one_may_recur():
    copy_filter, losses = CopyFilter(), Losses()
    blocks = [block_of([LONG, "shukriya"]), block_of(["suno", LONG.upper(), "shukriya"], [LONG, "Shukriya!"])]
    first, second = (copy_filter(block, keys_of(block), losses) for block in blocks)
    assert (first.text.lengths.tolist(), second.text.lengths.tolist()) == ([12, 1], [1, 1])
    assert {reason: size.sentences for reason, size in losses.dropped.items()} == {
        "copy of an earlier document": 2,
        "copy of an earlier sentence": 1,
    }


def test_heldout_sentences_that_training_has_in_whole_or_in_part_are_found():
    heldout = block_of(
        ["Shukriya!", "yeh nayi baat hai"],
        ["rt ali Kal raat,shehar mein bohat tez barish hui au"],
        ["shehar mein bohat tez", "barish hui aur bijli", "phir subah hui"],
        ["kal raat shehar mein bohat tez barish nahi hui"],
    )
    overlap = Overlap([heldout])
    overlap.compare(block_of([LONG]))
    overlap.compare(block_of(["acha", "shukriya"]))
    assert overlap.leaks()[0].tolist() == [True, False, True, True, True, False, False]
