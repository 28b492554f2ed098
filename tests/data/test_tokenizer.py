import json
import os
import string
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.corpus.cleaning import Cleaner, leave_as_is
from rubert_jax.corpus.reading import Batch
from rubert_jax.data.encoding import encode_block
from rubert_jax.data.records import RECORD_TOKENS
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.errors import RubertError

LETTERS = [*string.ascii_letters, *string.digits, *"é😂ہے"]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *LETTERS]
TOKENS += [*(f"##{letter}" for letter in LETTERS), "hai", "Kya", "kya", "##ein"]
KINDS = [(cleaning, lowercase) for cleaning in ("standard", "paper", None) for lowercase in (True, False)]
TOKENIZERS = {kind: TextTokenizer(TOKENS, cleaning=kind[0], lowercase=kind[1]) for kind in KINDS}
RAW = [
    "RT @Ali_9: Kya haal hai?! 😂😂 https://t.co/Ab1 Café mein",
    "\u200bDon't mail ali@example.com ya call 0300-1234567, Rs.1,500\u00a0hai 中文 ہے",
]

_PIECES = (
    "RT rt @ ali Kya hai . : / - + ( ) _ ' 0 3 92 0300 1234567 www com pk http:// t.co é İ ſ K 😂 ہے ۳ 中"
    " & amp; &lt; &#39; <br <a href= >"
)
raw_lines = st.lists(
    st.sampled_from([*_PIECES.split(), *"    \t\x0b\x85\u00a0\u200d\u0301\ufe0f"])
    | st.characters(max_codepoint=0x24F),
    min_size=10,
    max_size=30,
).map("".join)


def batch_of(*documents):
    lines = pa.array([line for document in documents for line in document], pa.string())
    return Batch(lines, np.array([len(document) for document in documents]))


def ids_in_training(line, tokenizer):
    batch = batch_of([line])
    if not tokenizer.cleaning:
        return encode_block(leave_as_is(batch), tokenizer).tokens.tolist()
    config = CorpusConfig(cleaning=tokenizer.cleaning, transliterate=False)
    return encode_block(Cleaner(config, seed=0)(batch).block, tokenizer).tokens.tolist()


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=100)
@given(line=raw_lines)
def test_raw_text_gets_the_ids_that_training_would(kind, line):
    line += " hai"  # or training might drop the line, for want of a letter
    assert TOKENIZERS[kind].encode(line) == ids_in_training(line, TOKENIZERS[kind])


_plain_lines = st.lists(st.sampled_from(["kya", "Hai", "é", "中", "!", "[MASK]", *" \t\r\x0c\x1c\0"])).map(
    "".join
)


@pytest.mark.parametrize("kind", KINDS)
@given(lines=st.lists(raw_lines | _plain_lines, max_size=6))
def test_many_texts_get_the_ids_that_each_would_alone(kind, lines):
    tokenizer = TOKENIZERS[kind]
    assert [ids.tolist() for ids in tokenizer.encode_texts(lines)] == list(map(tokenizer.encode, lines))


_LOAD_IN_TRANSFORMERS = """
import json, sys
sys.modules["torch"] = None  # not needed, and slow to import
from transformers import AutoTokenizer
texts, folders = json.load(sys.stdin)
print(json.dumps([dict(AutoTokenizer.from_pretrained(folder)(*texts)) for folder in folders]))
"""


@pytest.mark.parametrize(
    "python", [sys.executable, os.environ.get("RUBERT_TEST_TRANSFORMERS4")], ids=["5", "4"]
)
def test_transformers_gives_the_ids_that_training_would(python, tmp_path):
    if not python:
        pytest.skip("set RUBERT_TEST_TRANSFORMERS4 to a Python that has transformers 4")
    folders = [tmp_path / str(number) for number in range(len(KINDS))]
    for folder, tokenizer in zip(folders, TOKENIZERS.values(), strict=True):
        tokenizer.save(folder, max_length=512)
        (folder / "config.json").write_text('{"model_type": "bert"}')
    request = json.dumps([[RAW[0], RAW[1] + " [MASK]"], list(map(str, folders))])
    output = subprocess.check_output([python, "-c", _LOAD_IN_TRANSFORMERS], input=request, text=True)
    for encoded, tokenizer in zip(json.loads(output), TOKENIZERS.values(), strict=True):
        first, second = (ids_in_training(line, tokenizer) for line in RAW)
        assert encoded["input_ids"] == [2, *first, 3, *second, 4, 3]
        assert encoded["token_type_ids"] == [0] * (len(first) + 2) + [1] * (len(second) + 2)


