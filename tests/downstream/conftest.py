import csv
import logging
import random

import pytest

import rubert_jax
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.architecture import Architecture
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import Model, fresh_weights

CUES = {"khush": ["acha", "umda"], "naraz": ["bura", "bekar"], "=sawal": ["kab", "kahan"]}
WORDS = "yeh phone bohat hai aur mera kaam tha aaj kal ghar se ko main bhi to"
FILLERS = WORDS.split()


def reviews(count, seed):
    """Model-written rows whose label one word gives away."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label = draw.choice(list(CUES))
        words = [*draw.choices(FILLERS, k=draw.randint(4, 9)), draw.choice(CUES[label])]
        rows.append([" ".join(draw.sample(words, len(words))), label])
    return rows


@pytest.fixture(scope="session")
def write_table(tmp_path_factory):
    def write(rows, header=("text", "label"), name="table.csv"):
        path = tmp_path_factory.mktemp("table") / name
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows] if header else rows)
        return path

    return write


@pytest.fixture(scope="session", name="reviews")
def reviews_fixture():
    return reviews


@pytest.fixture(scope="session")
def source_model(tmp_path_factory):
    """A random BERT whose tokenizer cleans its text, as a run's export does."""
    words = FILLERS + [cue for cues in CUES.values() for cue in cues]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "##a", "!", "ہے"]
    arch = Architecture(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=160,
        initializer_range=0.1,
    )
    folder = tmp_path_factory.mktemp("source")
    tokenizer = TextTokenizer(tokens, lowercase=True, cleaning="standard", transliterate=True)
    export_model(Model(arch, fresh_weights(arch, 0), tokenizer), folder, card="")
    return folder


@pytest.fixture(scope="session")
def settings(source_model, write_table):
    """The first three test rows are also training rows."""
    train = reviews(400, 0)
    test = write_table(train[:3] + reviews(57, 1))
    return {
        "model": source_model,
        "train": write_table(train),
        "test": test,
        "learning_rate": 1e-2,
        "epochs": 10,
        "batch_size": 32,
        "precision": "float32",
    }


@pytest.fixture(scope="session")
def finished(settings, tmp_path_factory):
    """A classifier's folder, and its report."""
    folder = tmp_path_factory.mktemp("finished")
    return folder, rubert_jax.finetune(**settings, output=folder)


@pytest.fixture
def messages(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rubert_jax"), "propagate", True)
    caplog.set_level(logging.INFO, "rubert_jax")
    return caplog
