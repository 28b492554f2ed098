"""Our BERT against transformers' PyTorch one."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from rubert_jax.data.packing import pack_sequences
from rubert_jax.data.rows import EMPTY
from rubert_jax.model.exporting import export_model
from rubert_jax.model.importing import import_model
from rubert_jax.model.names import torch_name
from rubert_jax.model.numerics import Numerics
from rubert_jax.model.weights import bind
from rubert_jax.training.mesh import compiler_options
from rubert_jax.training.objective import labels_by_task, outcomes
from tests import small

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

UNPACKED = small.EXAMPLES.model_copy(update={"pack": False})


def our_logits(model, tokens):
    places = np.tile(np.arange(tokens.ids.shape[1]), (len(tokens.ids), 1))

    @jax.jit
    def logits(weights):
        readouts = bind(model.architecture, weights)(tokens, places, places[:, :1], Numerics())
        return [readout.logits(Numerics()) for readout in readouts]

    words, pairs = jax.device_get(logits(model.weights))
    return words[tokens.segment_ids.ravel() > 0], pairs


def inputs_of(tokens):
    arrays = {
        "input_ids": tokens.ids,
        "token_type_ids": tokens.type_ids,
        "attention_mask": tokens.segment_ids,
    }
    return {name: torch.tensor(x).long() for name, x in arrays.items()}


def assert_same_logits(model, source, tokens):
    with torch.no_grad():
        theirs = transformers.BertForPreTraining.from_pretrained(source)(**inputs_of(tokens))
    words, pairs = our_logits(model, tokens)
    small.assert_close(words, theirs.prediction_logits.numpy()[tokens.segment_ids > 0], 1e-4)
    small.assert_close(pairs, theirs.seq_relationship_logits.numpy(), 1e-4)


@pytest.mark.parametrize(
    "source",
    [
        "google/bert_uncased_L-2_H-128_A-2",
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-multilingual-uncased",
        "google-bert/bert-base-multilingual-cased",
    ],
)
def test_released_models_give_pytorchs_ids_and_logits(source):
    model = import_model(source)
    texts = ["Abbas school main [MASK] hai, Café 😀!", "The capital of Pakistan is [MASK]."]
    ids = [model.tokenizer.encode(text) for text in texts]
    assert (
        ids == transformers.AutoTokenizer.from_pretrained(source)(texts, add_special_tokens=False).input_ids
    )
    tokens, _, _ = pack_sequences(ids, model.tokenizer.alphabet, 24, 1)
    tokens.type_ids[:, 6:] = 1
    assert_same_logits(model, source, tokens)


@pytest.mark.parametrize("activation", ["gelu", "gelu_new", "relu"])
def test_the_export_gives_the_trainers_logits(activation, tmp_path):
    model = small.model(small.ARCHITECTURE.model_copy(update={"hidden_act": activation}))
    export_model(model, tmp_path, card="")
    assert_same_logits(model, tmp_path, small.batches(examples=UNPACKED).at(0).tokens)


@pytest.mark.parametrize("on_cpu", [True, False], ids=["cpu form", "accelerator form"])
def test_loss_and_gradients_match_pytorchs(on_cpu, tmp_path):
    model, batch, nm = small.model(), small.batches(examples=UNPACKED).at(0), Numerics("float32", on_cpu)
    export_model(model, tmp_path, card="")
    labels = np.full(batch.tokens.ids.shape, -100)
    rows, slots = np.nonzero(batch.masked_labels != EMPTY)
    labels[rows, batch.masked_places[rows, slots]] = batch.masked_labels[rows, slots]
    pair_labels = np.where(batch.pair_labels == EMPTY, -100, batch.pair_labels)
    peer = transformers.BertForPreTraining.from_pretrained(tmp_path)
    their_loss = peer(
        **inputs_of(batch.tokens),
        labels=torch.tensor(labels),
        next_sentence_label=torch.tensor(pair_labels).long(),
    ).loss
    their_loss.backward()

    def loss(weights):
        found = outcomes(bind(model.architecture, weights), batch, nm)
        return sum(found[task].losses.sum() / (x != EMPTY).sum() for task, x in labels_by_task(batch).items())

    value, gradients = jax.jit(jax.value_and_grad(loss), compiler_options=compiler_options(nm))(model.weights)
    assert value == pytest.approx(their_loss.item(), rel=1e-5)
    for name, gradient in gradients.items():
        key, transposed = torch_name(name)
        wanted = peer.get_parameter(key).grad.numpy()
        if name.endswith("key.bias"):  # softmax ignores it, so both are rounding errors around zero
            assert np.abs(gradient).max() < 1e-6
        else:
            small.assert_close(gradient.T if transposed else gradient, wanted, 1e-4)


LOAD = """
import json, sys, torch, transformers
model, info = transformers.BertForPreTraining.from_pretrained(sys.argv[1], output_loading_info=True)
inputs = transformers.AutoTokenizer.from_pretrained(sys.argv[1])("Nahi hai.", return_tensors="pt")
print(json.dumps({
    "version": transformers.__version__,
    "problems": [str(key) for keys in info.values() for key in keys],
    "logits": model(**inputs).prediction_logits[0].tolist(),
}))
"""


@pytest.mark.parametrize("major", ["4", "5"])
def test_transformers_loads_the_export_with_no_missing_or_unexpected_key(major, tmp_path):
    python = sys.executable if major == "5" else os.environ.get("RUBERT_TEST_TRANSFORMERS4")
    if not python:
        pytest.skip("set RUBERT_TEST_TRANSFORMERS4 to a Python with transformers 4 and torch")
    model = small.model()
    export_model(model, tmp_path, card="")
    found = json.loads(subprocess.check_output([python, "-c", LOAD, tmp_path]))
    assert found["version"].startswith(f"{major}.")
    assert found["problems"] == []
    tokens, _, _ = pack_sequences([model.tokenizer.encode("Nahi hai.")], model.tokenizer.alphabet, 8, 1)
    small.assert_close(found["logits"], our_logits(model, tokens)[0], 1e-4)
