"""What transformers' PyTorch BERT calls each of our weights."""

import re
from typing import NamedTuple

_MODULES = {
    "encoder.embeddings.norm": "bert.embeddings.LayerNorm",
    "transform": "cls.predictions.transform.dense",
    "transform_norm": "cls.predictions.transform.LayerNorm",
    "pooler": "bert.pooler.dense",
    "next_sentence": "cls.seq_relationship",
    "classifier": "classifier",
}
_LAYER_MODULES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_BARE = {
    "encoder.embeddings.words": "bert.embeddings.word_embeddings.weight",
    "encoder.embeddings.positions": "bert.embeddings.position_embeddings.weight",
    "encoder.embeddings.types": "bert.embeddings.token_type_embeddings.weight",
    "word_bias": "cls.predictions.bias",
}


class TorchName(NamedTuple):
    key: str
    transposed: bool


def torch_name(name: str) -> TorchName:
    if name in _BARE:
        return TorchName(_BARE[name], transposed=False)
    module, _, leaf = name.rpartition(".")
    if in_layer := re.fullmatch(r"encoder\.layers\.(\d+)\.(\w+)", module):
        theirs = f"bert.encoder.layer.{in_layer[1]}.{_LAYER_MODULES[in_layer[2]]}"
    else:
        theirs = _MODULES[module]
    key = f"{theirs}.{'bias' if leaf == 'bias' else 'weight'}"
    return TorchName(key, transposed=leaf == "kernel" and not module.endswith("contract"))
