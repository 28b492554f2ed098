"""Time `rubert prepare` on a corpus of any size, and Google's create_pretraining_data.py beside it.

    python benchmarks/prepare.py DATA --words 69_000_000
    python benchmarks/prepare.py DATA --google-python GOOGLE_ENV/bin/python

DATA holds bench/train.txt. Without --words, that file is the corpus. GOOGLE_ENV is an environment of its own,
made with `pip install bert-tensorflow tensorflow-cpu`. Prints one JSON line for each program.
`first_step_seconds` is how long `rubert run tiny` then takes, from its start until it has trained one step.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rubert_jax.threads import map_in_threads

WORDS_AT_ONCE = 1_000_000
SNIPPET_WORDS = 3
MEAN_TWEET_WORDS = 18  # as in the paper's Twitter corpus


def made_up_tweets(words: pa.StringArray, count: int, *, seed: int) -> pa.Buffer:
    """Lines of raw tweets, stitched from snippets of real text. Few repeat, and new words keep coming."""
    random = np.random.default_rng(seed)

    def some(choices: pa.Array, count: int) -> pa.Array:
        return choices.take(random.integers(len(choices), size=count))

    def change(values: pa.Array, share: float, pieces: Callable[[pa.Array], list]) -> pa.Array:
        chosen = random.random(len(values)) < share
        changed = pc.binary_join_element_wise(*pieces(values.filter(chosen)), "")
        return pc.replace_with_mask(values, chosen, changed)

    def digits(count: int, length: int) -> pa.Array:
        return pa.array(random.integers(10 ** (length - 1), 10**length, count)).cast(pa.string())

    signs = pa.array([*",,,...?!", "...", "!!", "😂", "😍😍"])
    starts = random.integers(len(words) - SNIPPET_WORDS, size=count // SNIPPET_WORDS + 1)
    text = words.take((starts[:, None] + np.arange(SNIPPET_WORDS)).ravel()[:count])
    text = change(text, 0.03, lambda part: [part, pc.utf8_slice_codeunits(some(words, len(part)), -3)])
    text = change(text, 0.1, lambda part: [pc.ascii_capitalize(part)])
    text = change(text, 0.08, lambda part: [part, some(signs, len(part))])
    ends = np.cumsum(random.integers(4, 2 * MEAN_TWEET_WORDS - 3, count // 4))
    text = pc.binary_join(pa.ListArray.from_arrays(np.r_[0, ends[ends < count], count], text), " ")
    text = change(text, 0.5, lambda part: ["@", some(words, len(part)), digits(len(part), 4), " ", part])
    text = change(text, 0.2, lambda part: [part, " https://t.co/", digits(len(part), 10)])
    text = change(text, 0.005, lambda part: [part, " 0300-", digits(len(part), 7)])
    lines = pc.binary_join_element_wise(text, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def write_tweets(path: Path, words: pa.StringArray, total: int) -> None:
    def some_tweets(done: int) -> pa.Buffer:
        return made_up_tweets(words, min(WORDS_AT_ONCE, total - done), seed=done)

    with path.open("wb") as file:
        file.writelines(map_in_threads(some_tweets, range(0, total, WORDS_AT_ONCE)))


def measure(program: str, words: int, command: list[str]) -> dict[str, str | float]:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    if status:
        sys.exit(f"{program} failed")
    return {
        "program": program,
        "words": words,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "words_per_second": round(words / seconds),
    }


def seconds_to_first_step(command: list[str], metrics: Path) -> float:
    start = time.monotonic()
    with subprocess.Popen([*command, "train.log_every=1"], stdout=sys.stderr) as process:
        while not (metrics.exists() and metrics.stat().st_size):
            if process.poll() is not None:
                sys.exit("rubert run failed")
            time.sleep(0.05)
        process.kill()
        return round(time.monotonic() - start, 1)


def megabytes(files: Iterable[Path]) -> int:
    return round(sum(file.stat().st_size for file in files) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, help="make up a corpus of tweets of this size")
    parser.add_argument("--google-python", help="also time Google's script, on bench/train.txt")
    parser.add_argument("--scratch", type=Path, help="a folder with 20 bytes free for each word")
    arguments = parser.parse_args()

    real = arguments.data / "bench" / "train.txt"
    real_words = pa.array(real.read_text(encoding="utf-8").split())
    with TemporaryDirectory(dir=arguments.scratch) as folder:
        corpus, run = real, Path(folder, "run")
        if arguments.words:
            corpus = Path(folder, "tweets.txt")
            write_tweets(corpus, real_words, arguments.words)
        rubert = str(Path(sys.executable).with_name("rubert"))
        settings = ["tiny", f"corpus.sources={corpus}", f"output={run}"]
        words = arguments.words or len(real_words)
        figures = measure("rubert prepare", words, [rubert, "prepare", *settings])
        figures |= {
            "text_mb": megabytes([corpus]),
            "dataset_mb": megabytes((run / "dataset").iterdir()),
            "train_tokens": json.loads((run / "corpus.json").read_text())["tokens"]["train"],
            "first_step_seconds": seconds_to_first_step([rubert, "run", *settings], run / "metrics.jsonl"),
        }
        print(json.dumps(figures), flush=True)

        if arguments.google_python:
            options = {
                "input_file": real,
                "vocab_file": next(run.rglob("vocab.txt")),
                "output_file": Path(folder, "examples.tfrecord"),
                "max_seq_length": 128,
                "max_predictions_per_seq": 20,
                "dupe_factor": 5,
            }
            command = [arguments.google_python, "-m", "bert.create_pretraining_data"]
            command += [f"--{key}={value}" for key, value in options.items()]
            figures = measure("create_pretraining_data.py", len(real_words), command)
            print(json.dumps(figures | {"dataset_mb": megabytes(Path(folder).glob("*.tfrecord"))}))


if __name__ == "__main__":
    main()
