"""From a YAML file or a shipped name, and `key=value` overrides, to a `Config`."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from rubert_jax.config.schema import Config
from rubert_jax.config.section import Section
from rubert_jax.errors import RubertError

SHIPPED = Path(__file__).parents[1] / "configs"


def load_config(config: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """`config` is a YAML file or a shipped name. `overrides` has dotted keys, such as "train.steps"."""
    file = _find(os.fspath(config), Path())
    settings = {"output": f"runs/{file.stem}", **_read(file, ())}
    settings = _merge(settings, {key: _plain(value) for key, value in (overrides or {}).items()})
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise RubertError(_explain(error)) from None


def parse_overrides(arguments: tuple[str, ...]) -> dict[str, Any]:
    """Only lists, mappings and null are YAML, so that `output=007` stays as it was typed."""
    overrides = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise RubertError(f"write settings as key=value, not {argument!r}")
        overrides[key] = _parse(value, key) if value.startswith(("[", "{")) or value == "null" else value
    return overrides


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _find(config: str, folder: Path) -> Path:
    for file in (folder / Path(config).expanduser(), SHIPPED / f"{config}.yaml"):
        if file.is_file():
            return file
    names = ", ".join(sorted(file.stem for file in SHIPPED.glob("*.yaml")))
    raise RubertError(f"there is no config file {config}, and it is not one of: {names}")


def _read(file: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if file.resolve() in extended_by:
        raise RubertError(f"{file} extends itself")
    own = _parse(file.read_bytes(), str(file)) or {}
    if not isinstance(own, dict):
        raise RubertError(f"{file} is not a config: it should hold `key: value` lines")
    own.pop("versions", None)  # a run's config.yaml records them
    parents = own.pop("extends", None) or []
    settings: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        settings = _merge(settings, _read(_find(str(parent), file.parent), (*extended_by, file.resolve())))
    return _merge(settings, own)


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = (
            f"{getattr(error, 'problem', '')} (line {mark.line + 1})" if mark else "it is not UTF-8 text"
        )
        raise RubertError(f"{where} is not valid YAML: {problem}") from None


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; any other value replaces the old one."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, dot, rest = str(dotted).partition(".")
        if dot or (key in Config.model_fields and isinstance(value, Mapping)):
            section = merged[key] if isinstance(merged.get(key), dict) else {}
            merged[key] = {**section, **({rest: value} if dot else value)}
        elif (
            value is not None or key not in Config.model_fields
        ):  # a section with all its lines commented out
            merged[key] = value
    return merged


def _explain(error: ValidationError) -> str:
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = ".".join(part for part in first["loc"] if isinstance(part, str))
    if first["type"] != "extra_forbidden":
        given = "" if isinstance(first["input"], dict | list) else f" (got {first['input']!r})"
        return f"{key}: {first['msg'].removeprefix('Value error, ')}{given}"
    if isinstance(first["input"], dict) and first["input"]:
        key += f".{next(iter(first['input']))}"
    return (
        f"unknown setting {key}; did you mean {max(setting_names(), key=lambda name: _likeness(key, name))}?"
    )


def _likeness(typed: str, name: str) -> float:
    """The last part counts twice, so that a key in the wrong section finds its own."""
    pairs = ((typed, name), (typed.rpartition(".")[2], name.rpartition(".")[2]))
    return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)


def setting_names(section: type[Section] = Config) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from (f"{name}.{inner}" for inner in setting_names(kind))
