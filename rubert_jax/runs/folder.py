"""A run folder, and the record in it of which stages are finished."""

import importlib.metadata
import json
import os
import platform
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from rubert_jax import storage
from rubert_jax.config.schema import Config
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.errors import RubertError
from rubert_jax.model.architecture import Architecture
from rubert_jax.training.shelf import Shelf

FORMAT_VERSION = 1
PACKAGES = (
    "rubert-jax",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "tensorflow-datasets",
    "tokenizers",
    "numpy",
)


class Stages(BaseModel):
    """run.json. A stage's entry is written after its files, so a killed stage is never taken as finished."""

    format_version: int = FORMAT_VERSION
    prepared: bool = False
    prepared_from: dict[str, Any] | None = None
    trained_with: dict[str, Any] | None = None
    source_digest: str | None = None  # of a source model in a local folder
    architecture: Architecture | None = None
    validation_rows: int | None = None  # fixed at the start, or the checkpoints' scores would not compare
    exports_best: bool = True
    exported_step: int | None = None  # whose weights export/ holds
    finished_at: int | None = None  # the last step, once the scores and the export are written


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = storage.locate(path)
        self.dataset = self.path / "dataset"
        self.checkpoints = self.path / "checkpoints"
        self.export = self.path / "export"
        self._stages = self.path / "run.json"

    def exists(self) -> bool:
        return storage.reach(self._stages)

    def refuse_foreign(self) -> None:
        """A folder with other files in it is not ours to write over."""
        if not self.exists() and storage.holds_files(self.path):
            raise RubertError(f"{self.path} is neither empty nor a run folder: choose another output")

    def stages(self) -> Stages:
        if not self.exists():
            return Stages()
        try:
            stored = json.loads(self._stages.read_text())
            if stored["format_version"] > FORMAT_VERSION:
                raise RubertError(
                    f"{self.path} is in run format {stored['format_version']}, and this version of "
                    f"rubert-jax reads up to {FORMAT_VERSION}: upgrade it"
                )
            return Stages.model_validate(stored)
        except (ValueError, ValidationError, KeyError, TypeError):
            raise RubertError(f"{self._stages} is damaged, or is not a rubert-jax run's") from None

    def record(self, **entries: Any) -> None:
        storage.write_whole(
            self._stages, self.stages().model_copy(update=entries).model_dump_json(indent=2) + "\n"
        )

    def saved_steps(self) -> list[int]:
        return Shelf(self.checkpoints).steps()

    def steps_taken(self) -> int:
        return max([*self.saved_steps(), self.stages().finished_at or 0])

    def chosen_step(self) -> int | None:
        """The checkpoint that stands for the run: the best, unless train.export says "last"."""
        return next(iter(Shelf(self.checkpoints).ranked(best_first=self.stages().exports_best)), None)

    def has_trained(self) -> bool:
        return bool(self.saved_steps()) or self.export.exists()

    def tokenizer(self) -> TextTokenizer:
        with storage.on_disk(self.path / "tokenizer") as folder:
            return TextTokenizer.load(folder)

    def write_config(self, config: Config) -> None:
        versions = {"python": platform.python_version()} | {
            name: importlib.metadata.version(name) for name in PACKAGES
        }
        text = yaml.safe_dump(
            config.for_the_record() | {"versions": versions}, sort_keys=False, allow_unicode=True
        )
        storage.write_whole(self.path / "config.yaml", text)

    def read_json(self, name: str) -> Any:
        """None if there is no such file."""
        try:
            return json.loads((self.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise RubertError(f"{self.path / name} is damaged: delete it and run again") from None

    def write_json(self, name: str, value: Any) -> None:
        storage.write_whole(self.path / name, json.dumps(value, indent=2) + "\n")
