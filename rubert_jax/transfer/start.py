"""The model that training starts from."""

from rubert_jax.config.training import ModelConfig
from rubert_jax.data.records import Split
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.hub import read_architecture
from rubert_jax.model.importing import import_model
from rubert_jax.model.weights import Model, fresh_weights
from rubert_jax.transfer.contexts import sample_text
from rubert_jax.transfer.embeddings import keep_index, reindex
from rubert_jax.transfer.placing import place_by_context


def starting_model(config: ModelConfig, tokenizer: TextTokenizer, training: Split, *, seed: int) -> Model:
    if config.from_scratch:
        arch = read_architecture(config.source).with_vocabulary(len(tokenizer.tokens))
        return Model(arch, fresh_weights(arch, seed), tokenizer)
    source = import_model(config.source, seed=seed)
    if config.transfer == "keep-index":
        return keep_index(source, tokenizer, seed=seed)
    model = reindex(source, tokenizer, seed=seed)
    if config.transfer == "reindex":
        return model
    shared = set(source.tokenizer.tokens)
    return place_by_context(model, sample_text(training), shared, only_new=config.extends_vocabulary)
