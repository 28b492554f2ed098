"""Stores a small, stopped run in format-N/, once for each run format: `python tests/runs/stored/make.py`.

Its text is from the model-written sample corpus. Never make one again: later versions must read it.
"""

import contextlib
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import rubert_jax
from rubert_jax.data.batches import Batches
from rubert_jax.runs.folder import FORMAT_VERSION

BERT = {
    "model_type": "bert",
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
    "max_position_embeddings": 32,
}
SETTINGS = """\
output: run
corpus: {sources: [text.txt], heldout_share: 0.2}
vocabulary: {size: 200}
model: {source: model, from_scratch: true}
examples: {length: 32}
train: {steps: 40, batch_size: 8, learning_rate: 0.02, precision: float32, checkpoint_every: 20}
"""
STOP = 23
MASKED = "aaj mausam bohat [MASK] hai"


def main():
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir()
    documents = (Path(rubert_jax.__file__).parent / "sample/everyday.txt").read_text().split("\n\n")
    os.chdir(folder)
    Path("text.txt").write_text("\n\n".join(documents[:30]) + "\n")
    Path("settings.yaml").write_text(SETTINGS)
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps(BERT) + "\n")
    batch_at = Batches.at

    def stopping(self, step, rows):
        if step == STOP:
            signal.raise_signal(signal.SIGTERM)
        return batch_at(self, step, rows)

    with mock.patch.object(Batches, "at", stopping), contextlib.suppress(rubert_jax.Stopped):
        rubert_jax.run("settings.yaml")
    shutil.rmtree("run/tensorboard")  # its files are named after this machine
    shutil.copy("run/config.yaml", "settings.yaml")  # every setting, so that later defaults change nothing
    Path("run/.lock").unlink(missing_ok=True)
    Path("guesses.json").write_text(json.dumps({MASKED: dict(rubert_jax.fill_mask("run", MASKED)[0])}) + "\n")


if __name__ == "__main__":
    main()
