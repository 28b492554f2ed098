import json
import logging
import os
import random
import re
import signal
import string
import subprocess
import sys
from itertools import count

import numpy as np
import pytest

import rubert_jax
from rubert_jax.config.corpus import CorpusConfig, VocabularyConfig
from rubert_jax.config.source import Source
from rubert_jax.corpus import reading
from rubert_jax.data import dataset
from rubert_jax.data.dataset import open_split, write_dataset
from rubert_jax.data.preparation import describe_inputs, prepare, tokenize_sources
from rubert_jax.data.records import Record
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.errors import RubertError

WORDS = [
    a + b + c for a in ("ka", "mu", "sha", "be", "to") for b in "rlnmdz" for c in ("a", "ein", "i", "on")
]


def sentences(number, seed=0, words=12):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS, k=words)) for _ in range(number)]


@pytest.fixture
def source(tmp_path):
    """Writes a file of one document a line, unless told otherwise."""
    names = count()

    def write(lines, **options):
        path = tmp_path / f"source{next(names)}.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        return Source(**{"path": str(path), "documents": "lines", **options})

    return write


@pytest.fixture
def run(tmp_path):
    names = count()

    def run(*sources, seed=0, lowercase=True, vocabulary=None, **settings):
        folder = tmp_path / f"run{next(names)}"
        corpus = CorpusConfig(sources=sources, **settings)
        prepare(corpus, VocabularyConfig(size=400, file=vocabulary), folder, seed=seed, lowercase=lowercase)
        return folder

    return run


def decode(records, tokenizer):
    documents = {}
    for record in records:
        pieces = np.split(record.tokens, np.cumsum(record.sentence_lengths)[:-1])
        for piece, document in zip(pieces, record.document_ids, strict=True):
            text = " ".join(tokenizer.tokens[token] for token in piece).replace(" ##", "")
            documents.setdefault(document, []).append(text)
    return list(documents.values())


def documents_in(folder, split):
    return decode(open_split(folder / "dataset", split).records, TextTokenizer.load(folder / "tokenizer"))


def lines_in(folder, split):
    return [line for document in documents_in(folder, split) for line in document]


def report_in(folder):
    return json.loads((folder / "corpus.json").read_text())


def test_every_document_lands_whole_in_one_split_across_blocks_and_shards(source, run, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 3000)
    monkeypatch.setattr(dataset, "RECORDS_PER_SHARD", 4)
    documents = [sentences(1 + seed % 5, seed) for seed in range(200)]
    folder = run(source(["\n".join(d) + "\n" for d in documents], documents="blank-lines"), heldout_share=0.1)
    train, heldout = documents_in(folder, "train"), documents_in(folder, "heldout")
    assert len(heldout) == 20
    assert train == [document for document in documents if document not in heldout]
    assert sorted(train + heldout) == sorted(documents)
    assert sorted(path.name for path in folder.iterdir()) == ["corpus.json", "dataset", "tokenizer"]


def test_private_details_reach_no_file(source, run):
    private = "@qqhandle https://qq.example/qqpath qqmail@example.com 0300-7777777"
    folder = run(source([f"{line} {private}" for line in sentences(50)]))
    assert sorted(lines_in(folder, "train") + lines_in(folder, "heldout")) == sorted(sentences(50))
    assert not re.search("qq|77", (folder / "tokenizer" / "vocab.txt").read_text())


@pytest.mark.parametrize("settings", [{}, {"cleaning": "paper"}, {"drop_copies": False}])
def test_no_heldout_text_is_trained_on_however_it_was_copied(settings, source, run):
    originals = sentences(150, words=16)
    copies = [f"RT @user{n}: {line.upper().replace(' ', ', ', 3)}!!" for n, line in enumerate(originals[:40])]
    copies += [f"RT @user: {line[:-9]}…" for line in originals[40:80]]
    copies += [f"dekho {line} wah" for line in originals[80:120]]
    folder = run(source(originals), source(copies), heldout_share=0.3, **settings)

    def phrases(split):
        lines = [re.findall("[a-z]+", line) for line in lines_in(folder, split)]
        return {tuple(words[start : start + 8]) for words in lines for start in range(len(words) - 7)}

    assert phrases("heldout") and not phrases("heldout") & phrases("train")


def test_varied_spellings_do_not_hide_a_copy(source, run):
    draw = random.Random(0)
    words = ["نہیں", "ہے", "میں", "بہت", "کیا", "یہ", "وہ", "اچھا", "مجھے", "کیوں"]
    lines = [" ".join(draw.choices(words, k=30)) for _ in range(60)]
    copies = [f"دیکھو {line}" for line in lines[:40]]
    plain, varied = (run(source(lines + copies), heldout_share=0.3, vary_spellings=v) for v in (False, True))
    assert lines_in(plain, "train") != lines_in(varied, "train")
    assert report_in(plain)["total"]["dropped"] == report_in(varied)["total"]["dropped"] != {}


