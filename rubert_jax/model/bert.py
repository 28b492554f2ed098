"""BERT with its two pretraining heads or a classifier's, over rows that may each hold several sequences."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from rubert_jax.data.rows import Tokens
from rubert_jax.model import ops
from rubert_jax.model.architecture import Architecture, ClassifierArchitecture
from rubert_jax.model.dropout import NO_DROPOUT, Dropout
from rubert_jax.model.numerics import Numerics


def _random(shape: tuple[int, int], arch: Architecture, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(arch.initializer_range * jax.random.truncated_normal(rngs.params(), -2, 2, shape))


class Dense(nnx.Module):
    def __init__(
        self, inputs: int, outputs: int, arch: Architecture, rngs: nnx.Rngs, *, transposed: bool = False
    ) -> None:
        self.transposed = transposed
        self.kernel = _random((outputs, inputs) if transposed else (inputs, outputs), arch, rngs)
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "n in"], nm: Numerics) -> Float[Array, "n out"]:
        return ops.dense(nm, self.transposed, x, self.kernel[...], self.bias[...])


class ActivatedDense(Dense):
    def __init__(self, inputs: int, outputs: int, arch: Architecture, rngs: nnx.Rngs) -> None:
        super().__init__(inputs, outputs, arch, rngs)
        self.activation = arch.hidden_act

    def __call__(self, x: Float[Array, "n in"], nm: Numerics) -> Float[Array, "n out"]:
        return ops.activated_dense(nm, self.activation, x, self.kernel[...], self.bias[...])


class LayerNorm(nnx.Module):
    def __init__(self, arch: Architecture) -> None:
        self.epsilon = arch.layer_norm_eps
        self.scale = nnx.Param(jnp.ones(arch.hidden_size))
        self.bias = nnx.Param(jnp.zeros(arch.hidden_size))

    def __call__(self, x: Float[Array, "n hidden"], nm: Numerics) -> Float[Array, "n hidden"]:
        return ops.layer_norm(nm, self.epsilon, x, self.scale[...], self.bias[...])


class Embeddings(nnx.Module):
    def __init__(self, arch: Architecture, rngs: nnx.Rngs) -> None:
        self.words = _random((arch.vocab_size, arch.hidden_size), arch, rngs)
        self.positions = _random((arch.max_position_embeddings, arch.hidden_size), arch, rngs)
        self.types = _random((arch.type_vocab_size, arch.hidden_size), arch, rngs)
        self.norm = LayerNorm(arch)

    def __call__(self, tokens: Tokens, nm: Numerics, dropout: Dropout) -> Float[Array, "rows*length hidden"]:
        x = self.words[...][tokens.ids.ravel()] + self.types[...][tokens.type_ids.ravel()]
        return dropout(self.norm(x + self.positions[...][tokens.positions.ravel()], nm))


class Layer(nnx.Module):
    def __init__(self, arch: Architecture, rngs: nnx.Rngs) -> None:
        hidden, wide = arch.hidden_size, arch.intermediate_size
        self.heads = arch.num_attention_heads
        self.query = Dense(hidden, hidden, arch, rngs)
        self.key = Dense(hidden, hidden, arch, rngs)
        self.value = Dense(hidden, hidden, arch, rngs)
        self.attention_output = Dense(hidden, hidden, arch, rngs)
        self.attention_norm = LayerNorm(arch)
        self.expand = ActivatedDense(hidden, wide, arch, rngs)
        # Narrow side first, like the others, so that its gradient needs no transpose.
        self.contract = Dense(wide, hidden, arch, rngs, transposed=True)
        self.output_norm = LayerNorm(arch)

    @partial(jax.jit, static_argnames="nm")  # traced once for all the layers
    def __call__(
        self,
        context: Float[Array, "rows*k hidden"],
        queries: Float[Array, "rows*q hidden"] | None,
        mask_bias: Float[Array, "rows 1 q k"],
        nm: Numerics,
        dropout: Dropout,
    ) -> Float[Array, "rows*q hidden"]:
        """New states for `queries`, or without them for the whole `context`."""
        x = context if queries is None else queries
        head_size = x.shape[-1] // self.heads

        def heads(y: Float[Array, "rows*n hidden"]) -> Float[Array, "rows heads n head_size"]:
            return y.reshape(len(mask_bias), -1, self.heads, head_size).swapaxes(1, 2)

        query = heads(self.query(x, nm) * head_size**-0.5)
        key, value = heads(self.key(context, nm)), heads(self.value(context, nm))
        attended = (
            ops.attention(nm, query, key, value, mask_bias, dropout.at(0)).swapaxes(1, 2).reshape(x.shape)
        )
        x = self.attention_norm(x + dropout.at(1)(self.attention_output(attended, nm)), nm)
        return self.output_norm(x + dropout.at(2)(self.contract(self.expand(x, nm), nm)), nm)


class Encoder(nnx.Module):
    def __init__(self, arch: Architecture, rngs: nnx.Rngs) -> None:
        self.embeddings = Embeddings(arch, rngs)
        self.layers = nnx.List([Layer(arch, rngs) for _ in range(arch.num_hidden_layers)])

    def __call__(
        self, tokens: Tokens, wanted: Int[Array, "rows wanted"], nm: Numerics, dropout: Dropout
    ) -> Float[Array, "rows wanted hidden"]:
        """The final states at the `wanted` places only, which spares most of the last layer."""
        rows, length = tokens.ids.shape
        same_sequence = tokens.segment_ids[:, :, None] == tokens.segment_ids[:, None, :]
        mask_bias = jnp.where(same_sequence, 0.0, -1e9)
        x = self.embeddings(tokens, nm, dropout.at(len(self.layers)))
        *early, last = self.layers
        for index, layer in enumerate(early):
            x = layer(x, None, mask_bias[:, None], nm, dropout.at(index))
        queries = x[(wanted + length * jnp.arange(rows)[:, None]).ravel()]
        mask_bias = jnp.take_along_axis(mask_bias, wanted[..., None], axis=1)
        return last(x, queries, mask_bias[:, None], nm, dropout.at(len(early))).reshape(*wanted.shape, -1)


class Readout(NamedTuple):
    """A head up to its last dense layer, which the loss computes in a way of its own."""

    states: Float[Array, "n hidden"]
    kernel: Float[Array, "classes hidden"]
    bias: Float[Array, " classes"]

    def logits(self, nm: Numerics) -> Float[Array, "n classes"]:
        return ops.dense(nm, True, *self)


class BertForPreTraining(nnx.Module):
    def __init__(self, arch: Architecture, rngs: nnx.Rngs) -> None:
        hidden = arch.hidden_size
        self.encoder = Encoder(arch, rngs)
        self.transform = ActivatedDense(hidden, hidden, arch, rngs)
        self.transform_norm = LayerNorm(arch)
        self.word_bias = nnx.Param(jnp.zeros(arch.vocab_size))
        self.pooler = Dense(hidden, hidden, arch, rngs)
        self.next_sentence = Dense(hidden, 2, arch, rngs)

    def __call__(
        self,
        tokens: Tokens,
        masked_places: Int[Array, "rows slots"],
        cls_places: Int[Array, "rows pairs"],
        nm: Numerics,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Readout, Readout]:
        """For the masked words, and for the pairs."""
        states = self.encoder(tokens, jnp.concatenate([masked_places, cls_places], axis=1), nm, dropout)
        masked, first = (
            x.reshape(-1, x.shape[-1]) for x in jnp.split(states, [masked_places.shape[1]], axis=1)
        )
        masked = self.transform_norm(self.transform(masked, nm), nm)
        pooled = jnp.tanh(self.pooler(first, nm))
        return (
            Readout(masked, self.encoder.embeddings.words[...], self.word_bias[...]),
            Readout(pooled, self.next_sentence.kernel[...].T, self.next_sentence.bias[...]),
        )


class BertForSequenceClassification(nnx.Module):
    def __init__(self, arch: ClassifierArchitecture, rngs: nnx.Rngs) -> None:
        self.encoder = Encoder(arch, rngs)
        self.pooler = Dense(arch.hidden_size, arch.hidden_size, arch, rngs)
        self.classifier = Dense(arch.hidden_size, len(arch.labels), arch, rngs)

    def __call__(
        self,
        tokens: Tokens,
        masked_places: Int[Array, "rows 0"],
        cls_places: Int[Array, "rows texts"],
        nm: Numerics,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Readout]:
        first = self.encoder(tokens, cls_places, nm, dropout).reshape(cls_places.size, -1)
        pooled = dropout.at(len(self.encoder.layers) + 1)(jnp.tanh(self.pooler(first, nm)))
        return (Readout(pooled, self.classifier.kernel[...].T, self.classifier.bias[...]),)


Bert = BertForPreTraining | BertForSequenceClassification


def build(arch: Architecture, rngs: nnx.Rngs) -> Bert:
    if isinstance(arch, ClassifierArchitecture):
        return BertForSequenceClassification(arch, rngs)
    return BertForPreTraining(arch, rngs)
