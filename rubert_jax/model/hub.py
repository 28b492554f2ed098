"""Finding a BERT's files, in a folder or on the Hugging Face Hub. This module does not load JAX."""

import json
import re
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rubert_jax.data.tokenizer import TextTokenizer, no_tokenizer
from rubert_jax.errors import RubertError, first_line
from rubert_jax.model.architecture import Architecture, ClassifierArchitecture

WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "flax_model.msgpack",
    "pytorch_model.bin",
)
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "vocab.txt")
# What config.json must say, if anything, for the model to be the BERT that we compute.
PLAIN_BERT = {"position_embedding_type": "absolute", "is_decoder": False, "tie_word_embeddings": True}


def read_architecture(source: str, *, classifier: bool = False) -> Architecture:
    file = find_file(source, "config.json")
    if file is None:
        raise RubertError(f"{source} is not a model: it has no config.json")
    try:
        config = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise RubertError(f"{file} is not a model's config: {error}") from None
    # The earliest BERT configs name no type.
    kind = config.get("model_type", "bert" if "num_attention_heads" in config else "unknown")
    if kind != "bert":
        raise RubertError(f"{source} is not a BERT model: its model_type is {kind}")
    for key, plain in PLAIN_BERT.items():
        if config.get(key, plain) != plain:
            raise RubertError(f"{source} is not a plain BERT model: its {key} is {config[key]}")
    try:
        if classifier:
            return ClassifierArchitecture.model_validate(config | {"labels": _labels(config, source)})
        return Architecture.model_validate(config)
    except ValidationError as error:
        problem = error.errors()[0]
        raise RubertError(f"{file}: {' '.join(map(str, [*problem['loc'], problem['msg']]))}") from None


def _labels(config: dict[str, Any], source: str) -> list[str | None]:
    if "BertForSequenceClassification" not in (config.get("architectures") or []):
        raise RubertError(f"{source} is not a classifier: make one from it with `rubert finetune`")
    if config.get("problem_type") not in (None, "single_label_classification"):
        raise RubertError(f"{source} does not choose one label: its problem_type is {config['problem_type']}")
    names = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}  # transformers omits its default
    return [names.get(str(number)) for number in range(len(names))]


def read_tokenizer(source: str) -> TextTokenizer | None:
    found = [file for name in TOKENIZER_FILES if (file := find_file(source, name, TOKENIZER_FILES[1:]))]
    return TextTokenizer.load(found[0].parent) if found else None


def require_tokenizer(source: str) -> TextTokenizer:
    if tokenizer := read_tokenizer(source):
        return tokenizer
    raise no_tokenizer(source)


def find_weights(source: str) -> list[Path]:
    """One file, or the shards of one model."""
    file = next((file for name in WEIGHT_FILES if (file := find_file(source, name, WEIGHT_FILES))), None)
    if file is None:
        raise RubertError(f"{source} has no weights: none of {', '.join(WEIGHT_FILES)} is there")
    if file.suffix != ".json":
        return [file]
    shards = {name: find_file(source, name) for name in json.loads(file.read_bytes())["weight_map"].values()}
    if missing := [name for name, shard in shards.items() if shard is None]:
        raise RubertError(f"{source} lacks {missing[0]}, which its {file.name} names")
    return [shard for shard in shards.values() if shard]


def find_file(source: str, name: str, alternatives: Sequence[str] = ()) -> Path | None:
    """Downloads it if need be. None if there is no such file or, offline, if an alternative is cached."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder / name if (folder / name).is_file() else None
    if folder.exists():
        raise RubertError(f"{source} is a file: give the model's folder")
    if not re.fullmatch(r"(\w[\w.-]*/)?\w([\w.-]*\w)?", source, re.ASCII):
        raise RubertError(f"there is no model folder {source}")
    return _download(source, name, alternatives)


def _download(source: str, name: str, alternatives: Sequence[str]) -> Path | None:
    import huggingface_hub as hub
    from huggingface_hub import errors

    if cached := hub.try_to_load_from_cache(source, name):
        return Path(cached) if isinstance(cached, str) else None
    try:
        # Without a network this fails at once, where a download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, name))
        return Path(hub.hf_hub_download(source, name))
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == HTTPStatus.NOT_FOUND and name != "config.json":
            return None
        raise RubertError(f"{source} is not a folder, and the Hub answers {status} for its {name}") from None
    except Exception as error:  # the Hub's HTTP library has changed between releases, and its errors with it
        if any(isinstance(hub.try_to_load_from_cache(source, other), str) for other in alternatives):
            return None
        raise RubertError(
            f"cannot download {source} from the Hugging Face Hub: {first_line(error)}"
        ) from None
