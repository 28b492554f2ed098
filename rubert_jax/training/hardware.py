"""What the makers state of their accelerators, and what a BERT step asks of one."""

from typing import NamedTuple

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import slot_counts
from rubert_jax.model.architecture import Architecture

GIB = 2**30


class Chip(NamedTuple):
    flops: float  # dense bfloat16 peak of one JAX device
    memory: float


V4, V5E, V5P, V6E = Chip(275e12, 32 * GIB), Chip(197e12, 16e9), Chip(459e12, 95 * GIB), Chip(918e12, 32e9)

# By `jax.Device.device_kind`, matched whole: "TPU v5" is not "TPU v5 lite".
CHIPS = {
    "TPU v4": V4,
    "TPU v5 lite": V5E,
    "TPU v5e": V5E,
    "TPU v5": V5P,
    "TPU v5p": V5P,
    "TPU v6 lite": V6E,
    "TPU v6e": V6E,
    "TPU7x": Chip(1153.5e12, 96 * GIB),
    "NVIDIA A100-SXM4-40GB": Chip(312e12, 40e9),
    "NVIDIA A100-SXM4-80GB": Chip(312e12, 80e9),
    "NVIDIA H100 80GB HBM3": Chip(989e12, 80e9),
    "NVIDIA H100 PCIe": Chip(756e12, 80e9),
    "NVIDIA H200": Chip(989e12, 141e9),
    "NVIDIA L4": Chip(121e12, 24e9),
}


def flops_per_row(arch: Architecture, examples: ExampleConfig) -> float:
    """The matrix products that the step really computes, forward and backward."""
    hidden, length = arch.hidden_size, examples.length
    masks, pairs = slot_counts(examples)
    keys_and_values = length * 2 * hidden**2
    per_query = 2 * hidden**2 + 2 * hidden * arch.intermediate_size + 2 * length * hidden
    queries = (arch.num_hidden_layers - 1) * length + masks + pairs
    heads = (masks + pairs) * hidden**2 + masks * hidden * arch.vocab_size
    return 6.0 * (arch.num_hidden_layers * keys_and_values + queries * per_query + heads)


def activation_bytes_per_row(arch: Architecture, examples: ExampleConfig, *, item_size: int) -> int:
    """An estimate of what the backward pass keeps, at `item_size` bytes a number."""
    per_token = (
        9 * arch.hidden_size + 2 * arch.intermediate_size + 2 * arch.num_attention_heads * examples.length
    )
    logits = slot_counts(examples)[0] * arch.vocab_size
    return arch.num_hidden_layers * examples.length * per_token * item_size + logits * (4 + item_size)
