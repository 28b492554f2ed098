"""Reading a Hugging Face BERT: safetensors, Flax msgpack or a PyTorch pickle."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from flax import serialization, traverse_util
from safetensors import safe_open

from rubert_jax.errors import RubertError, first_line
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.hub import find_weights, read_architecture, require_tokenizer
from rubert_jax.model.names import torch_name
from rubert_jax.model.weights import Model, Weights, fresh_weights, weight_shapes
from rubert_jax.progress import log

Heads = Literal["pretraining", "classifier", "none"]  # those that the caller will use

# The parts that a BERT may have been saved without.
_HEADS = {"masked-word": ("transform", "word_bias"), "next-sentence": ("pooler", "next_sentence")}


def import_model(source: str, *, seed: int = 0, heads: Heads = "pretraining") -> Model:
    """`source` is a folder or a Hub name. `seed` draws any pretraining head that it lacks."""
    classifier = heads == "classifier"
    arch = read_architecture(source, classifier=classifier)
    tokenizer = require_tokenizer(source)
    if len(tokenizer.tokens) > arch.vocab_size:
        raise RubertError(
            f"{source} has {len(tokenizer.tokens)} tokens but only {arch.vocab_size} embeddings"
        )
    tensors = {}
    for file in find_weights(source):
        try:
            tensors.update(_read_tensors(file))
        except ModuleNotFoundError:
            raise RubertError(
                f"{source} has only pytorch_model.bin, which needs PyTorch: pip install torch"
            ) from None
        except Exception as error:  # each format's library has its own
            raise RubertError(f"cannot read {file}: {first_line(error)}") from None
    weights = _rename({_usual_key(key): x for key, x in tensors.items()}, arch, source)

    missing = [name for name in weight_shapes(arch) if name not in weights]
    if body := [name for name in missing if classifier or name.startswith("encoder.")]:
        raise RubertError(f"{source} is not a whole BERT: it lacks {torch_name(body[0]).key}")
    for head, prefixes in _HEADS.items():
        if heads == "pretraining" and any(name.startswith(prefixes) for name in missing):
            log.warning("%s has no %s head: it gets a fresh, untrained one", source, head)
    return Model(arch, weights | (fresh_weights(arch, seed, missing) if missing else {}), tokenizer)


def _rename(tensors: dict[str, np.ndarray], arch: Architecture, source: str) -> Weights:
    weights = {}
    for name, expected in weight_shapes(arch).items():
        key, transposed = torch_name(name)
        if key in tensors:
            tensor = tensors[key].T if transposed else tensors[key]
            if tensor.shape != expected.shape:
                raise RubertError(
                    f"{source}: {key} has shape {tensors[key].shape}, which its config.json contradicts"
                )
            weights[name] = np.asarray(tensor, np.float32)
    return weights


def _usual_key(key: str) -> str:
    """Bare encoders are saved without the prefix; Flax and the earliest files have other last words."""
    key = re.sub(r"\.(gamma|scale|kernel|embedding)$", ".weight", re.sub(r"\.beta$", ".bias", key))
    return key if key.startswith(("bert.", "cls.", "classifier.")) else f"bert.{key}"


def _read_tensors(file: Path) -> dict[str, np.ndarray]:
    """In PyTorch's layout."""
    if file.suffix == ".bin":
        import torch

        return {key: x.float().numpy() for key, x in torch.load(file, "cpu", weights_only=True).items()}
    if file.suffix == ".msgpack":
        tensors = traverse_util.flatten_dict(serialization.msgpack_restore(file.read_bytes()), sep=".")
    else:
        with safe_open(file, "numpy") as opened:
            tensors = {key: opened.get_tensor(key) for key in opened.keys()}  # noqa: SIM118
    return {key: x.T if key.endswith(".kernel") else x for key, x in tensors.items()}
