"""The model card of an export."""

import json
import re
from typing import Any

from rubert_jax.runs.folder import RunFolder

_CARD = """\
---
{front_matter}
---

# A Roman Urdu BERT

BERT with a Roman Urdu vocabulary of {vocabulary:,} tokens, {start}, then trained for {step:,} steps
on masked words and next sentences with rubert-jax.{choice}
The recipe follows and extends RUBERT (Khalid, Beg and Arshad 2021,
[arXiv:2102.11278](https://arxiv.org/abs/2102.11278)).

```python
from transformers import pipeline

fill = pipeline("fill-mask", model="path/to/this/folder")
fill("abbas school main [MASK] hai")
```

Load the tokenizer with `AutoTokenizer`: it then cleans raw text as the training text was cleaned. It does not
transliterate Urdu script; `rubert transliterate` does.

## Training text

| Source | Sentences | Words |
|---|---:|---:|
{sources}

## Scores

{scores}

## Settings

```json
{settings}
```

## Limits

The model repeats the biases of its training text, abusive language included, and may have memorized parts of
it. The licences of the source model and of the text apply.
"""


def model_card(folder: RunFolder, step: int) -> str:
    settings, corpus = dict(folder.stages().trained_with or {}), folder.read_json("corpus.json")
    source = settings["model.source"] = public_name(settings["model.source"])
    front: dict[str, Any] = {"language": ["ur"], "library_name": "transformers", "pipeline_tag": "fill-mask"}
    front["tags"] = ["roman-urdu", "bert", "rubert-jax"]
    return _CARD.format(
        front_matter="\n".join(f"{key}: {json.dumps(value)}" for key, value in front.items()),
        vocabulary=corpus["vocabulary_size"],
        start="started from scratch"
        if settings["model.from_scratch"]
        else f"started from {as_markdown_text(source)}",
        step=step,
        choice=_choice(folder, step),
        sources="\n".join(
            f"| {as_markdown_text(public_name(each['name']))} | {each['sentences']:,} | {each['words']:,} |"
            for each in corpus["sources"]
        ),
        scores=_scores(folder.read_json("eval.json"), step),
        settings=json.dumps(settings, indent=2),
    )


def _choice(folder: RunFolder, step: int) -> str:
    last = max(folder.saved_steps(), default=step)
    if step == last or step != folder.chosen_step():
        return ""
    return f" The run went on to step {last:,}, but this checkpoint had the lowest held-out loss."


def _scores(scores: dict[str, float] | None, step: int) -> str:
    if not scores or scores["step"] != step:
        return "This step has not been evaluated."
    tasks = (
        ("Masked tokens", "masked_tokens", "masked_lm_accuracy", "masked_lm_loss", ""),
        ("Whole words", "hidden_words", "word_accuracy", "bits_per_character", " bits a character"),
        ("Next sentence, balanced", "pairs", "next_sentence_accuracy", "next_sentence_loss", ""),
    )
    rows = (
        f"| {name} | {scores[count]:,} | {scores[accuracy]:.3f} | {scores[loss]:.3f}{unit} |"
        for name, count, accuracy, loss, unit in tasks
    )
    header = ["On held-out documents:", "", "| Task | Examples | Accuracy | Loss |", "|---|---:|---:|---:|"]
    return "\n".join([*header, *rows])


def public_name(name: str) -> str:
    """Cards get published, and the folders above a local file are nobody else's business."""
    return name.rstrip("/").rpartition("/")[2] if name.startswith(("/", "~", ".")) else name


def as_markdown_text(name: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(name.split()))
