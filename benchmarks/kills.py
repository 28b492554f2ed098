"""SIGKILL a run at random moments and compare what it ends with to an undisturbed run's.

    python benchmarks/kills.py --kills 50
    python benchmarks/kills.py --resume-at 10 --resume-at 9000

A very small BERT trains on the sample corpus and saves often. Each start is forked from one process that has
the libraries loaded, which spares their import and changes nothing that a run writes.
"""

import json
import multiprocessing
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import click

from rubert_jax import cli
from rubert_jax.runs.folder import RunFolder

BERT = {
    "model_type": "bert",
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 64,
}
SETTINGS = (
    "corpus.sources=sample:",
    "vocabulary.size=400",
    "model.from_scratch=true",
    "examples.length=32",
    "train.batch_size=8",
    "train.learning_rate=3e-3",
    "train.log_every=3",
    "train.checkpoint_every=10",
)
PROCESSES = multiprocessing.get_context("forkserver")


def start(run: Path, *settings: str) -> BaseProcess:
    arguments = ["run", f"{run.parent}/empty.yaml", f"output={run}", f"model.source={run.parent}"]
    process = PROCESSES.Process(target=_rubert, args=([*arguments, *SETTINGS, *settings], f"{run}.log"))
    process.start()
    return process


def _rubert(arguments: list[str], log: str) -> None:
    with open(log, "a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = arguments
    cli.main()


def wait_for(process: BaseProcess, happened: Callable[[], Any]) -> None:
    while process.is_alive() and not happened():
        time.sleep(0.003)


def was_killed(process: BaseProcess, run: Path) -> bool:
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        raise click.ClickException(f"status {process.exitcode}:\n{Path(f'{run}.log').read_text()[-3000:]}")
    return process.exitcode != 0


def outcome(run: Path) -> dict[str, Any]:
    """All that must not depend on the kills."""
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    last = run / "checkpoints" / str(lines[-1]["step"])
    files = [*(run / "export").iterdir(), run / "eval.json"]
    return {
        "metrics.jsonl": [line | {"tokens_per_second": None} for line in lines],
        "the last checkpoint": (last / "notes.json").read_bytes(),
        "damaged checkpoints": (run / "damaged-checkpoints").exists(),
        **{file.name: file.read_bytes() for file in files},
    }


def unfinished(run: Path) -> set[int]:
    return {int(mark.stem) for mark in run.glob("checkpoints/*.unfinished")}


def interrupted_in(run: Path, steps: int) -> str:
    folder = RunFolder(run)
    newest = max(folder.saved_steps(), default=0)
    if not folder.stages().prepared:
        return "before the data was prepared"
    if any(step > newest for step in unfinished(run)):
        return "in the middle of a save"
    if unfinished(run):
        return "while deleting an old checkpoint"
    return "after the last save" if newest == steps else "while starting or training"


def kill_once(run: Path, steps: int, rng: random.Random, aim: str, seconds: float) -> bool:
    """False if the run finished first. Saves and exports are too brief to be hit often without aiming."""
    left = unfinished(run)
    process = start(run, f"train.steps={steps}")
    if aim == "any moment":
        process.join(rng.uniform(0, seconds))
    elif aim == "staged files":
        wait_for(process, (run / ".staging").exists)
        time.sleep(rng.uniform(0, 0.02))
    else:
        wait_for(process, lambda: not left or not unfinished(run))
        passed = max(RunFolder(run).saved_steps(), default=0) + rng.randrange(steps // 3)
        wait_for(process, lambda: any(step > passed for step in unfinished(run)))
        time.sleep(rng.uniform(0, 0.05))
    process.kill()
    return was_killed(process, run)


def kill_often(folder: Path, kills: int, steps: int, seed: int) -> None:
    began = time.monotonic()
    was_killed(start(folder / "undisturbed", f"train.steps={steps}"), folder / "undisturbed")
    expected, seconds = outcome(folder / "undisturbed"), time.monotonic() - began
    rng, moments, runs = random.Random(seed), Counter[str](), 0
    aims = ("a save", "any moment", "any moment", "a save", "staged files", "any moment")
    while moments.total() < kills:
        run, runs = folder / f"run-{runs}", runs + 1
        while moments.total() < kills and not RunFolder(run).stages().finished_at:
            began, aim = time.monotonic(), aims[moments.total() % len(aims)]
            if kill_once(run, steps, rng, aim, seconds):
                moments[interrupted_in(run, steps)] += 1
            else:
                seconds = time.monotonic() - began  # later starts find their compilations cached
        was_killed(start(run, f"train.steps={steps}"), run)
        if differences := [name for name, found in outcome(run).items() if found != expected[name]]:
            raise click.ClickException(f"{run.name} differs in {', '.join(differences)}")
    click.echo(f"{kills} kills over {runs} runs, and each run ended with the undisturbed one's bytes")
    for moment, count in moments.most_common():
        click.echo(f"{count:4} {moment}")


def seconds_to_resume(saved: Path, step: int) -> float:
    """From the start of the process to the first new line of metrics."""
    run = shutil.copytree(saved, saved.with_name("resumed"))
    size, began = (run / "metrics.jsonl").stat().st_size, time.monotonic()
    process = start(run, f"train.steps={2 * step}", "train.log_every=1")
    wait_for(process, lambda: (run / "metrics.jsonl").stat().st_size > size)
    seconds = time.monotonic() - began
    process.kill()
    was_killed(process, run)
    shutil.rmtree(run)
    return seconds


def time_resumes(folder: Path, steps: tuple[int, ...], repeats: int = 5) -> None:
    runs = {step: folder / f"step-{step}" for step in steps}
    for step, run in runs.items():
        was_killed(start(run, f"train.steps={step}", f"train.checkpoint_every={step}"), run)
    # The first round fills the compilation cache.
    rounds = [[seconds_to_resume(run, step) for step, run in runs.items()] for _ in range(repeats + 1)][1:]
    for step, seconds in zip(steps, zip(*rounds, strict=True), strict=True):
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        click.echo(f"resuming at step {step:,}: {statistics.median(seconds):.2f} s ({spread})")


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(min=1), default=50)
@click.option("--steps", type=click.IntRange(min=3), default=150, help="Of each run.")
@click.option("--seed", default=0)
@click.option(
    "--resume-at", type=click.IntRange(min=1), multiple=True, help="Time resuming, and kill nothing."
)
def main(kills: int, steps: int, seed: int, resume_at: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "config.json").write_text(json.dumps(BERT))
        (folder / "empty.yaml").touch()
        os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "compiled")
        PROCESSES.set_forkserver_preload(["rubert_jax.pipeline", "tensorflow_datasets"])
        if resume_at:
            time_resumes(folder, resume_at)
        else:
            kill_often(folder, kills, steps, seed)


if __name__ == "__main__":
    main()
