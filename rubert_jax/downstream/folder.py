"""A fine-tuning's folder: checkpoints while it trains, and then a PyTorch model with its scores."""

import json
import os
from typing import Any

from rubert_jax import storage
from rubert_jax.errors import RubertError
from rubert_jax.runs.changes import changed
from rubert_jax.training.shelf import Shelf

_SHOWN_AS = {"steps": "number of steps", "rows": "batch size", "length": "row length"}
_SHOWN_AS |= {name: f"{name} table" for name in ("train", "validation", "test")}


class ClassifierFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = storage.locate(path)
        self.checkpoints = self.path / "checkpoints"
        self._record = self.path / "finetuning.json"
        self._scores = self.path / "eval.json"  # written last, so it marks the end

    def refuse_foreign(self) -> None:
        if not self._record.exists() and storage.holds_files(self.path):
            raise RubertError(
                f"{self.path} is neither empty nor a fine-tuning's folder: choose another --output"
            )

    def text_name(self) -> str | None:
        """Of the training table's text column."""
        return (self._read("finetuning.json") or {}).get("text_column")

    def begin(self, inputs: dict[str, Any], text_name: str | None) -> dict[str, Any] | None:
        """Refuses to mix two fine-tunings. Returns the scores, if this one is finished already."""
        keys = changed(self._read("finetuning.json"), inputs)
        scores, has_model = self._read("eval.json"), (self.path / "model.safetensors").exists()
        if not scores:
            keys = [key for key in keys if key != "test"]  # it has had no part in the training
        advice = "choose another --output, or delete that folder to start again"
        if keys and (scores or has_model or Shelf(self.checkpoints).steps()):
            named = ", ".join(_SHOWN_AS.get(key, key.replace("_", " ")) for key in keys)
            raise RubertError(f"{self.path} was fine-tuned with another {named}: {advice}")
        if scores and has_model:
            storage.remove(self.checkpoints)  # left by a kill at the very end
            return scores
        if (scores or has_model) and not Shelf(self.checkpoints).steps():
            raise RubertError(f"{self.path} was finished, but has lost some of its files: {advice}")
        storage.write_whole(self._record, json.dumps(inputs | {"text_column": text_name}, indent=2) + "\n")
        return None

    def finish(self, scores: dict[str, Any]) -> None:
        storage.write_whole(self._scores, json.dumps(scores, indent=2) + "\n")
        storage.remove(self.checkpoints)  # each is three times the size of the model

    def _read(self, name: str) -> dict[str, Any] | None:
        file = self.path / name
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else None
        except (ValueError, TypeError):
            raise RubertError(f"{file} is damaged") from None
