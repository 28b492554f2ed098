"""What a file's name says about its content."""

import re
from pathlib import PurePosixPath

from rubert_jax.config.source import Format

_FORMATS: dict[str, Format] = {
    ".txt": "text",
    ".text": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".json": "json",
    ".js": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
_WRAPPING = re.compile(r"(\.(gz|xz|bz2|zip|tar|tgz|(part)?\d+))+$")
_TWEETS = re.compile(r"tweets?(-part\d+)?")
_PAPERWORK = re.compile(r"readme|licen[cs]e|copying|dataset_infos?")


def format_of(name: str) -> Format:
    return _FORMATS.get(_unwrapped(name).suffix, "text")


def is_corpus_file(relative_name: str) -> bool:
    """Whether to read a file that nobody named, but that lies in a folder or an archive."""
    path = _unwrapped(relative_name)
    if path.suffix == ".js":  # an X account archive also holds private messages and contacts
        return bool(_TWEETS.fullmatch(path.stem))
    return (not path.suffix or path.suffix in _FORMATS) and not _PAPERWORK.fullmatch(path.stem)


def is_hidden(relative_name: str) -> bool:
    """What systems and editors leave behind, such as .git, __MACOSX and Excel's lock files."""
    parts = PurePosixPath(relative_name).parts
    return any(part.startswith((".", "~$", "__MACOSX")) and part != ".." for part in parts)


def _unwrapped(name: str) -> PurePosixPath:
    return PurePosixPath(_WRAPPING.sub("", name.lower()))