@pytest.mark.parametrize("kind", KINDS)
def test_saved_tokenizer_loads_as_it_was(kind, tmp_path):
    TOKENIZERS[kind].save(tmp_path, max_length=128)
    loaded = TextTokenizer.load(tmp_path)
    assert (loaded.tokens, loaded.cleaning, loaded.lowercase) == (TOKENS, *kind)
    assert loaded.encode(RAW[0]) == TOKENIZERS[kind].encode(RAW[0])


@pytest.mark.parametrize("only", ["vocab.txt", "tokenizer.json"])
@pytest.mark.parametrize("lowercase", [True, False])
def test_another_bert_loads_from_either_file_and_its_config_decides_case(only, lowercase, tmp_path):
    TOKENIZERS[None, True].save(tmp_path, max_length=128)
    (tmp_path / ({"vocab.txt", "tokenizer.json"} - {only}).pop()).unlink()
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lowercase}))
    expected = ["kya" if lowercase else "Kya", "@", "hai"]
    assert [TOKENS[i] for i in TextTokenizer.load(tmp_path).encode("Kya @hai")] == expected


def test_a_folder_without_a_bert_tokenizer_is_refused(tmp_path):
    with pytest.raises(RubertError, match="has no tokenizer"):
        TextTokenizer.load(tmp_path)
    (tmp_path / "tokenizer.json").write_text('{"model": {"type": "BPE", "vocab": {}}}')
    with pytest.raises(RubertError, match="BPE tokenizer"):
        TextTokenizer.load(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_mask_is_a_mask_in_a_query_but_only_text_in_a_corpus(kind):
    tokenizer = TOKENIZERS[kind]
    assert tokenizer.encode("kya [MASK] hai") == [TOKENS.index(t) for t in ("kya", "[MASK]", "hai")]
    assert min(ids_in_training("kya [MASK] [SEP] [CLS] [PAD] [UNK] hai", tokenizer)) > 4


sentences = st.builds(
    str.__mul__, st.sampled_from(["hai ", "abcdefg ", "x" * 100 + " ", "a,", "\u200b"]), st.integers(1, 400)
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.lists(sentences, min_size=1, max_size=4), min_size=1, max_size=5))
def test_records_hold_every_token_in_order_in_pieces_of_a_bounded_size(documents):
    tokenizer = TOKENIZERS[None, True]
    records = list(encode_block(leave_as_is(batch_of(*documents)), tokenizer).records(first_document=7))
    found = {}
    for record in records:
        assert record.sentence_lengths.sum() == len(record.tokens) <= 2 * RECORD_TOKENS
        assert record is records[-1] or len(record.tokens) >= RECORD_TOKENS
        pieces = np.split(record.tokens, np.cumsum(record.sentence_lengths)[:-1])
        for piece, document in zip(pieces, record.document_ids, strict=True):
            assert not tokenizer.alphabet.continues_word[piece[0]]
            found.setdefault(document, []).extend(piece)
    expected = filter(None, (tokenizer.encode(" ".join(document)) for document in documents))
    assert found == dict(enumerate(expected, start=7))


def test_records_break_at_the_ends_of_documents_that_fit():
    block = leave_as_is(batch_of(*[["hai " * 70] * 3] * 20))
    records = list(encode_block(block, TOKENIZERS[None, True]).records(first_document=0))
    assert len(records) > 5
    assert sum(len(set(record.document_ids)) for record in records) == 20
