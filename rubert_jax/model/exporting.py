"""Writing a folder that transformers 4 and 5 load as a PyTorch BERT, for pretraining or classification."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from rubert_jax.model.architecture import ClassifierArchitecture
from rubert_jax.model.names import torch_name
from rubert_jax.model.weights import Model


def export_model(model: Model, folder: Path, *, card: str) -> None:
    arch = model.architecture
    folder.mkdir(parents=True, exist_ok=True)
    config = {"model_type": "bert", "architectures": ["BertForPreTraining"], **arch.model_dump()}
    config["pad_token_id"] = model.tokenizer.alphabet.pad
    if isinstance(arch, ClassifierArchitecture):
        config |= {
            "architectures": ["BertForSequenceClassification"],
            "problem_type": "single_label_classification",
            "id2label": dict(enumerate(arch.labels)),
            "label2id": {label: number for number, label in enumerate(arch.labels)},
        }
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    model.tokenizer.save(folder, max_length=arch.max_position_embeddings)
    (folder / "README.md").write_text(card, encoding="utf-8")

    tensors = {}
    for name, weight in model.weights.items():
        key, transposed = torch_name(name)
        tensors[key] = np.ascontiguousarray(weight.T if transposed else weight)
    # Without the format, transformers 4 refuses the file.
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "model.safetensors").chmod((folder / "config.json").stat().st_mode)  # it is written private
