"""The loop around the step: batches in; logs, checkpoints and traces out."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

import jax
from etils import epath

from rubert_jax.data.rows import Batch
from rubert_jax.errors import RubertError, Stopped
from rubert_jax.progress import Progress, log
from rubert_jax.training import hosts
from rubert_jax.training.checkpoints import Checkpoints, Notes
from rubert_jax.training.hardware import CHIPS
from rubert_jax.training.mesh import own_rows, to_devices
from rubert_jax.training.metrics import MetricsLog
from rubert_jax.training.step import StepReport, Trainer, TrainState


def train(
    trainer: Trainer,
    state: TrainState,
    notes: Notes,
    batch_at: Callable[[int, range], Batch],
    checkpoints: Checkpoints,
    *,
    folder: epath.Path,
    flops_per_step: float,
) -> TrainState:
    """Train to the last step. The host waits for the devices only at steps that it logs or saves."""
    config, mesh = trainer.config, trainer.mesh
    start = int(jax.device_get(state.step))
    rows = own_rows(mesh, config.batch_size)
    batch = to_devices(mesh, batch_at(start, rows), config.batch_size)
    take_step = trainer.step.lower(state, batch).compile()
    chip = CHIPS.get(jax.local_devices()[0].device_kind)
    window = _Window(notes.get("window", []), flops_per_step / (chip.flops * mesh.size) if chip else None)
    first_traced, last_traced = config.profile_steps or (0, -1)

    with contextlib.ExitStack() as stack:
        asked_to_stop = stack.enter_context(_stop_signals())
        metrics = stack.enter_context(MetricsLog(folder, start)) if hosts.is_leader() else None
        bar = stack.enter_context(Progress(desc="training", unit="steps", initial=start, total=config.steps))
        trace = stack.enter_context(contextlib.ExitStack())
        for step in range(start + 1, config.steps + 1):
            if max(first_traced, start + 1) == step <= last_traced:
                trace.enter_context(jax.profiler.trace(folder / "tensorboard"))
            state, report = take_step(state, batch)
            window.add(step, report)
            batch = to_devices(mesh, batch_at(step, rows), config.batch_size)  # while the devices work
            if step == last_traced:
                jax.block_until_ready(state)
                trace.close()

            logs = step in (1, config.steps) or step % config.log_every == 0
            # Hosts must agree on the step to stop at, and asking them makes this one wait.
            stops = (logs or jax.process_count() == 1) and hosts.on_any_host(asked_to_stop.is_set())
            if logs:
                values = window.close()
                checkpoints.check()
                bar.set_postfix_str(_summary(values), refresh=False)
                if metrics:
                    metrics.write(step, values)
            bar.update()
            if stops or step == config.steps or step % config.checkpoint_every == 0:
                losses = window.fetch()
                if metrics:
                    metrics.upload()
                checkpoints.save(step, state, {"window": losses})
            if stops and step < config.steps:
                raise Stopped(f"stopped and saved at step {step}; the same command resumes")
    log.info("trained to step %s: %s", f"{config.steps:,}", _summary(values))
    return state


class _Window:
    """The steps since the last logged one."""

    def __init__(self, losses: list[dict[str, float]], seconds_at_peak: float | None) -> None:
        self._losses = losses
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
                raise RubertError(
                    f"the loss or its gradient is not finite at step {step}; no later checkpoint was saved. "
                    "Lower train.learning_rate and run again"
                )
            self._losses.append(losses)
            self._fetched.append(report)
        self._on_device.clear()
        return self._losses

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
