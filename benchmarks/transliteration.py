"""Measure transliteration: accuracy on Dakshina's Urdu dev sets, and speed on running text.

    python benchmarks/transliteration.py --dakshina FOLDER
    python benchmarks/transliteration.py --text urdu.txt.gz

FOLDER holds dakshina-words-{train,dev}.tsv and dakshina-sentences-{urdu,roman}.txt. Two peers are measured
too, if they are installed: `pip install uroman uromanizer`. Prints one JSON line for each system.
"""

import argparse
import gzip
import json
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from rapidfuzz.distance import Levenshtein

from rubert_jax.corpus.transliteration import Transliterator

Romanize = Callable[[list[str]], list[str]]

SENTENCES = 1000
RUNS = 5
PEER_LINES = 2000
_COMMAND = """
import sys
from rubert_jax.corpus.transliteration import transliterate_file
transliterate_file(sys.argv[1], sys.stdout.buffer, lexicons={lexicons!r}, seed={seed!r})
"""


def ours(lexicons: list[str], seed: int | None = None) -> Romanize:
    transliterator = Transliterator.load(lexicons)
    return lambda lines: transliterator.transliterate("\n".join(lines), seed=seed).split("\n")


def peers() -> Iterator[tuple[str, Romanize]]:
    if find_spec("uroman"):
        from uroman import Uroman

        universal = Uroman()
        yield "uroman", lambda lines: [universal.romanize_string(line, lcode="urd") for line in lines]
    if find_spec("uromanizer"):
        from uromanizer import Romanizer

        yield "uromanizer", Romanizer().convert_many


def attested_share(romanize: Romanize, dakshina: Path) -> float:
    """The share of dev words that come out as one of the spellings that people gave."""
    attested = defaultdict(set)
    for line in _lines(dakshina / "dakshina-words-dev.tsv"):
        word, spelling, _ = line.split("\t")
        attested[word].add(spelling)
    results = zip(romanize(list(attested)), attested.values(), strict=True)
    return statistics.mean(result.lower() in spellings for result, spellings in results)


def character_error(romanize: Romanize, dakshina: Path) -> float:
    """Edits per reference character, on lower-case runs of letters and digits with one space between."""

    def plain(lines: list[str]) -> list[str]:
        return [" ".join(re.findall("[a-z0-9]+", line.lower())) for line in lines]

    results = plain(romanize(_lines(dakshina / "dakshina-sentences-urdu.txt")[:SENTENCES]))
    references = plain(_lines(dakshina / "dakshina-sentences-roman.txt")[:SENTENCES])
    return sum(map(Levenshtein.distance, results, references)) / sum(map(len, references))


def words_per_second(romanize: Romanize, lines: list[str]) -> int:
    start = time.perf_counter()
    romanize(lines)
    return round(sum(len(line.split()) for line in lines) / (time.perf_counter() - start))


def command_seconds(lines: list[str], lexicons: list[str], seed: int | None) -> float:
    """A new process, from its start until it has streamed the file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "urdu.txt")
        path.write_text("\n".join(lines), "utf-8")
        command = [sys.executable, "-c", _COMMAND.format(lexicons=lexicons, seed=seed), str(path)]
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def speeds(lines: list[str], lexicons: list[str], seed: int | None) -> dict[str, float]:
    """Medians. Every run starts with no word remembered."""
    runs = range(RUNS)
    cold = statistics.median(words_per_second(ours(lexicons, seed), lines) for _ in runs)
    whole = statistics.median(command_seconds(lines, lexicons, seed) for _ in runs)
    start_up = statistics.median(command_seconds(lines[:1], lexicons, seed) for _ in runs)
    return {
        "words_per_second": cold,
        "words_per_second_with_start_up": round(sum(len(line.split()) for line in lines) / whole),
        "start_up_seconds": round(start_up, 2),
    }


def _lines(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().removesuffix("\n").split("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dakshina", type=Path, help="the folder to measure accuracy on")
    parser.add_argument("--text", type=Path, help="Urdu text, plain or gzip, to measure speed on")
    options = parser.parse_args()
    if not options.dakshina and not options.text:
        parser.error("give --dakshina, --text or both")
    lines = _lines(options.text) if options.text else []

    def report(name: str, romanize: Romanize, speed: dict[str, float]) -> None:
        measures = [attested_share, character_error] if options.dakshina else []
        scores = {measure.__name__: round(measure(romanize, options.dakshina), 3) for measure in measures}
        print(json.dumps({"system": name, **scores, **speed}), flush=True)

    systems: list[tuple[str, list[str], int | None]] = [("built in", [], None), ("built in, seed 0", [], 0)]
    if options.dakshina:
        systems.append(("with Dakshina's words", [str(options.dakshina / "dakshina-words-train.tsv")], None))
    for name, lexicons, seed in systems:
        report(name, ours(lexicons, seed), speeds(lines, lexicons, seed) if lines else {})
    for name, peer in peers():
        report(name, peer, {"words_per_second": words_per_second(peer, lines[:PEER_LINES])} if lines else {})


if __name__ == "__main__":
    main()
