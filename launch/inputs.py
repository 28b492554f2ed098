"""Finds the local files that a config names, and points it at their copies on a worker."""

import glob
import os
import re
from itertools import takewhile
from pathlib import Path

from rubert_jax.config.schema import Config
from rubert_jax.errors import RubertError
from rubert_jax.folders import files_below

NOT_LOCAL = re.compile(r"(?!file:)[a-zA-Z][\w+.-]*://|tfds:|sample:$")
HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


def relocate(config: Config, *, upload: bool) -> tuple[Config, dict[str, Path]]:
    """The config as a worker needs it, and the files to send, by their names in the job's folder there."""
    files: dict[str, Path] = {}

    def send(path: str, setting: str) -> str:
        if NOT_LOCAL.match(path):
            return path
        path = path.removeprefix("file://")
        if not upload:
            if not path.startswith(("/", "~")):
                raise RubertError(f"{setting}: with --no-upload, {path} must be a full path on the workers")
            return path
        local = Path(os.path.abspath(os.path.expanduser(path)))
        base, found = _find(local)
        if not (path and found):
            raise RubertError(f"{setting}: found no file at {path} to send to the workers")
        # Named for the setting, so that a resumed run sees the same `model.source` whatever else changed.
        target = Path("inputs", setting)
        files.update({str(target / file.relative_to(base)): file for file in found})
        return str(target / local.relative_to(base))

    settings = config.as_given()
    for number, source in enumerate(config.corpus.sources):
        settings["corpus"]["sources"][number]["path"] = send(source.path, f"corpus.sources.{number}")
    for number, lexicon in enumerate(config.corpus.lexicons):
        settings["corpus"]["lexicons"][number] = send(lexicon, f"corpus.lexicons.{number}")
    if config.vocabulary.file:
        settings["vocabulary"]["file"] = send(config.vocabulary.file, "vocabulary.file")
    if os.path.exists(config.model.source) or not HUB_NAME.fullmatch(config.model.source):
        settings.setdefault("model", {})["source"] = send(config.model.source, "model.source")
    return Config.model_validate(settings), files


def _find(path: Path) -> tuple[Path, list[Path]]:
    """The files of a file, folder or glob, and the folder that their names are kept relative to."""
    if path.exists():
        return path.parent, files_below(path)
    base = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
    return base, [file for match in glob.glob(str(path), recursive=True) for file in files_below(Path(match))]
