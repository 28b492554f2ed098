"""The loop keeps out of the devices' way."""

import copy
import json
import logging

import jax
import pytest

from rubert_jax.runs import pretraining
from rubert_jax.training import loop
from rubert_jax.training.hardware import CHIPS, Chip
from rubert_jax.training.step import StepReport

PEAK = 1e12


class Compilations(logging.Handler):
    def __init__(self):
        super().__init__()
        self.messages = []

    def emit(self, record):
        if record.getMessage().startswith("Compiling"):
            self.messages.append(record.getMessage())


@pytest.fixture(scope="module")
def watched(run, tmp_path_factory):
    """Twenty steps under a transfer guard, noting the step at which each fetch and compilation came."""
    folder, step, fetches, compilations = tmp_path_factory.mktemp("watched"), [0], [], Compilations()
    get, compiled_by = jax.device_get, {}

    def guarded(*args, **options):
        with jax.transfer_guard("disallow"), jax.log_compiles(), pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                jax, "device_get", lambda tree: fetches.append((step[0], copy.copy(tree))) or get(tree)
            )
            # A guard holds in its own thread only, and batches are loaded in another.
            patch.setattr(loop, "to_devices", jax.transfer_guard("disallow")(loop.to_devices))
            loop.train(*args, **options)

    def reached(number):
        step[0], compiled_by[number] = number, list(compilations.messages)

    settings = {"steps": 20, "log_every": 5, "checkpoint_every": 10, "profile_steps": [19, 25]}
    logging.getLogger("jax").addHandler(compilations)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretraining, "train", guarded)
        patch.setitem(CHIPS, jax.devices()[0].device_kind, Chip(PEAK, 1e9))
        run(folder, {"train": settings}, devices=2, at={n: lambda n=n: reached(n) for n in range(21)})
    logging.getLogger("jax").removeHandler(compilations)
    return folder, fetches, compiled_by, compilations.messages


def test_the_host_waits_for_the_devices_only_at_logged_steps(watched):
    _, fetches, *_ = watched
    # A save's checksums are fetched by its own thread, while training goes on.
    waits = [(step, tree) for step, tree in fetches if not (isinstance(tree, dict) and "weights" in tree)]
    assert {step for step, _ in waits} == {0, 1, 5, 10, 15, 20}
    reports = [
        list(tree)
        for _, tree in waits
        if isinstance(tree, dict) and any(isinstance(x, StepReport) for x in tree.values())
    ]
    assert reports == [[1], [2, 3, 4, 5], [6, 7, 8, 9, 10], [11, 12, 13, 14, 15], [16, 17, 18, 19, 20]]


def test_a_run_compiles_its_step_once_and_nothing_after_its_first_checkpoint(watched):
    *_, compiled_by, in_all = watched
    assert sum("_step" in message.split()[1] for message in in_all) == 1
    assert compiled_by[11] == in_all


def test_profile_steps_leave_a_trace(watched):
    (trace,) = watched[0].glob("tensorboard/plugins/profile/*/*.xplane.pb")
    assert b"_step" in trace.read_bytes()


def test_a_known_chip_logs_its_share_of_peak(watched, undisturbed):
    lines = [json.loads(line) for line in (watched[0] / "metrics.jsonl").read_text().splitlines()]
    # Both figures divide by the same time. The minute BERT needs about 50,000 operations a token.
    for line in lines:
        assert 2e4 < line["share_of_peak"] * 2 * PEAK / line["tokens_per_second"] < 1e5
    assert "share_of_peak" not in (undisturbed / "metrics.jsonl").read_text()