def test_vocabulary_is_not_trained_on_heldout_text(source, run):
    names = [f"zq{a}{b}" for a in "bcdfg" for b in "hjkpvwxy"]
    folder = run(source([f"{name} {name} {name}" for name in names]))
    tokens = set(TextTokenizer.load(folder / "tokenizer").tokens)
    assert tokens >= {line.split()[0] for line in lines_in(folder, "train")}
    assert not tokens & {line.split()[0] for line in lines_in(folder, "heldout")}


def test_heldout_set_follows_the_seed_and_is_neither_empty_nor_huge(source, run):
    large = source(sentences(1000))
    one, other = (lines_in(run(large, seed=seed, heldout_words=150), "heldout") for seed in (0, 1))
    assert len(one) == len(other) == 150 // 12 and one != other
    assert len(lines_in(run(source(sentences(10))), "heldout")) == 2


@pytest.mark.parametrize("separator", ["\n", " "])
def test_one_long_book_can_be_prepared(separator, source, run, monkeypatch):
    monkeypatch.setattr(reading, "DOCUMENT_CHARACTERS", 1000)
    folder = run(source([separator.join(sentences(300))], documents="blank-lines"))
    assert report_in(folder)["total"]["words"] == 300 * 12
    assert 0 < report_in(folder)["total"]["heldout"]["words"] < 300 * 12 / 4


def test_text_from_a_template_is_prepared_with_a_warning(source, run, caplog):
    folder = run(source([f"yeh aik bohat hi lamba jumla hai jis ka number {n} hai" for n in range(100)]))
    assert len(lines_in(folder, "heldout")) == 10 and "template" in caplog.text


def test_report_and_shares_describe_each_source(source, run, caplog):
    caplog.set_level(logging.INFO, "rubert_jax")
    tweets = source(sentences(100) + sentences(7), name="tweets", weight=3)
    news = source(sentences(400, seed=1), name="news", documents="running", weight=0.5)
    folder = run(tweets, source(["😂"], name="emoji"), news)

    first, _, last = report_in(folder)["sources"]
    assert (first["name"], first["sentences"], first["words"], last["words"]) == ("tweets", 100, 1200, 4800)
    assert first["dropped"] == {"copy of an earlier document": {"documents": 7, "sentences": 7, "words": 84}}
    assert re.search(r"tweets +107 +1,284 +100 +100 +1,200 +3\n", caplog.text)
    for line in ("news: read as running sentences", "emoji gave no text", "dropped 7 sentences (84 words)"):
        assert line in caplog.text

    records, shares = open_split(folder / "dataset", "train")
    assert [share.weight for share in shares] == [3, 0.5]
    assert sum(share.records for share in shares) == len(records)
    assert sum(len(r.sentence_lengths) for r in records[: shares[0].records]) == first["train"]["sentences"]
    assert [share.weight for share in open_split(folder / "dataset", "heldout").shares] == [1]


_SCRIPT = """
import os, sys, pathlib
os.cpu_count = lambda: 1
from rubert_jax.data.preparation import CorpusConfig, VocabularyConfig, prepare
corpus = CorpusConfig(sources={"path": sys.argv[1], "documents": "lines"})
prepare(corpus, VocabularyConfig(size=400), pathlib.Path(sys.argv[2]), seed=0, lowercase=True)
assert not {"jax", "tensorflow", "transformers"} & set(sys.modules)
"""


def test_a_bare_script_on_one_core_without_jax_or_tensorflow_writes_the_same_data(source, run, tmp_path):
    text = source(sentences(300))
    command = [sys.executable, "-c", _SCRIPT, text.path, tmp_path / "other"]
    subprocess.run(command, check=True, env=os.environ | {"RAYON_NUM_THREADS": "1"})
    here, there = (
        [(folder / "tokenizer" / "vocab.txt").read_bytes(), *open_split(folder / "dataset", "train").records]
        for folder in (run(text), tmp_path / "other")
    )
    np.testing.assert_equal(here, there)


_KILLED_SCRIPT = """
import os, signal, sys, rubert_jax
from rubert_jax.data import preparation
records = preparation._Recorder.records
def until_killed(recorder, blocks):
    yield from records(recorder, blocks)
    os.kill(os.getpid(), signal.SIGKILL)
preparation._Recorder.records = until_killed
rubert_jax.prepare(sys.argv[1], {"corpus.sources": sys.argv[2], "output": sys.argv[3]})
"""


