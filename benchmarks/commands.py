"""Time every command from its start to its end, and its Python twin inside a running program.

    python benchmarks/commands.py TABLE URDU

TABLE is a labelled CSV file and URDU a text in Urdu script: the large inputs. The small ones are 300 of their
lines. The model is BERT-tiny, and the compilation cache starts empty for the commands and for the twins.
"""

import argparse
import importlib
import io
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rubert_jax

SMALL_LINES = 300
STEPS = 100
MASKED = "abbas school main [MASK] hai"

Case = tuple[list[Any], Callable[[], Any]]  # a command's arguments, and its twin


def cases(table: Path, urdu: Path, folder: Path) -> Iterator[Case]:
    """The commands write below `folder`, and the twins below its twin/."""
    run, classifier, twin = folder / "run", folder / "classifier", folder / "twin"
    settings = {"corpus.sources": table, "train.steps": STEPS}
    typed = [f"{key}={value}" for key, value in settings.items()]
    for command in (rubert_jax.prepare, rubert_jax.run):
        yield (
            [command.__name__, "tiny", *typed, f"output={run}"],
            lambda command=command: command("tiny", settings | {"output": twin / "run"}),
        )
    yield ["evaluate", run, "--text", table], lambda: rubert_jax.evaluate(run, table)
    yield ["export", run, folder / "export"], lambda: rubert_jax.export(run, twin / "export")
    yield ["fill-mask", run, MASKED], lambda: rubert_jax.fill_mask(run, MASKED)
    source = rubert_jax.load_config("tiny").model.source
    yield (
        ["report", run, "--html", folder / "report.html", "--baseline", source],
        lambda: rubert_jax.report([run], twin / "report.html", baseline=source),
    )
    yield (
        ["finetune", run, "--train", table, "--epochs", 1, "--output", classifier],
        lambda: rubert_jax.finetune(run, train=table, epochs=1, output=twin / "classifier"),
    )
    yield ["predict", classifier, table], lambda: rubert_jax.predict_file(classifier, table, io.BytesIO())
    yield ["transliterate", urdu], lambda: rubert_jax.transliterate(urdu.read_text())
    yield ["plan", "pod", "--tpu", "v4-32"], lambda: rubert_jax.plan("pod", tpu="v4-32")


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def shorten(file: Path, folder: Path) -> Path:
    """Evenly spaced lines, so that a table that is sorted by label keeps them all."""
    lines = file.read_bytes().splitlines(keepends=True)
    (folder / file.name).write_bytes(b"".join(lines[:: max(1, len(lines) // SMALL_LINES)]))
    return folder / file.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", nargs=2, type=Path, metavar="FILE")
    large = parser.parse_args().inputs
    with TemporaryDirectory() as name:
        scratch = Path(name)
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(scratch / "commands")}
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(scratch / "twins")
        importlib.import_module("rubert_jax.pipeline")  # a running program has its libraries loaded

        print("input | command | seconds | twin's seconds")
        for size, inputs in (("small", [shorten(file, scratch) for file in large]), ("large", large)):
            for arguments, twin in cases(*inputs, scratch / size):
                command = [sys.executable, "-m", "rubert_jax", *map(str, arguments)]
                typed = seconds(subprocess.run, command, env=environment, capture_output=True, check=True)
                print(size, arguments[0], f"{typed:.1f}", f"{seconds(twin):.1f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
