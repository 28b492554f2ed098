"""From a source's path to its files."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import quote

from etils import epath

from rubert_jax.config.source import Source, without_secrets
from rubert_jax.corpus.sources.files import File, matching, split_glob, stored_file, worth_reading
from rubert_jax.errors import RubertError
from rubert_jax.folders import files_below

SAMPLE = "sample:"
_SAMPLE_FOLDER = Path(__file__).parents[2] / "sample"


def locate(source: Source) -> tuple[list[list[File]], list[str]]:
    """Each file to read, as the list of its parts; and the names of the files that are passed over."""
    if source.parts:
        paths = [(_below(source.path, part.path), part.checksum) for part in source.parts]
        return [[_one_file(path, checksum) for path, checksum in paths]], []
    if source.checksum or _is_url(source.path):
        return [[_one_file(source.path, source.checksum)]], []
    found, pattern = _list(source.path)
    if "" in found:
        return [[found[""]]], []
    names = matching(found, pattern)
    chosen = [name for name in names if worth_reading(name, pattern)]
    if not chosen:
        raise RubertError(_nothing_found(source.path, pattern, names))
    return [[found[name]] for name in chosen], sorted(set(names) - set(chosen))


def _is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def _below(folder: str, name: str) -> str:
    if not _is_url(folder):
        return f"{folder.rstrip('/')}/{name}"
    address, mark, query = folder.partition("?")
    return f"{address.rstrip('/')}/{quote(name)}{mark}{query}"


def _one_file(path: str, checksum: str | None) -> File:
    if _is_url(path):
        from rubert_jax.corpus.sources.downloads import url_file

        return url_file(path, checksum)
    if checksum and path.startswith("hf://"):
        from rubert_jax.corpus.sources.hub import hub_file

        return hub_file(path, checksum)
    found, _ = _list(path)
    if "" not in found:
        problem = "`checksum` and `parts` need single files" if found else "no such file"
        raise RubertError(f"{path}: {problem}")
    file = found[""]
    return stored_file(file.name, file.fetch(), checksum) if checksum else file


def _list(path: str) -> tuple[dict[str, File], str]:
    """Files by name below the path's folder ("" if it is a file), and the glob they must match."""
    folder, pattern = split_glob(path)
    if path == SAMPLE:
        return {
            file.name: stored_file(SAMPLE + file.name, file) for file in _SAMPLE_FOLDER.iterdir()
        }, "*.txt"
    if path.startswith("hf://"):
        from rubert_jax.corpus.sources.hub import hub_files

        return hub_files(folder.rstrip("/")), pattern
    if path.startswith("gs://"):
        return _list_bucket(folder), pattern
    if scheme := re.match(r"([a-zA-Z][\w+.-]*)://", path):
        if scheme[1] == "file":
            return _list_local(path.removeprefix("file://"))
        raise RubertError(
            f"{without_secrets(path)}: cannot read {scheme[0]}; "
            "use a local path, https://, gs://, hf:// or tfds:"
        )
    return _list_local(path)


def _list_local(path: str) -> tuple[dict[str, File], str]:
    if not path:
        raise RubertError("a source's path is empty")
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return {"": stored_file(path, Path(path))}, ""
    folder, pattern = (path, "") if os.path.exists(path) else split_glob(path)  # a real name may hold [ or *
    tops = glob.glob(pattern, root_dir=folder or None, recursive=True) if pattern else [""]
    found = {}
    for top in tops:
        for file in files_below(Path(folder, top)):
            found[file.relative_to(folder).as_posix()] = stored_file(str(file), file)
    return found, pattern


def _list_bucket(folder: str) -> dict[str, File]:
    root = epath.Path(folder)
    try:
        if not root.is_dir():
            return {"": stored_file(folder, root)} if root.exists() else {}
        paths: list[epath.Path] = []
        waiting = [root]
        while waiting:
            for child in waiting.pop().iterdir():
                (waiting if child.is_dir() else paths).append(child)
    except Exception as error:  # the backend is gcsfs or TensorFlow, and each has errors of its own
        raise RubertError(
            f"cannot list {folder} ({type(error).__name__}): check the network and your credentials"
        ) from None
    return {path.relative_to(root).as_posix(): stored_file(str(path), path) for path in paths}


def _nothing_found(path: str, pattern: str, names: list[str]) -> str:
    if names:
        return f"{path} holds no text or table file; to read files like {names[0]}, name them with a glob"
    if pattern:
        return f"{path}: no file matches"
    if os.path.isdir(os.path.expanduser(path)):
        return f"{path}: the folder is empty"
    hint = f" (for a TFDS data set, write tfds:{path})" if re.fullmatch(r"\w+(/\d[\w.]*)?", path) else ""
    return f"{path}: no such file or folder{hint}"
