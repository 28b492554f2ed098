import contextlib
import errno
import os
import resource
import shutil
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from etils import epath

import rubert_jax
from rubert_jax import RubertError
from rubert_jax.training import checkpoints as module
from rubert_jax.training.checkpoints import Checkpoints
from rubert_jax.training.shelf import Notes
from rubert_jax.training.step import TrainState
from tests.runs.reading import files, flip_bytes, metrics, saved, weights

DAMAGE = {
    "flipped bits": flip_bytes,
    "files cut short": lambda folder: [os.truncate(file, 50) for file in folder.glob("ocdbt.*/d/*")],
    "no index": lambda folder: (folder / "manifest.ocdbt").unlink(),
    "garbled metadata": lambda folder: os.truncate(folder / "_METADATA", 50),
    "empty notes": lambda folder: (folder / "notes.json").write_text(""),
    "emptied": lambda folder: (shutil.rmtree(folder), folder.mkdir()),
}


def state_of(step):
    rng = np.random.default_rng(step)
    parts = [{"w": jnp.asarray(rng.normal(size=(300, 300)), jnp.float32)} for _ in range(3)]
    return TrainState(jnp.int32(step), *parts)


def assert_resumes_from(step, shelf):
    like = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), state_of(0))
    with Checkpoints(epath.Path(shelf), keep=2) as checkpoints:
        jax.tree.map(np.testing.assert_array_equal, checkpoints.resume(like)[0], state_of(step))


@pytest.fixture
def shelf(tmp_path):
    with Checkpoints(epath.Path(tmp_path / "checkpoints"), keep=2) as checkpoints:
        for step in (1, 2):
            checkpoints.save(step, state_of(step), Notes())
    return tmp_path / "checkpoints"


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damage_is_named_and_set_aside_whole(shelf, damage, caplog):
    DAMAGE[damage](shelf / "2")
    damaged = files(shelf / "2")
    assert_resumes_from(1, shelf)
    assert f"{shelf}/2 is damaged" in caplog.text
    assert files(shelf.parent / "damaged-checkpoints/2") == damaged
    assert saved(shelf.parent) == ["1"]


def test_past_a_damaged_checkpoint_a_run_still_ends_with_the_very_bytes(run, stopped, undisturbed, caplog):
    flip_bytes(stopped / "checkpoints/7")
    run(stopped)
    assert f"it is set aside in {stopped}/damaged-checkpoints/7" in caplog.text
    assert (weights(stopped), metrics(stopped)) == (weights(undisturbed), metrics(undisturbed))


def test_with_no_sound_checkpoint_nothing_is_moved(shelf):
    for step in "12":
        flip_bytes(shelf / step)
    with pytest.raises(RubertError, match=r"checkpoints/2 is damaged .* and no other is sound"):
        assert_resumes_from(1, shelf)
    assert saved(shelf.parent) == ["1", "2"]


def test_a_network_fault_is_not_taken_for_damage(shelf, monkeypatch):
    def unavailable(*args, **options):
        raise ValueError("UNAVAILABLE: CURL error")

    monkeypatch.setattr(module._handler(), "restore", unavailable)
    with pytest.raises(ConnectionError, match="cannot read"):
        assert_resumes_from(2, shelf)
    assert saved(shelf.parent) == ["1", "2"]


def test_an_export_refuses_a_damaged_checkpoint_and_moves_nothing(finished, tmp_path):
    flip_bytes(finished / "checkpoints/12")
    with pytest.raises(RubertError, match="checkpoints/12 is damaged"):
        rubert_jax.export(finished, tmp_path / "export")
    assert saved(finished) == ["4", "8", "12"]


def test_orbax_alone_reads_a_checkpoint(shelf):
    as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), state_of(2)._asdict())
    found = ocp.PyTreeCheckpointer().restore(shelf / "2", restore_args=as_numpy)
    np.testing.assert_array_equal(found["weights"]["w"], state_of(2).weights["w"])


@contextlib.contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_save_that_the_system_cuts_short_leaves_the_earlier_ones(shelf):
    before = [files(shelf / step) for step in "12"]
    with (
        pytest.raises(RubertError, match=r"cannot save a checkpoint .* earlier ones are intact"),
        files_of_at_most(200_000),
        Checkpoints(epath.Path(shelf), keep=2) as checkpoints,
    ):
        checkpoints.save(3, state_of(3), Notes())
    assert [files(shelf / step) for step in "12"] == before
    assert_resumes_from(2, shelf)
    assert saved(shelf.parent) == ["1", "2"]


def test_a_full_disk_leaves_the_last_good_checkpoint(run, processes, stopped, undisturbed, tmp_path):
    disk, after = tmp_path / "disk", tmp_path / "after"
    disk.mkdir()
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*own_mounts, "mount", "-t", "tmpfs", "none", disk]):
        pytest.skip("cannot mount a small disk here")
    # It has room for the run as it stands and a third of a checkpoint.
    script = """
        disk=$1 from=$2 after=$3; shift 3
        mount -t tmpfs -o size=8m none "$disk" && cp -r "$from" "$disk/run" || exit 99
        cat /dev/zero > "$disk/filler" 2> /dev/null; truncate -s -120K "$disk/filler"
        "$@"; status=$?
        cp -r "$disk/run" "$after"; exit $status
    """
    through = [*own_mounts, "sh", "-c", script, "sh", disk, stopped, after]
    (ended,) = processes([f"output={disk}/run"], through=through, devices=1)
    assert ended.returncode == 1
    assert ended.stdout.splitlines()[-1].endswith("the disk is full; earlier ones are intact")
    assert "Traceback" not in ended.stdout
    assert files(after / "checkpoints/7") == files(stopped / "checkpoints/7")
    run(after)
    assert (weights(after), metrics(after)) == (weights(undisturbed), metrics(undisturbed))


def test_a_line_of_metrics_that_found_no_room_is_written_later(run, stopped, undisturbed, monkeypatch):
    kind = type(epath.Path(stopped))
    opening = kind.open

    def no_room_to_append(path, mode="r", **options):
        if mode == "a":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return opening(path, mode, **options)

    monkeypatch.setattr(kind, "open", no_room_to_append)
    run(stopped)
    assert metrics(stopped) == metrics(undisturbed)


def test_a_loss_that_is_not_finite_replaces_no_checkpoint(run, stopped, undisturbed):
    before = files(stopped / "checkpoints")
    # Step 8's own loss is finite. Its update ruins the weights, just as they are due to be saved.
    with pytest.raises(RubertError, match="heldout_masked_lm_loss is not finite at step 8"):
        run(stopped, {"train.learning_rate": 1e30})
    with pytest.raises(RubertError, match="the loss or its gradient is not finite at step 9"):
        run(stopped, {"train.learning_rate": 1e30, "train.checkpoint_every": 10})
    assert files(stopped / "checkpoints") == before
    run(stopped)
    assert (weights(stopped), metrics(stopped)) == (weights(undisturbed), metrics(undisturbed))
