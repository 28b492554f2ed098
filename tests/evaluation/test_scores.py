import math
import random

import jax
import numpy as np
import pytest

import rubert_jax
from rubert_jax.evaluation.heldout import score
from rubert_jax.evaluation.inference import Predictor
from rubert_jax.evaluation.words import score_words, sentences_of
from rubert_jax.model.exporting import export_model
from rubert_jax.model.numerics import Numerics
from rubert_jax.training.mesh import make_mesh
from tests import small


def test_scores_cover_all_of_the_text_on_any_number_of_devices():
    model, records = small.model(), small.records(30)
    one, eight = (score(model, records, make_mesh(jax.devices()[:count]), Numerics()) for count in (1, 8))
    assert eight == pytest.approx(one, rel=1e-5)
    tokens = sum(len(record.tokens) for record in records) + 3 * one.pairs
    assert one.masked_tokens == pytest.approx(0.15 * tokens, rel=0.05)  # each row rounds its count
    assert one.pairs > 0.95 * 30 * 12


def test_word_scores_are_those_of_asking_pytorch_piece_by_piece(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model, tokenizer, rng = small.model(), small.TOKENIZER, np.random.default_rng(0)
    model.weights["word_bias"][[tokenizer.tokens.index(token) for token in ("hai", "a", "##b")]] = 3
    export_model(model, tmp_path, card="")
    peer = transformers.BertForPreTraining.from_pretrained(tmp_path)
    choices = ["hai", "nahi", "a", "ab", "abb", "7", "hai."]
    documents = [rng.choice(choices, rng.integers(1, 20)).tolist() for _ in range(60)]

    draw, right, nats, characters = random.Random(0), [], 0.0, 0
    for words in documents:
        pieces = [tokenizer.encode(word) for word in words]
        hidden = [i for i, word in enumerate(words) if word.isalnum() and draw.random() < 0.15]
        for i in hidden:
            hits = []
            for turn, wanted in enumerate(pieces[i]):
                shown = [
                    tokenizer.alphabet.mask if j in hidden and k >= turn else token
                    for j, word in enumerate(pieces)
                    for k, token in enumerate(word)
                ]
                ids = torch.tensor([[tokenizer.alphabet.cls, *shown, tokenizer.alphabet.sep]])
                odds = peer(ids).prediction_logits[0, 1 + sum(map(len, pieces[:i])) + turn].log_softmax(0)
                known = wanted != tokenizer.unknown
                nats += -odds[wanted].item() if known else math.log(len(tokenizer.tokens))
                hits.append(known and odds.argmax().item() == wanted)
            right.append(all(hits))
            characters += len(words[i])

    found = score_words(model, documents, Predictor(model.architecture, make_mesh(), Numerics()))
    assert 0 < np.mean(right) < 1
    assert found == pytest.approx((np.mean(right), nats / math.log(2) / characters, len(right)), rel=1e-4)


def test_records_spell_their_documents():
    first = small.records(1)[0]._replace(
        tokens=np.array(small.TOKENIZER.encode("ab hai. nahi cd e")),
        sentence_lengths=np.array([4, 3, 1]),
        document_ids=np.array([0, 0, 1]),
    )
    assert sentences_of([first], small.TOKENIZER) == [["ab hai .", "nahi cd"], ["e"]]


def test_english_bert_is_good_at_english(data_folder):
    scores = rubert_jax.evaluate("google-bert/bert-base-uncased", data_folder / "bench" / "english.txt")
    assert scores.masked_lm_accuracy == pytest.approx(0.62, abs=0.03)
    assert scores.next_sentence_accuracy > 0.9
