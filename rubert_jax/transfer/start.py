"""The model that training starts from."""

from rubert_jax.config.training import ModelConfig
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.hub import read_architecture
from rubert_jax.model.importing import import_model
from rubert_jax.model.weights import Model, fresh_weights
from rubert_jax.transfer.embeddings import keep_index, reindex


def starting_model(config: ModelConfig, tokenizer: TextTokenizer, *, seed: int) -> Model:
    if config.from_scratch:
        arch = read_architecture(config.source).with_vocabulary(len(tokenizer.tokens))
        return Model(arch, fresh_weights(arch, seed), tokenizer)
    transfer = reindex if config.transfer == "reindex" else keep_index
    return transfer(import_model(config.source, seed=seed), tokenizer, seed=seed)
