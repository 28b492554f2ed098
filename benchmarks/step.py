"""Time the training step beside its peers: same pairs, dropout on, optimizer included.

    python benchmarks/step.py [CASE...] [--text FILE] [--flax-python ENV/bin/python]

Uses the first device of the machine (CPU, GPU or TPU), random weights, no TFDS and no download.
The Flax peer needs an environment of its own: `pip install "transformers==4.57.*" jax flax optax`.
"""

import argparse
import importlib.util
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import workloads

from rubert_jax.config.training import ExampleConfig
from rubert_jax.data.rows import take_rows
from rubert_jax.model.architecture import Architecture
from rubert_jax.training.hardware import flops_per_row

CONTESTANTS = Path(__file__).parent / "contestants"
SAMPLE = Path(__file__).parents[1] / "rubert_jax" / "sample"
# What `rubert run` sets for itself, given to the peers from outside.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**62), "MALLOC_ARENA_MAX": "1"}
TEXT_STEPS = 3  # of different lengths, in a round
PEER_TOKENS_A_PASS = 4096  # on a CPU a peer accumulates too, or its logits would fill the memory

BASE = Architecture()
TINY = Architecture(hidden_size=128, num_hidden_layers=2, num_attention_heads=2, intermediate_size=512)


class Case(NamedTuple):
    architecture: Architecture
    rows: int = 32
    length: int = 128
    text: bool = False
    every_peer: bool = False  # also those that take minutes to compile


CASES = {
    "base": Case(BASE, every_peer=True),
    "base-text": Case(BASE, text=True),
    "tiny": Case(TINY, every_peer=True),
    "tiny-text": Case(TINY, text=True, every_peer=True),
    "base-512": Case(BASE, rows=8, length=512),
    "base-8-rows": Case(BASE, rows=8),
    "base-256-rows": Case(BASE, rows=256),
    "mbert": Case(BASE.with_vocabulary(119_547)),
}


class Entry(NamedTuple):
    name: str
    python: str
    script: str
    work: dict[str, Any]


def entries(case: Case, options: argparse.Namespace, on_cpu: bool) -> Iterator[Entry]:
    examples, vocabulary = ExampleConfig(length=case.length), case.architecture.vocab_size
    rows = options.rows or case.rows
    if case.text:
        everything = workloads.text_rows(options.text, rows, examples, vocabulary)
        print(f"rows are {(everything.tokens.segment_ids > 0).mean():.1%} full")
    else:
        everything = workloads.full_rows(rows, examples, vocabulary)
    passes = max(1, rows * case.length // PEER_TOKENS_A_PASS) if on_cpu else 1
    count = TEXT_STEPS if case.text else 1
    ours = [take_rows(everything, slice(step * rows, (step + 1) * rows)) for step in range(count)]
    tokens = sum(int((batch.tokens.segment_ids > 0).sum()) for batch in ours)
    flops = count * rows * flops_per_row(case.architecture, examples)
    for python in options.python or [sys.executable]:
        work = {"batches": ours, "tokens": tokens, "flops_per_token": flops / tokens, "passes": passes}
        yield Entry(f"rubert-jax, {version(python, 'jax')}", python, "ours", work)

    def peer_work(steps: list[list[workloads.Arrays]]) -> dict[str, Any]:
        chosen = [steps[int((i + 0.5) * len(steps) / count)] for i in range(count)]
        batches = [[workloads.padded(pairs[i::passes]) for i in range(passes)] for pairs in chosen]
        tokens = sum(len(pair["input_ids"]) for pairs in chosen for pair in pairs)
        return {"batches": batches, "tokens": tokens, "passes": passes}

    pairs = workloads.unpack(everything)
    best = peer_work(workloads.grouped(pairs, rows * case.length))
    every_peer = (case.every_peer or options.peers == "all") and options.peers != "quick"
    if options.peers != "none" and importlib.util.find_spec("torch"):
        variants = {"PyTorch": best | {"compile": False}}
        if every_peer:
            variants["PyTorch, compiled"] = best | {"compile": True}
        if case.text:
            shuffled = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))]
            steps = [shuffled[i : i + rows] for i in range(0, len(pairs), rows)]
            variants["PyTorch, not grouped"] = peer_work(steps) | {"compile": False}
        yield from (Entry(name, sys.executable, "hf_pytorch", work) for name, work in variants.items())
    if options.peers != "none" and options.flax_python and every_peer:
        for dtype in ("float32", "bfloat16"):
            yield Entry(f"Flax 4.57, {dtype}", options.flax_python, "hf_flax", best | {"dtype": dtype})


def version(python: str, package: str) -> str:
    code = f"import importlib.metadata as m; print({package!r}, m.version({package!r}))"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def run(python: str, script: str, work: dict[str, Any]) -> dict[str, Any]:
    environment = os.environ | (ALLOCATOR if script.startswith("hf_") else {})
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(work))
        command = [python, CONTESTANTS / f"{script}.py", file.name]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{script} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--text", type=Path, default=SAMPLE, help="the corpus of the -text cases")
    parser.add_argument("--python", action="append", help="an environment to run us in; may be repeated")
    parser.add_argument("--flax-python")
    parser.add_argument("--peers", choices=["none", "quick", "usual", "all"], default="usual")
    parser.add_argument("--rows", type=int, help="in place of each case's own; an accelerator wants hundreds")
    parser.add_argument("--seconds", type=float, default=8, help="time each contestant for at least this")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")

    device = run((options.python or [sys.executable])[-1], "matrix_rate", {})
    device_flops = device["flops"]
    print(f"{device['kind']}: {device_flops / 1e9:,.0f} GFLOP/s in {device['dtype']} matrix products")
    for name in options.cases or CASES:
        print(f"\n{name:26} tokens/s  x best peer  peak GB  compile s  of matrix rate", flush=True)
        common = {"architecture": CASES[name].architecture.model_dump(), "seconds": options.seconds}
        found = list(entries(CASES[name], options, on_cpu=device["kind"] == "cpu"))
        results = [run(entry.python, entry.script, common | entry.work) for entry in found]
        peers = [r["tokens_per_second"] for e, r in zip(found, results, strict=True) if e.script != "ours"]
        for entry, result in zip(found, results, strict=True):
            rate, flops = result["tokens_per_second"], entry.work.get("flops_per_token")
            print(
                f"{entry.name:26} {rate:8,.0f} {f'{rate / max(peers):.2f}' if peers else '':>12}"
                f" {result['peak_bytes'] / 1e9:8.1f} {result['compile_seconds']:10.1f}"
                f" {f'{rate * flops / device_flops:.0%}' if flops else '':>15}",
                flush=True,
            )


if __name__ == "__main__":
    main()
