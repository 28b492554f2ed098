"""A small BERT and made-up text, for tests that need no files."""

import string

import numpy as np

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.batches import Batches
from rubert_jax.data.records import Record, Share, Split
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.data.vocabulary import SPECIAL_TOKENS
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.weights import Model, weight_shapes

LETTERS = string.ascii_lowercase
TOKENIZER = TextTokenizer(
    [*SPECIAL_TOKENS.values(), *LETTERS, *(f"##{letter}" for letter in LETTERS), "hai", "nahi", "."],
    lowercase=True,
)
ARCHITECTURE = Architecture(
    vocab_size=len(TOKENIZER.tokens),
    hidden_size=64,
    num_hidden_layers=2,
    num_attention_heads=4,
    intermediate_size=96,
    max_position_embeddings=64,
)
EXAMPLES = ExampleConfig(length=32)


def model(architecture=ARCHITECTURE, seed=0):
    """Every weight is random, biases too, and large enough that a mistake anywhere shows."""
    rng = np.random.default_rng(seed)
    weights = {
        name: 0.1 * rng.standard_normal(x.shape, np.float32) + name.endswith("scale")
        for name, x in weight_shapes(architecture).items()
    }
    return Model(architecture, weights, TOKENIZER)


def records(count=40, seed=0):
    """Documents of one to four short sentences."""
    rng = np.random.default_rng(seed)
    made = []
    for number in range(count):
        documents = np.arange(12).repeat(rng.integers(1, 5, 12)) + 12 * number
        lengths = rng.integers(2, 9, len(documents))
        tokens = rng.integers(5, len(TOKENIZER.tokens), lengths.sum())
        tokens[lengths.cumsum() - lengths] = rng.integers(5, 5 + len(LETTERS), len(lengths))
        made.append(Record(tokens.astype(np.int32), lengths, documents))
    return made


def batches(rows=8, examples=EXAMPLES, seed=0):
    split = Split(records(), [Share(40, 1.0)])
    return Batches(split, TOKENIZER.alphabet, examples, batch_size=rows, seed=seed)


def assert_close(found, wanted, tolerance):
    """Within `tolerance` of the scale of `wanted`: an array, or a dictionary of them taken as one."""
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys()
        found, wanted = (np.concatenate([np.ravel(each[k]) for k in wanted]) for each in (found, wanted))
    wanted = np.asarray(wanted)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())