def test_a_killed_prepare_leaves_nothing_that_counts_as_finished(source, minute_config, tmp_path):
    text, output = source(sentences(300)).path, tmp_path / "killed"
    killed = subprocess.run([sys.executable, "-c", _KILLED_SCRIPT, minute_config, text, output])
    assert killed.returncode == -signal.SIGKILL and list(output.rglob("*array_record*"))
    assert not (output / "dataset").exists()
    rubert_jax.prepare(minute_config, {"corpus.sources": text, "output": output})
    assert sorted(lines_in(output, "train") + lines_in(output, "heldout")) == sorted(sentences(300))
    assert {file.parent.name for file in output.rglob("*array_record*")} == {"dataset"}


def test_a_split_past_1000_mib_needs_no_tensorflow(tmp_path):
    mebibyte = Record(np.zeros(2**18, np.int32), np.array([2**18], np.int32), np.zeros(1, np.int64))
    write_dataset(tmp_path / "dataset", {"train": [(1.0, [mebibyte] * 1010)]})
    records = open_split(tmp_path / "dataset", "train").records
    assert len(records) == 1010 and "tensorflow" not in sys.modules
    np.testing.assert_equal(records[-1], mebibyte)


def test_tfds_itself_reads_the_data_set_and_a_newer_format_is_refused(source, run):
    import tensorflow_datasets as tfds

    folder = run(source(sentences(100))) / "dataset"
    example = tfds.builder_from_directory(folder).as_data_source("train")[1]
    np.testing.assert_equal(example, open_split(folder, "train").records[1]._asdict())
    (folder / "metadata.json").write_text('{"format_version": 99}')
    with pytest.raises(RubertError, match="format 99"):
        open_split(folder, "train")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "empty|no text"),
        (sentences(9), "too small.* has 9"),
        (["aik hi baat"] * 50, "too small.*49 sentences.*copy"),
        (["@ali 😂"] * 50, "too small.*no letters"),
    ],
)
def test_a_corpus_with_too_little_gets_one_line_that_says_why(lines, message, source, run, caplog):
    caplog.set_level(logging.INFO, "rubert_jax")
    with pytest.raises(RubertError, match=message) as error:
        run(source(lines))
    assert "\n" not in str(error.value) and "read as" not in caplog.text


def test_own_vocabulary_is_used_as_it_is_and_lower_cased_if_it_has_no_capitals(source, run, tmp_path):
    tokens = ["[UNK]", *WORDS, *string.ascii_lowercase, "[CLS]", "[SEP]", "[MASK]", "[PAD]"]
    (tmp_path / "vocab.txt").write_text("\n".join(tokens))
    text = source([line.title() for line in sentences(30)])
    folder = run(text, vocabulary=str(tmp_path / "vocab.txt"), lowercase=False)
    assert TextTokenizer.load(folder / "tokenizer").tokens == tokens
    assert set(lines_in(folder, "train")) < set(sentences(30))


def test_inputs_are_described_by_content_not_by_place(source):
    def changed(*sources, size=400, **settings):
        after = describe_inputs(CorpusConfig(sources=sources, **settings), VocabularyConfig(size=size))
        return [key for key in before if before[key] != after[key]]

    text = source(["aik"])
    before = describe_inputs(CorpusConfig(sources=[text]), VocabularyConfig(size=400))
    assert changed(source(["aik"])) == []
    assert changed(source(["do"])) == changed(source(["aik"], weight=2)) == ["corpus.sources"]
    assert changed(text, cleaning="paper", size=500) == ["corpus.cleaning", "vocabulary.size"]
    assert changed(text, lexicons=source(["ہے\thai"]).path) == ["corpus.lexicons"]
    for sources, settings in [(["absent.txt"], {}), ([text], {"lexicons": "absent.txt"})]:
        with pytest.raises(RubertError, match=r"absent\.txt"):
            changed(*sources, **settings)


def test_text_to_evaluate_is_kept_whole_and_treated_as_the_models_own_was(source, run):
    ours = TextTokenizer.load(run(source(sentences(30))) / "tokenizer")
    foreign = TextTokenizer(ours.tokens, lowercase=True)
    text = [source(["Kara, @ali", "Kara, @ali", "ہے"])]
    assert decode(tokenize_sources(text, ours).records, ours) == [["kara ,"], ["kara ,"], ["hai"]]
    assert decode(tokenize_sources(text, foreign).records, foreign) == [
        ["kara , @ ali"],
        ["kara , @ ali"],
        ["[UNK]"],
    ]
    with pytest.raises(RubertError, match="no text"):
        tokenize_sources([source(["@ali"])], ours)
