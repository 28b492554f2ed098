"""The stages before training, when they are stale. This module does not load JAX."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from typing import Any

from rubert_jax import storage
from rubert_jax.config.schema import Config
from rubert_jax.data.preparation import describe_inputs, prepare
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.errors import RubertError
from rubert_jax.model.hub import find_weights, read_architecture, read_tokenizer, require_tokenizer
from rubert_jax.progress import log
from rubert_jax.runs.changes import changed, refuse_changes
from rubert_jax.runs.fitting import Choices, choose, with_choices
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.lock import claim


@contextlib.contextmanager
def claimed(folder: RunFolder) -> Iterator[None]:
    folder.refuse_foreign()
    with claim(folder.path):
        yield


def prepare_folder(config: Config, folder: RunFolder, *, for_training: bool) -> Choices:
    """Every input is checked before any long work. The caller holds the folder's lock."""
    stages, model = folder.stages(), config.model
    if folder.has_trained():  # so the source model is no longer needed, nor a network
        inputs = {"lowercase": True} | (stages.prepared_from or {})
    else:
        inputs = _check_source(config, with_weights=for_training)
    inputs |= {"seed": config.seed}
    inputs |= describe_inputs(config.corpus, config.vocabulary)  # it may download a source
    refuse_changes(folder, with_choices(config, choose(config, folder)), inputs)

    whole = stages.prepared and all(
        (folder.path / name).exists() for name in ("dataset", "tokenizer", "corpus.json")
    )
    if whole and not changed(stages.prepared_from, inputs):
        log.info("corpus, vocabulary and data set are current")
    else:
        folder.record(prepared=False)
        with storage.staged(folder.path) as scratch:
            prepare(
                config.corpus,
                config.vocabulary,
                scratch,
                seed=config.seed,
                lowercase=inputs["lowercase"],
                kept_tokens=require_tokenizer(model.source).tokens if model.extends_vocabulary else [],
            )
            if folder.has_trained() and (folder.path / "tokenizer").exists():
                if TextTokenizer.load(scratch / "tokenizer").tokens != folder.tokenizer().tokens:
                    raise RubertError(
                        f"{folder.dataset} is gone, and preparing it again gives another vocabulary"
                    )
                shutil.rmtree(scratch / "tokenizer")  # the trained weights' own is never replaced
        folder.record(prepared=True, prepared_from=inputs)
    chosen = choose(config, folder)
    folder.write_config(with_choices(config, chosen))
    return chosen


def _check_source(config: Config, *, with_weights: bool) -> dict[str, Any]:
    """What the vocabulary takes from the source model."""
    source, scratch = config.model.source, config.model.from_scratch
    arch = read_architecture(source)
    if config.examples.length > arch.max_position_embeddings:
        raise RubertError(
            f"examples.length={config.examples.length}, "
            f"but {source} has {arch.max_position_embeddings} positions"
        )
    tokenizer = read_tokenizer(source) if scratch else require_tokenizer(source)
    if with_weights and not scratch:
        find_weights(source)
    kept = tokenizer.tokens if tokenizer and config.model.extends_vocabulary else []
    return {
        "lowercase": tokenizer.lowercase if tokenizer else True,
        "kept_tokens": hashlib.sha256("\n".join(kept).encode()).hexdigest(),
    }
