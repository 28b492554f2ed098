"""Files on a disk or in an object store, which has no atomic rename and no append."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from etils import epath

os.environ.setdefault("EPATH_USE_TF", "0")  # reach gs:// through gcsfs even where TensorFlow is installed


def locate(path: str | os.PathLike[str]) -> epath.Path:
    text = os.fspath(path)
    return epath.Path(text if "://" in text else Path(text).expanduser().absolute())


def is_remote(path: epath.Path) -> bool:
    return "://" in os.fspath(path)


def holds_files(path: epath.Path) -> bool:
    """Whether writing a folder here could overwrite anything. Hidden files do not count."""
    return path.exists() and (
        not path.is_dir() or any(not child.name.startswith(".") for child in path.iterdir())
    )


def write_whole(path: epath.Path, text: str) -> None:
    """A reader sees the old text or the new, never a part."""
    if is_remote(path):
        path.write_text(text)
        return
    partial = path.with_name(f".{path.name}.partial")
    with open(partial, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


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
    for child in source.iterdir():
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
        yield Path(scratch)
        for child in sorted(scratch.iterdir()):
            move(child, folder / child.name)


@contextlib.contextmanager
def on_disk(folder: epath.Path) -> Iterator[Path]:
    """The folder itself, or a copy of a remote one."""
    if not is_remote(folder):
        yield Path(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_tree(folder, epath.Path(scratch))
        yield Path(scratch)
