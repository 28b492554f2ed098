"""Time what surrounds the step: building batches, the loop of a real run, and a run's second start.

python benchmarks/loop.py batches TEXT
python benchmarks/loop.py loop TEXT [CONFIG] [key=value ...]
python benchmarks/loop.py start TEXT [CONFIG] [key=value ...]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import rubert_jax
from rubert_jax.config.loading import parse_overrides


def time_batches(text: Path, output: Path) -> dict[str, float]:
    """On one core, from the data set on disk."""
    from rubert_jax.config.training import ExampleConfig
    from rubert_jax.data.batches import Batches
    from rubert_jax.data.dataset import open_split
    from rubert_jax.runs.folder import RunFolder

    folder = RunFolder(rubert_jax.prepare("tiny", {"corpus.sources": text, "output": output}))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    split, alphabet = open_split(Path(folder.dataset), "train"), folder.tokenizer().alphabet
    batches = Batches(split, alphabet, ExampleConfig(), batch_size=1024, seed=0)
    start = time.perf_counter()
    real = [batches.at(step).tokens.segment_ids > 0 for step in range(100)]
    tokens = sum(int(each.sum()) for each in real)
    return {"tokens_per_second": tokens / (time.perf_counter() - start), "full": tokens / 100 / real[0].size}


def time_loop(config: str, settings: dict[str, Any]) -> dict[str, float]:
    """The share of the loop's time, from the second step to the last save, that is not spent in the step."""
    import jax

    from rubert_jax.runs import pretraining

    call, train, spans, ends = jax.stages.Compiled.__call__, pretraining.train, [], []

    def timed_call(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = jax.block_until_ready(call(*arguments))
        spans.append((start, time.perf_counter()))
        return result

    def timed_train(*arguments: Any, **options: Any) -> None:
        train(*arguments, **options)
        ends.append(time.perf_counter())

    with (
        mock.patch.object(jax.stages.Compiled, "__call__", timed_call),
        mock.patch.object(pretraining, "train", timed_train),
    ):
        rubert_jax.run(config, settings)
    steps, whole = [end - start for start, end in spans[1:]], ends[0] - spans[1][0]
    return {
        "steps": len(spans),
        "median_step_seconds": sorted(steps)[len(steps) // 2],
        "outside_the_step_seconds": whole - sum(steps),
        "outside_the_step": 1 - sum(steps) / whole,
    }


def time_start(arguments: list[str], metrics: Path) -> float:
    """Seconds from starting `rubert run` until it logs a new step. It is then told to stop."""
    before, start = metrics.read_text() if metrics.exists() else "", time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "rubert_jax", "run", *arguments]) as run:
        while run.poll() is None and len(metrics.read_text() if metrics.exists() else "") <= len(before):
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        run.send_signal(signal.SIGTERM)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["batches", "loop", "start"])
    parser.add_argument("text", type=Path)
    parser.add_argument("config", nargs="?", default="base")
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        output = Path(scratch) / "run"
        settings = (f"corpus.sources={options.text}", f"output={output}", *options.settings)
        if options.what == "batches":
            found = time_batches(options.text, output)
        elif options.what == "loop":
            found = time_loop(options.config, parse_overrides(settings))
        else:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{scratch}/compiled"
            arguments = [options.config, *settings, "train.log_every=1"]
            found = {
                f"{nth}_start_seconds": time_start(arguments, output / "metrics.jsonl")
                for nth in ("first", "second")
            }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
