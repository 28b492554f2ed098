import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before JAX loads. Tests never look for an accelerator, and compile into a cache of their own.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "8")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".jax_cache"))

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

MINUTE_BERT = {
    "model_type": "bert",
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 64,
}


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("RUBERT_TEST_DATA"):
        pytest.skip("set RUBERT_TEST_DATA to a folder of real Roman Urdu data")
    return Path(os.environ["RUBERT_TEST_DATA"])


@pytest.fixture(scope="session")
def minute_config(tmp_path_factory):
    """A config file that trains a very small BERT from scratch on the sample corpus, with no network."""
    folder = tmp_path_factory.mktemp("minute")
    (folder / "config.json").write_text(json.dumps(MINUTE_BERT))
    config = {
        "corpus": {"sources": ["sample:"]},
        "vocabulary": {"size": 400},
        "model": {"source": str(folder), "from_scratch": True, "dropout": 0.1},
        "examples": {"length": 32},
        "train": {"steps": 12, "batch_size": 8, "learning_rate": 3e-3, "log_every": 2, "checkpoint_every": 4},
    }
    (folder / "minute.yaml").write_text(json.dumps(config))
    return folder / "minute.yaml"
