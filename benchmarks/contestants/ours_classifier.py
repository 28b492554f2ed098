"""The step of `rubert finetune`, or the labelling of `rubert predict`."""

from typing import Any

import jax
import numpy as np
from harness import LEARNING_RATE, jax_device_bytes, race, read_work

from rubert_jax.downstream.classifier import Classifier
from rubert_jax.downstream.finetuning import as_run
from rubert_jax.downstream.recipe import Recipe, row_length, rows_per_step
from rubert_jax.downstream.texts import Epochs, encode
from rubert_jax.model.importing import import_model
from rubert_jax.runs.pretraining import make_trainer
from rubert_jax.training import tuning
from rubert_jax.training.mesh import make_mesh, to_devices


def finetune(work: dict[str, Any]) -> None:
    tuning.tune_process()
    arch, weights, tokenizer = import_model(work["folder"], heads="classifier")
    sequences = encode(tokenizer, work["texts"])
    epochs = Epochs(sequences, np.array(work["labels"]), tokenizer.alphabet, row_length(sequences, arch), 0)
    rows = rows_per_step(work["batch_size"], texts=len(sequences), rows=epochs.rows)
    mesh = make_mesh(jax.local_devices()[:1])
    recipe = Recipe(epochs.length, rows, 10**6, LEARNING_RATE, 0)
    trainer = make_trainer(as_run(recipe, work["precision"], 1), arch, mesh)
    state = trainer.start(weights)

    def step(number: int) -> jax.Array:
        nonlocal state
        state, report = trainer.step(state, to_devices(mesh, epochs.at(number, range(rows), size=rows), rows))
        return report.gradient_norm

    steps = range(epochs.rows // rows)
    texts = sum(int(epochs.at(n, range(rows), size=rows).tokens.segment_ids.max(1).sum()) for n in steps)
    race(work | {"tokens": texts}, step, steps, wait=jax.block_until_ready, device_bytes=jax_device_bytes)


def main() -> None:
    work = read_work()
    if work["job"] == "fine-tuning":
        finetune(work)
    else:
        classifier = Classifier.load(work["folder"], work["precision"])
        race(work, classifier, [work["texts"]], wait=list, device_bytes=jax_device_bytes)


if __name__ == "__main__":
    main()
