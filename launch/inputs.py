"""Finds the local files that a job's settings name, and points the settings at their copies on a worker."""

import glob
import json
import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from launch.messages import LaunchError
from launch.yaml_scan import Value, scan

CHECKOUT = Path(__file__).resolve().parents[1]
SHIPPED_CONFIGS = CHECKOUT / "rubert_jax" / "configs"
PATH_KEYS = {"sources", "path", "file", "source", "lexicon", "lexicons"}
HAS_SCHEME = re.compile(r"[a-z][a-z0-9]+:")  # gs://, https://, hf://, tfds:, sample:
HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


@dataclass
class Inputs:
    """Names on a worker are relative to the job's folder there."""

    arguments: list[str] = field(default_factory=list)
    output: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    configs: dict[str, str] = field(default_factory=dict)


def gather_inputs(config: str, overrides: list[str], *, upload_data: bool) -> Inputs:
    gatherer = _Gatherer(upload_data)
    # The last word wins, so reading from the last tells which settings no longer count.
    rewritten = [gatherer.override(override) for override in reversed(overrides)]
    gatherer.inputs.arguments = [gatherer.config(config, Path()), *reversed(rewritten)]
    return gatherer.inputs


def files_below(folder: Path) -> list[Path]:
    """Leaves out hidden files, such as .git and .env, and virtual environments."""
    found = []
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.is_file())


class _Gatherer:
    def __init__(self, upload_data: bool) -> None:
        self.inputs = Inputs()
        self._upload_data = upload_data
        self._settled: set[tuple[str, ...]] = set()
        self._reading: list[Path] = []
        self._uploads = 0

    def override(self, override: str) -> str:
        key, equals, text = override.partition("=")
        if not equals:
            raise LaunchError(f"{override!r} is not a setting: write key=value")
        keys = tuple(key.split("."))
        rewritten = self._rewrite(text, keys, Path())
        if len(keys) > 1:
            self._settled.add(keys[:2])
        return f"{key}={rewritten}"

    def config(self, name: str, folder: Path) -> str:
        path = folder / os.path.expanduser(name)
        shipped = not path.is_file()
        if shipped:
            path = SHIPPED_CONFIGS / f"{name}.yaml"
        if not path.is_file():
            names = ", ".join(sorted(each.stem for each in SHIPPED_CONFIGS.glob("*.yaml")))
            raise LaunchError(f"{name} is neither a file nor a shipped config ({names})")
        if path.resolve() in self._reading:
            raise LaunchError(f"{name} extends itself")
        self._reading.append(path.resolve())
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise LaunchError(f"{path} is not UTF-8 text") from None
        rewritten = self._rewrite(text, (), path.parent)
        self._reading.pop()
        if shipped and rewritten == text:
            return name
        copy = f"config-{len(self.inputs.configs)}.yaml"
        self.inputs.configs[copy] = rewritten
        return copy

    def _rewrite(self, text: str, prefix: tuple[str, ...], folder: Path) -> str:
        values = [Value(prefix + each.keys, each.text, each.start, each.end) for each in scan(text)]
        live = [
            value for value in values if value.text and value.keys and value.keys[:2] not in self._settled
        ]
        self._settled |= {value.keys[:2] for value in values if value.keys != ("extends",)}
        replacements = {value: self._upload(value) for value in live if value.keys[-1] in PATH_KEYS}
        for value in live:
            if value.keys == ("output",):
                self.inputs.output = value.text
            elif value.keys == ("extends",):
                replacements[value] = self.config(value.text, folder)
        for value in sorted(replacements, key=lambda value: -value.start):
            if replacements[value] != value.text:
                text = (
                    text[: value.start]
                    + json.dumps(replacements[value], ensure_ascii=False)
                    + text[value.end :]
                )
        return text

    def _upload(self, value: Value) -> str:
        if HAS_SCHEME.match(value.text):
            return value.text
        path = Path(os.path.expanduser(value.text))
        setting = ".".join(value.keys)
        if value.keys == ("model", "source") and not path.exists() and HUB_NAME.fullmatch(value.text):
            return value.text
        if not self._upload_data:
            if not value.text.startswith(("/", "~")):
                raise LaunchError(
                    f"{setting}: with --no-upload, {value.text} must be a full path on the workers"
                )
            return value.text
        if path.exists():
            path = Path(os.path.abspath(path))
            base, matches = path.parent, [path]
        else:
            base = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
            matches = [Path(match) for match in glob.glob(str(path), recursive=True)]
        files = [file for match in matches for file in (files_below(match) if match.is_dir() else [match])]
        if not files:
            raise LaunchError(f"{setting}: found no file at {value.text} to send to the workers")
        target = Path("inputs", str(self._uploads))
        self._uploads += 1
        self.inputs.files.update({str(target / file.relative_to(base)): file for file in files})
        return str(target / path.relative_to(base))
