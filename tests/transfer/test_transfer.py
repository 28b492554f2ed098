import numpy as np
import pytest

import rubert_jax
from rubert_jax.config.loading import load_config
from rubert_jax.data.dataset import open_split
from rubert_jax.data.records import Record, Share, Split
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import WORD_BIAS, WORD_EMBEDDINGS
from rubert_jax.transfer import contexts
from rubert_jax.transfer.embeddings import keep_index, reindex
from rubert_jax.transfer.placing import place_by_context
from rubert_jax.transfer.spellings import skeleton
from rubert_jax.transfer.start import starting_model
from tests import small

SOURCE = small.model()
SPECIALS = small.TOKENIZER.tokens[:5]


def vocabulary(*tokens):
    return TextTokenizer([*tokens[:1], *SPECIALS[::-1], *tokens[1:]], lowercase=True)


def row(model, token, name=WORD_EMBEDDINGS):
    return model.weights[name][model.tokenizer.tokens.index(token)]


@pytest.mark.parametrize("name", [WORD_EMBEDDINGS, WORD_BIAS])
def test_a_shared_token_keeps_its_row_and_bias_and_a_new_one_is_the_mean_of_its_pieces(name):
    model = reindex(SOURCE, vocabulary("nahi", "nahin", "##ab", "haixy"), seed=0)
    for token in ("nahi", *SPECIALS):
        assert (row(model, token, name) == row(SOURCE, token, name)).all()
    for token, pieces in {"nahin": "nahi ##n", "##ab": "##a ##b", "haixy": "hai ##x ##y"}.items():
        wanted = np.mean([row(SOURCE, piece, name) for piece in pieces.split()], 0)
        small.assert_close(row(model, token, name), wanted, 1e-5)
    assert model.architecture.vocab_size == 9
    assert model.weights["pooler.kernel"] is SOURCE.weights["pooler.kernel"]


def test_tokens_that_the_source_cannot_spell_start_apart():
    model = reindex(SOURCE, vocabulary("😀", "😍"), seed=0)
    assert 0 < np.abs(row(model, "😀") - row(model, "😍")).max() < 0.2


@pytest.mark.parametrize("extra", [3, 200])
def test_the_papers_way_leaves_every_row_at_its_index(extra):
    model = keep_index(SOURCE, vocabulary(*map(str, range(extra))), seed=0)
    rows = SOURCE.architecture.vocab_size
    assert len(model.weights[WORD_BIAS]) == model.architecture.vocab_size == max(rows, extra + 5)
    assert (model.weights[WORD_EMBEDDINGS][:rows] == SOURCE.weights[WORD_EMBEDDINGS]).all()


@pytest.mark.parametrize(
    "spellings", ["bohat bahut bht bohttt", "waqt vakt wqt", "acha achha accha", "ek aik ik"]
)
def test_spellings_of_a_word_share_a_skeleton(spellings):
    assert len({skeleton(word) for word in spellings.split()}) == 1
    assert skeleton(spellings.split()[0]) != skeleton("nahi")


def test_words_used_alike_start_alike_and_a_rare_spelling_starts_beside_the_common_one():
    kinds = ["main tum woh", "roti chawal sabzi", "khata pakata bechta", "hai tha hoga"]
    kinds = [kind.split() for kind in kinds]
    tokenizer = vocabulary(*(word for kind in kinds for word in kind), "chaawal", "nahi", *small.LETTERS)
    rng = np.random.default_rng(0)
    tokens = np.array(tokenizer.encode(" ".join(rng.choice(kind) for _ in range(500) for kind in kinds)))
    sample = contexts.Sample(tokens, np.arange(500).repeat(4))
    before = reindex(SOURCE, tokenizer, seed=0)
    model = place_by_context(before, sample, SOURCE.tokenizer.tokens)

    words = [word for kind in kinds for word in kind]

    def nearest(word):
        return sorted(words, key=lambda other: np.linalg.norm(row(model, word) - row(model, other)))

    assert all(set(nearest(word)[:3]) == set(kind) for kind in kinds for word in kind)
    assert nearest("chaawal")[0] == "chawal"
    for unseen in ("nahi", *SPECIALS):
        assert (row(model, unseen) == row(SOURCE, unseen)).all()
    assert model.weights[WORD_EMBEDDINGS].dtype == np.float32


def test_extending_keeps_every_source_token_at_its_id_with_its_row(minute_config, tmp_path):
    export_model(SOURCE, tmp_path / "source", card="")
    settings = {"output": tmp_path / "run", "model.source": tmp_path / "source", "model.from_scratch": False}
    rubert_jax.prepare(minute_config, settings)
    replaced = TextTokenizer.load(tmp_path / "run/tokenizer").tokens

    config = load_config(minute_config, settings | {"model.transfer": "extend"})
    rubert_jax.prepare(config)  # the same folder, whose vocabulary is now stale
    tokenizer, kept = TextTokenizer.load(tmp_path / "run/tokenizer"), len(SOURCE.tokenizer.tokens)
    assert tokenizer.tokens[:kept] == SOURCE.tokenizer.tokens
    assert sorted(tokenizer.tokens[kept:]) == sorted(set(replaced) - set(SOURCE.tokenizer.tokens))

    model = starting_model(config.model, tokenizer, open_split(tmp_path / "run/dataset", "train"), seed=0)
    for name in (WORD_EMBEDDINGS, WORD_BIAS):
        assert (model.weights[name][:kept] == SOURCE.weights[name]).all()
    assert (row(model, "aaj") != row(reindex(SOURCE, tokenizer, seed=0), "aaj")).all()


def test_a_large_corpus_is_sampled_by_its_sources_weights(monkeypatch):
    monkeypatch.setattr(contexts, "SAMPLE_RECORDS", 40)
    records = [Record(np.array([i // 500]), np.array([1]), np.array([i])) for i in range(1000)]
    sample = contexts.sample_text(Split(records, [Share(500, 3.0), Share(500, 1.0)]))
    assert sample.counts(2).tolist() == [30, 10]
