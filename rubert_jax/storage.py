"""Files on a disk or in an object store, which has no atomic rename and no append."""

import contextlib
import errno
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from etils import epath

from rubert_jax.config.source import without_secrets
from rubert_jax.errors import RubertError

os.environ.setdefault("EPATH_USE_TF", "0")  # reach gs:// through gcsfs even where TensorFlow is installed


def locate(path: str | os.PathLike[str]) -> epath.Path:
    text = os.fspath(path)
    if "://" not in text:
        return epath.Path(Path(text).expanduser().absolute())
    # gcsfs would take * ? [ ] for a pattern, even when it deletes, and # for a version.
    if not re.fullmatch(r"gs://\w[^*?#\[\]]*", text):
        raise RubertError(
            f"{without_secrets(text)}: give a local path, or gs://BUCKET/NAME without * ? # [ ]"
        )
    import fsspec.config

    # gcsfs keeps its listings for ever, and would never see what another host or TensorStore wrote.
    fsspec.config.conf.setdefault("gs", {})["use_listings_cache"] = False
    return epath.Path(text)


def is_remote(path: epath.Path) -> bool:
    return "://" in os.fspath(path)


def is_full_disk(error: BaseException) -> bool:
    """Libraries in C++ and Rust have errors of their own, which only quote the system's."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def reach(path: epath.Path) -> bool:
    """Whether it exists, as a first request to a bucket that may not let us in."""
    try:
        return path.exists()
    except Exception as error:  # gcsfs's HttpError, which is too slow to import for a local path
        if getattr(error, "code", None) != HTTPStatus.UNAUTHORIZED:
            raise
        raise RubertError(f"no credentials for {path}: run `gcloud auth application-default login`") from None


def children(folder: epath.Path) -> list[epath.Path]:
    """Empty if there is no such folder."""
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    # A bucket's folder that was made in the console or by gcsfuse lists itself.
    return [child for child in found if child.name != folder.name or child.exists()]


def holds_files(path: epath.Path) -> bool:
    """Whether writing a folder here could overwrite anything. Hidden files do not count."""
    return reach(path) and (path.is_file() or any(not child.name.startswith(".") for child in children(path)))


def free_name(path: epath.Path) -> epath.Path:
    """`path` if nothing is there, or else the first of path-2, path-3... that is free."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


def write_whole(path: epath.Path, text: str) -> None:
    """A reader sees the old text or the new, never a part."""
    if is_remote(path):
        path.write_text(text)
        return
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text)
        flush(partial)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def flush(file: os.PathLike[str]) -> None:
    """A local file will survive a power cut."""
    with open(file, "rb") as opened:
        os.fsync(opened.fileno())


def remove(path: epath.Path) -> None:
    if path.is_dir():
        path.rmtree()
    else:
        path.unlink(missing_ok=True)


def copy_tree(source: epath.Path, target: epath.Path) -> None:
    if not source.is_dir():
        source.copy(target, overwrite=True)
        return
    target.mkdir(parents=True, exist_ok=True)
    for child in children(source):
        copy_tree(child, target / child.name)


def move(source: epath.Path, target: epath.Path) -> None:
    """Replaces `target`. In an object store, `source` stays whole until the copy is."""
    remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_remote(source) or is_remote(target):
        copy_tree(source, target)
        remove(source)
    else:
        source.rename(target)


@contextlib.contextmanager
def staged(folder: epath.Path) -> Iterator[Path]:
    """An empty local folder, whose entries replace their namesakes in `folder` if all goes well."""
    with contextlib.ExitStack() as stack:
        if is_remote(folder):
            scratch = epath.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            scratch = folder / ".staging"
            remove(scratch)  # left by a killed run
            scratch.mkdir(parents=True)
            stack.callback(remove, scratch)
        try:
            yield Path(scratch)
        except Exception as error:
            if is_full_disk(error):
                raise RubertError(f"cannot write in {scratch.parent}: the disk is full") from None
            raise
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            flush(file)
        for child in children(scratch):
            move(child, folder / child.name)


@contextlib.contextmanager
def on_disk(folder: epath.Path) -> Iterator[Path]:
    """The folder itself, or a copy of a remote one."""
    if not is_remote(folder):
        yield Path(folder)
        return
    if not folder.is_dir():
        raise RubertError(f"there is no folder {folder}")
    with tempfile.TemporaryDirectory() as scratch:
        copy_tree(folder, epath.Path(scratch))
        yield Path(scratch)
