import json
import logging
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization, traverse_util
from safetensors.numpy import load_file, save_file

from rubert_jax.errors import RubertError
from rubert_jax.model.exporting import export_model
from rubert_jax.model.importing import import_model
from tests import small

MODEL = small.model()


@pytest.fixture
def tensors(tmp_path):
    """Leaves a model folder without its weights."""
    export_model(MODEL, tmp_path, card="")
    found = load_file(tmp_path / "model.safetensors")
    (tmp_path / "model.safetensors").unlink()
    return found


def with_old_names(tensors, folder):
    renamed = {
        k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): x
        for k, x in tensors.items()
    }
    save_file(renamed, folder / "model.safetensors")


def in_shards(tensors, folder):
    files = {key: f"part-{number % 2}.safetensors" for number, key in enumerate(tensors)}
    for file in set(files.values()):
        save_file({key: x for key, x in tensors.items() if files[key] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


def as_flax(tensors, folder):
    flat = {}
    for key, x in tensors.items():
        leaf = "scale" if "LayerNorm" in key else "embedding" if "_embeddings" in key else "kernel"
        flat[key.replace(".weight", f".{leaf}")] = x.T if leaf == "kernel" else x
    (folder / "flax_model.msgpack").write_bytes(
        serialization.to_bytes(traverse_util.unflatten_dict(flat, "."))
    )


def as_pickle(tensors, folder):
    torch = pytest.importorskip("torch")
    torch.save({key: torch.tensor(x) for key, x in tensors.items()}, folder / "pytorch_model.bin")


@pytest.mark.parametrize("save", [with_old_names, in_shards, as_flax, as_pickle])
def test_every_format_gives_the_same_weights(save, tensors, tmp_path):
    save(tensors, tmp_path)
    small.assert_close(import_model(str(tmp_path)).weights, MODEL.weights, 0)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_half_precision_weights_become_float32(dtype, tensors, tmp_path):
    save_file({key: x.astype(dtype) for key, x in tensors.items()}, tmp_path / "model.safetensors")
    weights = import_model(str(tmp_path)).weights
    assert {x.dtype for x in weights.values()} == {np.dtype("float32")}
    small.assert_close(weights, MODEL.weights, 2**-8)


def test_a_source_without_a_next_sentence_head_says_so_and_gets_one(tensors, tmp_path, caplog):
    kept = {key: x for key, x in tensors.items() if "pooler" not in key and "seq_relationship" not in key}
    save_file(kept, tmp_path / "model.safetensors")
    with caplog.at_level(logging.WARNING):
        weights = import_model(str(tmp_path)).weights
    assert [message.split(" has ")[1] for message in caplog.messages] == [
        "no next-sentence head: it gets a fresh, untrained one"
    ]
    assert weights.keys() == MODEL.weights.keys()
    assert 0.01 < weights["pooler.kernel"].std() < 0.03
    assert (weights["word_bias"] == MODEL.weights["word_bias"]).all()


def test_a_pickle_without_torch_says_what_to_install(tensors, tmp_path, monkeypatch):
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(RubertError, match="pip install torch"):
        import_model(str(tmp_path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "roberta"}, "not a BERT model: its model_type is roberta"),
        ({"position_embedding_type": "relative_key"}, "not a plain BERT"),
        ({"num_hidden_layers": 3}, r"lacks bert\.encoder\.layer\.2"),
        ({"intermediate_size": 7}, "contradicts"),
        ({"hidden_act": "swish"}, "hidden_act"),
    ],
)
def test_a_model_that_we_would_compute_wrongly_is_refused(change, message, tmp_path):
    export_model(MODEL, tmp_path, card="")
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(RubertError, match=message):
        import_model(str(tmp_path))


def test_a_cut_off_file_is_named(tmp_path):
    export_model(MODEL, tmp_path, card="")
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(RubertError, match=r"cannot read .*model\.safetensors"):
        import_model(str(tmp_path))
