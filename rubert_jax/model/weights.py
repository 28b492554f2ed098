"""A model's weights as a flat dictionary, which is what steps, optimizers and checkpoints handle."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax
from flax import nnx

from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.architecture import Architecture, ClassifierArchitecture
from rubert_jax.model.bert import Bert, build

# Dotted attribute paths, such as "encoder.layers.0.query.kernel", to NumPy or JAX arrays.
Weights = dict[str, Any]

WORD_EMBEDDINGS = "encoder.embeddings.words"
WORD_BIAS = "word_bias"


class Model(NamedTuple):
    architecture: Architecture
    weights: Weights
    tokenizer: TextTokenizer


def _flatten(state: nnx.State) -> Weights:
    return {".".join(map(str, path)): leaf.get_value() for path, leaf in nnx.to_flat_state(state)}


@functools.cache
def _skeleton(arch: Architecture) -> tuple[nnx.GraphDef, nnx.State]:
    return nnx.split(nnx.eval_shape(lambda: build(arch, nnx.Rngs(0))))


def weight_shapes(arch: Architecture) -> dict[str, jax.ShapeDtypeStruct]:
    return {name: jax.ShapeDtypeStruct(x.shape, x.dtype) for name, x in _flatten(_skeleton(arch)[1]).items()}


def fresh_weights(arch: Architecture, seed: int, names: Collection[str] | None = None) -> Weights:
    """BERT's random start, for all weights or for the named ones."""

    def draw() -> Weights:
        weights = _flatten(nnx.state(build(arch, nnx.Rngs(seed))))
        return {name: weights[name] for name in names or weights}

    # Compiling drops the draws that are not wanted; without it, layers share their few compiled shapes.
    return jax.device_get(jax.jit(draw)() if names else draw())


def with_classifier(model: Model, labels: Sequence[str], seed: int) -> Model:
    """The model's encoder and pooler, under an untrained head."""
    arch = ClassifierArchitecture(**model.architecture.model_dump(), labels=tuple(labels))
    shapes = weight_shapes(arch)
    head = fresh_weights(arch, seed, [name for name in shapes if name.startswith("classifier.")])
    return Model(
        arch, {name: (head if name in head else model.weights)[name] for name in shapes}, model.tokenizer
    )


def bind(arch: Architecture, weights: Weights) -> Bert:
    graph, state = _skeleton(arch)
    leaves = [weights[name] for name in _flatten(state)]
    return nnx.merge(graph, jax.tree.unflatten(jax.tree.structure(state), leaves))
