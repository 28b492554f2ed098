"""Time `rubert prepare` on a corpus of any size, and Google's create_pretraining_data.py beside it.

    python benchmarks/prepare.py DATA --words 69_000_000
    python benchmarks/prepare.py DATA --google-python GOOGLE_ENV/bin/python

DATA holds bench/train.txt. Without --words, that file is the corpus. GOOGLE_ENV is an environment of its own,
made with `pip install bert-tensorflow tensorflow-cpu`. Prints one JSON line for each program.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

WORDS_AT_ONCE = 1_000_000
SNIPPET_WORDS = 3
MEAN_TWEET_WORDS = 18  # as in the paper's Twitter corpus


def made_up_tweets(words: pa.StringArray, total: int) -> Iterator[str]:
    """Raw tweets stitched from snippets of real text: none repeats, and new words never stop coming."""
    random = np.random.default_rng(0)

    def some(choices: pa.Array, count: int) -> pa.Array:
        return choices.take(random.integers(len(choices), size=count))

    def change(values: pa.Array, share: float, *parts: pa.Array | str) -> pa.Array:
        return pc.if_else(random.random(len(values)) < share, pc.binary_join_element_wise(*parts, ""), values)

    def digits(count: int, length: int) -> pa.Array:
        return pa.array(random.integers(10 ** (length - 1), 10**length, count)).cast(pa.string())

    signs = pa.array([*",,,...?!", "...", "!!", "😂", "😍😍"])
    for done in range(0, total, WORDS_AT_ONCE):
        count = min(WORDS_AT_ONCE, total - done)
        starts = random.integers(len(words) - SNIPPET_WORDS, size=count // SNIPPET_WORDS + 1)
        text = words.take((starts[:, None] + np.arange(SNIPPET_WORDS)).ravel()[:count])
        text = change(text, 0.03, text, pc.utf8_slice_codeunits(some(words, count), -3))
        text = change(text, 0.1, pc.ascii_capitalize(text))
        text = change(text, 0.08, text, some(signs, count))
        ends = np.cumsum(random.integers(4, 2 * MEAN_TWEET_WORDS - 3, count))
        tweets = pc.binary_join(pa.ListArray.from_arrays([0, *ends[ends < count], count], text), " ")
        count = len(tweets)
        tweets = change(tweets, 0.5, "@", some(words, count), digits(count, 4), " ", tweets)
        tweets = change(tweets, 0.2, tweets, " https://t.co/", digits(count, 10))
        tweets = change(tweets, 0.005, tweets, " 0300-", digits(count, 7))
        yield "\n".join(tweets.to_pylist()) + "\n"


def measure(program: str, words: int, command: list[str]) -> None:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    if status:
        sys.exit(f"{program} failed")
    figures = {
        "program": program,
        "words": words,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "words_per_second": round(words / seconds),
    }
    print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, help="make up a corpus of tweets of this size")
    parser.add_argument("--google-python", help="also time Google's script, on bench/train.txt")
    parser.add_argument("--scratch", type=Path, help="a folder with 15 bytes free for each word")
    arguments = parser.parse_args()

    real = arguments.data / "bench" / "train.txt"
    real_words = pa.array(real.read_text(encoding="utf-8").split())
    with TemporaryDirectory(dir=arguments.scratch) as folder:
        corpus, run = real, Path(folder, "run")
        if arguments.words:
            corpus = Path(folder, "tweets.txt")
            with corpus.open("w", encoding="utf-8") as file:
                file.writelines(made_up_tweets(real_words, arguments.words))
        rubert = str(Path(sys.executable).with_name("rubert"))
        command = [rubert, "prepare", "base", f"corpus.sources={corpus}", f"output={run}"]
        measure("rubert prepare", arguments.words or len(real_words), command)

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
            measure("create_pretraining_data.py", len(real_words), command)


if __name__ == "__main__":
    main()
