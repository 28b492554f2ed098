"""Train the rows of docs/results.md, and score each on text that chose no setting.

    python benchmarks/recipe.py TRAIN TEST OUTPUT ROW... [--seeds N] [--spellings TSV] [--focus-python PYTHON]

A ROW is a config and its settings, in quotes: "tiny train.steps=1000 model.transfer=reindex". Finished runs
in OUTPUT are reused. `model.transfer=focus` needs an environment with `deepfocus`.
"""

import argparse
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import rubert_jax
from rubert_jax.config.loading import load_config, parse_overrides
from rubert_jax.corpus.transliteration.lexicon import read_lexicon
from rubert_jax.data.dataset import open_split
from rubert_jax.data.preparation import tokenize_sources
from rubert_jax.evaluation.heldout import score_sources
from rubert_jax.evaluation.inference import Predictor
from rubert_jax.evaluation.words import choose_hidden, score_words, sentences_of
from rubert_jax.model.exporting import export_model
from rubert_jax.model.importing import import_model
from rubert_jax.model.weights import WORD_EMBEDDINGS
from rubert_jax.runs.folder import RunFolder
from rubert_jax.runs.stored import load_model
from rubert_jax.training import tuning
from rubert_jax.training.mesh import make_mesh
from rubert_jax.transfer.embeddings import reindex

COLUMNS = (
    "masked_lm_accuracy",
    "masked_lm_loss",
    "next_sentence_accuracy",
    "word_accuracy",
    "bits_per_character",
)


def train(row: str, seed: int, options: argparse.Namespace) -> Path:
    config, *settings = row.split()
    output = options.output / f"{'_'.join(row.replace('/', '-').split())}_{seed}"
    overrides = {"corpus.sources": options.train, "output": output, "seed": seed} | parse_overrides(settings)
    if overrides.get("model.transfer") == "focus":
        overrides["model.transfer"] = "keep-index"
        overrides["model.source"] = focus_source(config, overrides, options.focus_python)
    rubert_jax.run(config, overrides)
    return output


def focus_source(config: str, overrides: dict[str, Any], python: str) -> Path:
    """The source model with the run's vocabulary and FOCUS's embeddings. Its output bias is re-indexed."""
    settings, folder = load_config(config, overrides), Path(f"{overrides['output']}_source")
    if not (folder / "model.safetensors").exists():
        run = RunFolder(rubert_jax.prepare(config, overrides | {"output": folder / "corpus"}))
        documents = sentences_of(open_split(Path(run.dataset), "train").records, run.tokenizer())
        text, rows = folder / "text.txt", folder / "rows.npy"
        text.write_text("".join(f"{' '.join(sentences)}\n" for sentences in documents))
        script = Path(__file__).parent / "contestants" / "focus.py"
        arguments = [settings.model.source, run.path / "tokenizer", text, str(settings.seed), rows]
        subprocess.run([python, script, *arguments], check=True, stdout=sys.stderr)
        model = reindex(import_model(settings.model.source), run.tokenizer(), seed=settings.seed)
        model.weights[WORD_EMBEDDINGS] = np.load(rows)
        export_model(model, folder, card="")
    return folder


def respell(documents: list[list[str]], lexicon: Path) -> list[list[str]]:
    """Each word that is shown, and that people also spell otherwise, gets one of those other spellings."""
    readings: defaultdict[str, list[dict[str, float]]] = defaultdict(list)
    for spellings in read_lexicon(lexicon).values():
        for spelling in spellings:
            readings[spelling].append(spellings)
    draw, hidden = random.Random(0), iter(choose_hidden([word for words in documents for word in words]))

    def other(word: str) -> str:
        likeliest = max(readings[word], key=lambda spellings: spellings[word], default={})
        others = {text: count for text, count in likeliest.items() if text != word and text.isalnum()}
        return draw.choices(list(others), list(others.values()))[0] if others and word.isalnum() else word

    return [[word if next(hidden) else other(word) for word in words] for words in documents]


def score(run: Path, options: argparse.Namespace) -> list[float]:
    model, sources = load_model(run), [rubert_jax.Source(path=str(options.test))]
    scores = score_sources(model, sources)
    found = [getattr(scores, name) for name in COLUMNS]
    if options.spellings:
        documents = tokenize_sources(sources, model.tokenizer).documents
        predictor = Predictor(model.architecture, make_mesh(), tuning.choose_numerics())
        found.append(score_words(model, respell(documents, options.spellings), predictor).word_accuracy)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("train", "test", "output"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("rows", nargs="+")
    parser.add_argument(
        "--seeds", type=int, default=1, help="print the mean, and half the range, of this many"
    )
    parser.add_argument("--spellings", type=Path, help="a lexicon: also score with the shown words respelled")
    parser.add_argument("--focus-python", default=sys.executable)
    options = parser.parse_args()
    print("row", *COLUMNS, *["respelled"] * bool(options.spellings), sep=" | ")
    for row in options.rows:
        found = np.array([score(train(row, seed, options), options) for seed in range(options.seeds)])
        cells = [f"{x.mean():.3f}" + (f" ± {np.ptp(x) / 2:.3f}" if len(x) > 1 else "") for x in found.T]
        print(row, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
