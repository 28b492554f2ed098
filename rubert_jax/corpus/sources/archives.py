"""Join a file's parts and unpack it as a stream. Nothing is extracted under a name that an archive chose."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from rubert_jax.config.source import Format, Source
from rubert_jax.corpus.sources.files import File, matching, worth_reading
from rubert_jax.corpus.sources.formats import format_of
from rubert_jax.corpus.sources.limits import MAX_NESTING, check_expansion
from rubert_jax.errors import RubertError

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"BZh\d1AY&SY": bz2.open,
}
_UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as .xlsx or .csv",
    rb"%PDF-": "a PDF; save its text as .txt",
    rb"Rar!\x1a|7z\xbc\xaf|\x28\xb5\x2f\xfd": "packed with rar, 7z or zstd; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
}
# zipfile raises RuntimeError for a password, and a subclass of it for an unknown method.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class Member:
    """A file or a member of an archive, open only until the next one is asked for."""

    name: str
    format: Format
    stream: IO[bytes]


def unpack(parts: list[File], source: Source, skipped: list[str]) -> Iterator[Member]:
    """The files within a stored file. The names of those that are passed over are added to `skipped`."""
    name = parts[0].name
    with ExitStack() as stack, reading(name):
        streams = [stack.enter_context(part.fetch().open("rb")) for part in parts]
        yield from _Unpacker(name, source, skipped).start(streams)


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Zip, xlsx and Parquet are read from their end, so a stream of one goes to a temporary file."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = (
            "it needs a password" if "password" in str(error) else getattr(error, "strerror", None) or error
        )
        raise RubertError(f"cannot read {name}: {cause}") from error


class _Counted(io.RawIOBase):
    """Streams read one after another, with each read's size reported."""

    def __init__(
        self, name: str, streams: list[Any], count: Callable[[int], None], *, can_seek: bool
    ) -> None:
        self._name, self._streams, self._count, self._can_seek = name, list(streams), count, can_seek

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._streams[0].seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), 2**20)
        with reading(self._name):
            block = self._streams[0].read(size)
            # On into the next part, because a cut may fall inside the bytes that tell the format.
            while len(block) < size and self._streams[1:]:
                del self._streams[0]
                block += self._streams[0].read(size - len(block))
        self._count(len(block))
        buffer[: len(block)] = block
        return len(block)


class _Unpacker:
    """Holds all the layers of one stored file to one limit, against the bytes of it read so far."""

    def __init__(self, name: str, source: Source, skipped: list[str]) -> None:
        self._name, self._source, self._skipped = name, source, skipped
        self._packed = self._unpacked = 0

    def start(self, streams: list[Any]) -> Iterator[Member]:
        stream = _Counted(self._name, streams, self._count_packed, can_seek=len(streams) == 1)
        return self._open(self._name, io.BufferedReader(stream), 0)

    def _count_packed(self, size: int) -> None:
        self._packed += size

    def _count_unpacked(self, size: int) -> None:
        self._unpacked += size
        check_expansion(self._name, packed=self._packed, unpacked=self._unpacked)

    def _descend(self, name: str, stream: Any, depth: int) -> Iterator[Member]:
        if depth == MAX_NESTING:
            raise RubertError(f"{self._name} nests archives past the limit of {MAX_NESTING} layers")
        with stream:
            counted = _Counted(name, [stream], self._count_unpacked, can_seek=False)
            yield from self._open(name, io.BufferedReader(counted), depth + 1)

    def _open(self, name: str, stream: io.BufferedReader, depth: int) -> Iterator[Member]:
        start = stream.peek(512)
        for magic, what in _UNREADABLE.items():
            if re.match(magic, start):
                raise RubertError(f"{name} is {what}")
        format_ = self._source.format or ("parquet" if start.startswith(b"PAR1\x15") else format_of(name))
        if decompress := next((way for magic, way in _DECOMPRESSORS.items() if re.match(magic, start)), None):
            yield from self._descend(name, decompress(stream), depth)
        elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._open_zip(name, stream, depth)
        elif start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                for entry in tar:
                    if entry.isfile() and self._wanted(inside := entry.name.removeprefix("./")):
                        yield from self._descend(f"{name}/{inside}", tar.extractfile(entry), depth)
        else:
            yield Member(name, format_, stream)

    def _open_zip(self, name: str, stream: IO[bytes], depth: int) -> Iterator[Member]:
        with seekable(stream) as whole, zipfile.ZipFile(whole) as archive:
            names = archive.namelist()
            if "xl/workbook.xml" in names:
                for entry in archive.infolist():  # zipfile never gives more than an entry declares
                    self._packed += entry.compress_size if whole is stream else 0
                    self._unpacked += entry.file_size
                self._count_unpacked(0)
                yield Member(name, "xlsx", whole)
            elif "[Content_Types].xml" in names or "META-INF/manifest.xml" in names:
                raise RubertError(f"{name} is an office document; save it as .txt, .csv or .xlsx")
            else:
                for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                    if not entry.is_dir() and self._wanted(entry.filename):
                        yield from self._descend(f"{name}/{entry.filename}", archive.open(entry), depth)

    def _wanted(self, name: str) -> bool:
        pattern = self._source.members or ""
        if not matching([name], f"**/{pattern}"):
            return False
        if not (wanted := worth_reading(name, pattern)):
            self._skipped.append(name)
        return wanted
