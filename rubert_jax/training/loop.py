"""The loop around the step: batches in; logs, checkpoints and traces out."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
from etils import epath
from jax.sharding import Mesh

from rubert_jax.errors import RubertError, Stopped
from rubert_jax.model.weights import Weights
from rubert_jax.progress import Progress, log
from rubert_jax.training import hosts
from rubert_jax.training.checkpoints import Checkpoints
from rubert_jax.training.hardware import CHIPS
from rubert_jax.training.mesh import own_rows, to_devices
from rubert_jax.training.metrics import MetricsLog
from rubert_jax.training.shelf import Notes
from rubert_jax.training.step import StepReport, Trainer, TrainState


class Validation(NamedTuple):
    """How a checkpoint is scored, to find the best."""

    score: Callable[[Weights], dict[str, float]]  # every host calls it; the values are logged by these names
    key: str  # the value that decides
    higher_is_better: bool = False

    def cost(self, scores: dict[str, float], step: int) -> float:
        if not math.isfinite(scores[self.key]):
            raise _not_finite(self.key, step)
        return -scores[self.key] if self.higher_is_better else scores[self.key]


def train(
    trainer: Trainer,
    state: TrainState,
    notes: Notes,
    batch_at: Callable[[int, range], Any],
    checkpoints: Checkpoints,
    validation: Validation,
    *,
    folder: epath.Path,
    flops_per_step: float,
) -> None:
    """Train to the last step and save it. The host waits for the devices only at steps that it logs.

    `state` and `notes` are fresh or resumed, and `batch_at(step, rows)` builds this host's rows of a batch.
    """
    config, mesh = trainer.config, trainer.mesh
    assert isinstance(mesh, Mesh)
    start = int(jax.device_get(state.step))
    if start == config.steps:
        if notes.cost is None:  # the run was stopped here, and then told that this is far enough
            cost = validation.cost(validation.score(state.weights), start)
            checkpoints.annotate(start, notes.model_copy(update={"cost": cost}))
        return
    rows = own_rows(mesh, config.batch_size)

    def load(step: int) -> Any:
        return to_devices(mesh, batch_at(step, rows), config.batch_size)

    batch = load(start)
    take_step = trainer.step.lower(state, batch).compile()
    chip = CHIPS.get(jax.local_devices()[0].device_kind)
    first_traced, last_traced = config.profile_steps if config.profile_steps and hosts.is_leader() else (0, 0)

    with contextlib.ExitStack() as stack:
        asked_to_stop = stack.enter_context(_stop_signals())
        metrics = stack.enter_context(MetricsLog(folder, start))
        bar = stack.enter_context(Progress(desc="training", unit="steps", initial=start, total=config.steps))
        trace = stack.enter_context(contextlib.ExitStack())
        loader = stack.enter_context(ThreadPoolExecutor(1, "batches"))  # on a CPU, the step blocks its caller
        window = _Window(notes.window, flops_per_step / (chip.flops * mesh.size) if chip else None)
        for step in range(start + 1, config.steps + 1):
            if max(first_traced, start + 1) == step <= last_traced:
                trace.enter_context(metrics.tracing())
            next_batch = loader.submit(load, step)
            state, report = take_step(state, batch)
            window.add(step, report)
            batch = next_batch.result()
            if step == min(last_traced, config.steps):
                jax.block_until_ready(state)
                trace.close()

            validates = step == config.steps or step % config.checkpoint_every == 0
            logs = validates or step == 1 or step % config.log_every == 0
            notes = Notes()
            if logs:
                values = window.close()
                if validates:
                    values |= validation.score(state.weights)
                    notes.cost = validation.cost(values, step)
                metrics.write(step, values)
                bar.set_postfix_str(_summary(values), refresh=False)
            bar.update()

            # Hosts must agree on the step to stop at, and asking them makes this one wait.
            may_ask = logs or jax.process_count() == 1
            stops = may_ask and hosts.on_any_host(asked_to_stop.is_set() or checkpoints.has_failed)
            if stops or validates:
                notes.window = window.fetch()
                checkpoints.save(step, state, notes, before_commit=metrics.secure)
            if stops:
                break
        checkpoints.wait()
    if step < config.steps:
        raise Stopped(f"stopped and saved at step {step}; the same command resumes")
    log.info("trained to step %s: %s", f"{config.steps:,}", _summary(values))


def _not_finite(what: str, step: int) -> RubertError:
    return RubertError(
        f"{what} is not finite at step {step}; no checkpoint was saved from there on. "
        "Lower the learning rate and run again"
    )


class _Window:
    """The steps since the last logged one."""

    def __init__(self, losses: list[dict[str, float]], seconds_at_peak: float | None) -> None:
        self._losses = list(losses)
        self._seconds_at_peak = seconds_at_peak
        self._on_device: dict[int, StepReport] = {}
        self._fetched: list[StepReport] = []
        self._opened = time.perf_counter()

    def add(self, step: int, report: StepReport) -> None:
        self._on_device[step] = report

    def fetch(self) -> list[dict[str, float]]:
        """Waits for the devices, and refuses to go on from a step that was not finite."""
        for step, report in jax.device_get(self._on_device).items():
            losses = {task: float(loss) for task, loss in report.losses.items()}
            if not math.isfinite(sum(losses.values()) + float(report.gradient_norm)):
                raise _not_finite("the loss or its gradient", step)
            self._losses.append(losses)
            self._fetched.append(report)
        self._on_device.clear()
        return list(self._losses)

    def close(self) -> dict[str, float]:
        steps = self.fetch()
        now, last = time.perf_counter(), self._fetched[-1]
        losses = {f"{task}_loss": sum(step[task] for step in steps) / len(steps) for task in last.losses}
        values = {
            "loss": sum(losses.values()),
            **losses,
            "gradient_norm": float(last.gradient_norm),
            "learning_rate": float(last.learning_rate),
            "tokens_per_second": sum(int(report.tokens) for report in self._fetched) / (now - self._opened),
        }
        if self._seconds_at_peak:
            values["share_of_peak"] = len(self._fetched) * self._seconds_at_peak / (now - self._opened)
        self._losses, self._fetched, self._opened = [], [], now
        return values


def _summary(values: dict[str, float]) -> str:
    peak = f", {values['share_of_peak']:.0%} of peak" if "share_of_peak" in values else ""
    return f"loss {values['loss']:.3f}, {values['tokens_per_second']:,.0f} tokens/s{peak}"


@contextlib.contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    """SIGTERM and Ctrl-C ask to stop after a save. A second Ctrl-C does not wait."""
    asked = threading.Event()

    def ask(number: int, _: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, ask))
        yield asked
