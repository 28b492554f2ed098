"""Folders on a disk and in a stand-in for a bucket, and one live run to each."""

import errno
import os
import sys
import threading

import fsspec.config
import pytest
from etils.epath import backend

from rubert_jax import RubertError, storage
from rubert_jax.runs import lock
from tests.runs import bucket


@pytest.fixture(scope="module")
def _store():
    with bucket.serving() as store, pytest.MonkeyPatch.context() as patch:
        for name, value in store.environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gs", {"token": "anon"})  # fsspec has read the environment already
        patch.setattr(lock, "HEARTBEAT_SECONDS", 0.1)
        yield store
        backend.fsspec_backend._get_filesystem.cache_clear()


@pytest.fixture
def store(_store):
    _store.objects.clear()
    return _store


@pytest.fixture
def remote(store):
    return storage.locate(f"gs://{bucket.NAME}/run")


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    return (
        request.getfixturevalue("remote") if request.param == "bucket" else storage.locate(tmp_path / "run")
    )


def stage(folder, files):
    with storage.staged(folder) as scratch:
        for name, data in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)


def contents(folder):
    with storage.on_disk(folder) as local:
        return {
            str(path.relative_to(local)): path.read_bytes() for path in local.rglob("*") if path.is_file()
        }


def test_staged_entries_replace_their_namesakes_and_nothing_else(folder):
    large = os.urandom(6 * 2**20)  # more than one request takes
    stage(folder, {"a/old": b"1", "a/a/deep": b"2", "ab/large": large, "empty": b""})
    assert contents(folder / "a") == {"old": b"1", "a/deep": b"2"}
    stage(folder, {"a/new": b"3"})
    assert contents(folder) == {"a/new": b"3", "ab/large": large, "empty": b""}


def test_a_full_disk_while_staging_is_one_line_and_replaces_nothing(folder):
    stage(folder, {"a": b"old"})
    with pytest.raises(RubertError, match="the disk is full"), storage.staged(folder) as scratch:
        (scratch / "a").write_bytes(b"new")
        raise RuntimeError(f"I/O error: {os.strerror(errno.ENOSPC)}")
    assert contents(folder) == {"a": b"old"}


def test_a_failed_write_leaves_the_old_text(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    file = storage.locate(tmp_path / "run.json")
    storage.write_whole(file, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"run\.json'"):
        storage.write_whole(file, "new")
    assert contents(file.parent) == {"run.json": b"old"}


def test_only_visible_files_make_a_folder_taken(folder):
    assert not storage.holds_files(folder)
    stage(folder, {".lock": b""})
    assert not storage.holds_files(folder)
    stage(folder, {"a": b""})
    assert storage.holds_files(folder)
    assert storage.holds_files(folder / "a")
    assert storage.free_name(folder / "a") == folder / "a-2"


def test_a_folder_made_in_the_cloud_console_is_empty(store, remote):
    store.put("run/", b"")
    assert not storage.holds_files(remote)


def test_what_another_host_writes_is_seen_at_once(store, remote):
    store.put("run/a", b"1")
    assert storage.children(remote) == [remote / "a"]
    store.put("run/a", b"longer")
    store.put("run/b", b"2")
    assert contents(remote) == {"a": b"longer", "b": b"2"}


@pytest.mark.parametrize(
    "path", ["s3://a/b", "https://user:secret@a/b", "gs://", "gs://a/run*", "gs://a/[1]"]
)
def test_a_path_that_cannot_be_a_folder_is_refused(path):
    with pytest.raises(RubertError, match="give a local path") as error:
        storage.locate(path)
    assert "secret" not in str(error.value)


def test_a_missing_bucket_is_named(store):
    with pytest.raises(RubertError, match="no such bucket"), lock.claim(storage.locate("gs://missing/run")):
        pass


def test_missing_credentials_are_named(store):
    with pytest.raises(RubertError, match="no credentials for gs://private/run"):
        storage.holds_files(storage.locate(f"gs://{bucket.PRIVATE}/run"))


def test_a_folder_has_one_live_run_at_a_time(folder, monkeypatch):
    monkeypatch.setattr(lock, "MISSED_BEATS", 3000)  # however busy this machine is
    with lock.claim(folder), pytest.raises(RubertError, match="another run is using"), lock.claim(folder):
        pass
    with lock.claim(folder):
        pass


def test_the_lease_of_a_dead_run_is_taken_over(store, remote):
    store.put("run/.lock", b"dead 7")
    with lock.claim(remote):
        assert store.objects["run/.lock"][1] != b"dead 7"
    assert not store.objects


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_run_whose_lease_was_taken_ends_and_leaves_it(store, remote, monkeypatch):
    ended = threading.Event()
    monkeypatch.setattr(os, "_exit", lambda status: ended.set() or sys.exit(status))  # only its thread
    with lock.claim(remote):
        for _ in range(1000):  # a beat that is under way may write over it
            store.put("run/.lock", b"another")
            if ended.wait(0.3):
                break
    assert ended.is_set()
    assert store.objects["run/.lock"][1] == b"another"
