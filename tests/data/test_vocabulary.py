import random
import string

import pyarrow as pa
import pytest
from tokenizers import BertWordPieceTokenizer

from rubert_jax.corpus.blocks import Sentences
from rubert_jax.data import vocabulary
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import read_own_vocabulary, train_vocabulary
from rubert_jax.errors import RubertError

SPECIALS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"


def train(*texts, size=1000, lowercase=True):
    return train_vocabulary((Sentences.split(pa.array([t])) for t in texts), size=size, lowercase=lowercase)


def text_full_of_ties(seed=0):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abdehikmnrstuyñé😂", k=draw.randint(2, 6))) for _ in range(4000))


def test_same_text_gives_the_same_vocabulary_of_the_size_asked_for():
    first, *others = (train(text_full_of_ties(), size=600) for _ in range(4))
    assert len(set(first)) == len(first) == 600
    assert all(other == first for other in others)


def test_a_small_corpus_gives_fewer_tokens_and_plain_text_is_still_never_unknown():
    tokens = train("Acha, acha! ACHA hai hai kam")
    assert len(tokens) < 200 and {"acha", "hai"} <= set(tokens) and "kam" not in tokens
    tokenizer = TextTokenizer(tokens, lowercase=True)
    assert tokenizer.unknown not in tokenizer.encode(string.printable)


def test_a_cased_vocabulary_keeps_capitals_and_accents():
    assert {"Lahore", "lahore", "café", "##Z"} <= set(train("Lahore lahore café " * 2, lowercase=False))


def test_common_words_survive_the_limits_that_bound_memory(monkeypatch):
    monkeypatch.setattr(vocabulary, "COUNTED_WORDS", 500)
    monkeypatch.setattr(vocabulary, "TRAINER_WORDS", 900)
    texts = [text_full_of_ties(seed) + " pakistan zindabad" * 300 for seed in range(4)]
    assert {"pakistan", "zindabad"} <= set(train(*texts, size=300))


def test_vocabulary_is_nearly_that_of_the_papers_trainer(data_folder):
    path = data_folder / "raw" / "Roman_Urdu_Sentences.txt"
    reference = BertWordPieceTokenizer()
    reference.train(str(path), vocab_size=8000, show_progress=False)
    ours = train(path.read_text(encoding="utf-8"), size=8000)
    assert len(set(ours) & set(reference.get_vocab())) > 0.97 * 8000


def test_own_vocabulary_reads_the_same_as_windows_saves_it(tmp_path):
    path = tmp_path / "vocab.txt"
    path.write_text(SPECIALS + "hai \n##n\n\n \n", encoding="utf-8-sig", newline="\r\n")
    assert read_own_vocabulary(str(path)) == [*SPECIALS.split(), "hai", "##n"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the vocabulary"),
        (SPECIALS.encode("utf-16"), "not UTF-8"),
        (b"[PAD]\n[UNK]\n[CLS]\nhai\n", r"lacks \[SEP\] \[MASK\]"),
        (SPECIALS.encode() + b"hai\nho\nhai\n", "'hai' is on both line 6 and line 8"),
        (SPECIALS.encode() + b"\nhai\n", "line 6 is empty"),
    ],
)
def test_a_faulty_vocabulary_is_refused_with_the_cause(content, message, tmp_path):
    if content:
        (tmp_path / "vocab.txt").write_bytes(content)
    with pytest.raises(RubertError, match=message):
        read_own_vocabulary(str(tmp_path / "vocab.txt"))
