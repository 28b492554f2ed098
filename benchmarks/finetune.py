"""Time fine-tuning and prediction beside transformers on PyTorch: same model, same texts.

    python benchmarks/finetune.py TABLE [--model MODEL] [--compiled]

TABLE is a labelled table. Fine-tuning is timed from token ids, with dropout and the optimizer, at 32 texts a
step. Prediction is timed from raw text to labels. PyTorch gets its texts sorted by length, so that it pads
almost nothing, and the allocator settings that we use ourselves.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from step import run

from rubert_jax.config.source import Source
from rubert_jax.downstream.tables import read_labelled
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import with_classifier
from rubert_jax.runs.stored import load_model

BATCH_SIZE = 32
TRAINING_STEPS = 16  # in a round
PREDICTED_TEXTS = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--texts", type=int, default=PREDICTED_TEXTS, help="to predict in a round")
    parser.add_argument(
        "--compiled", action="store_true", help="also time torch.compile, which starts slowly"
    )
    parser.add_argument("--seconds", type=float, default=3, help="time each contestant for at least this")
    options = parser.parse_args()

    examples = read_labelled(Source(path=options.table), None, None).examples
    examples = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
    names = sorted({example.label for example in examples})
    model = with_classifier(load_model(options.model), names, seed=0)
    both = [("rubert-jax", "ours_classifier", {}), ("PyTorch", "hf_classifier", {})]
    both += [("PyTorch, compiled", "hf_classifier", {"compile": True})] * options.compiled
    races = [
        ("fine-tuning", "bfloat16", BATCH_SIZE * TRAINING_STEPS, both),
        ("prediction", "bfloat16", options.texts, both),
        ("prediction", "float32", options.texts, [*both, ("pipeline", "hf_classifier", {"pipeline": True})]),
    ]
    with TemporaryDirectory() as folder:
        export_model(model, Path(folder), card="")
        for job, precision, count, entries in races:
            some = examples[:count]
            work = {
                "job": job,
                "folder": folder,
                "precision": precision,
                "texts": [example.text for example in some],
                "labels": [names.index(example.label) for example in some],
                "batch_size": BATCH_SIZE,
                "tokens": len(some),  # so that the harness's rate is of texts
                "seconds": options.seconds,
            }
            rates = [
                run(sys.executable, script, work | more)["tokens_per_second"] for _, script, more in entries
            ]
            print(f"\n{f'{job}, {precision}':24} texts/s  x best peer")
            for (name, *_), rate in zip(entries, rates, strict=True):
                print(f"{name:24} {rate:7,.0f} {rate / max(rates[1:]):12.2f}", flush=True)


if __name__ == "__main__":
    main()
