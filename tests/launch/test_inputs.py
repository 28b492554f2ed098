"""The files that settings name reach the workers, and nothing else does."""

import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from launch.inputs import gather_inputs
from launch.job import package_files
from launch.messages import LaunchError
from launch.yaml_scan import scan


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names, text="salaam"):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


def leaves(tree, keys=()):
    if isinstance(tree, dict):
        return [leaf for key, branch in tree.items() for leaf in leaves(branch, (*keys, key))]
    if isinstance(tree, list):
        return [leaf for branch in tree for leaf in leaves(branch, keys)]
    return [(keys, tree)]


keys = st.sampled_from(["corpus", "sources", "path", "name"])
words = st.text("ab/.*-#:,[]{}'\"\\ ~ک", min_size=1, max_size=8)
trees = st.recursive(
    words, lambda tree: st.lists(tree, max_size=3) | st.dictionaries(keys, tree), max_leaves=8
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(keys, trees), st.sampled_from([True, False, None]), st.sampled_from([2, 4]))
def test_the_scanner_finds_what_a_yaml_parser_finds(tree, flow, indent):
    text = yaml.safe_dump(tree, default_flow_style=flow, indent=indent, sort_keys=False, width=10**6)
    assert [(value.keys, value.text) for value in scan(text)] == leaves(tree)


def test_files_folders_globs_and_parent_configs_are_sent_and_renamed(write, tmp_path):
    write("a.txt", "far/b.csv", "books/1.txt", "books/old/2.txt", "logs/x/3.txt", "logs/x/4.bin", "vocab.txt")
    write("parent.yaml", text="output: gs://b/run  # the bucket\nvocabulary: {file: vocab.txt}\n")
    write(
        "job.yaml",
        text=f"""extends: parent.yaml
model:
  source: google-bert/bert-base-uncased
corpus:
  sources:
  - a.txt  # a comment, with [brackets]
  - path: {tmp_path}/far/b.csv
    column: books
  - books
  - "logs/**/*.txt"
  - hf://datasets/a/b/*.parquet
""",
    )
    inputs = gather_inputs("job.yaml", [], upload_data=True)
    job = yaml.safe_load(inputs.configs[inputs.arguments[0]])
    assert job["model"] == {"source": "google-bert/bert-base-uncased"}
    assert job["corpus"]["sources"] == [
        "inputs/0/a.txt",
        {"path": "inputs/1/b.csv", "column": "books"},
        "inputs/2/books",
        "inputs/3/**/*.txt",
        "hf://datasets/a/b/*.parquet",
    ]
    assert yaml.safe_load(inputs.configs[job["extends"]])["vocabulary"] == {"file": "inputs/4/vocab.txt"}
    sent = ["0/a.txt", "1/b.csv", "2/books/1.txt", "2/books/old/2.txt", "3/x/3.txt", "4/vocab.txt"]
    assert sorted(inputs.files) == [f"inputs/{name}" for name in sent]
    assert inputs.output == "gs://b/run"


def test_a_setting_that_is_overridden_sends_and_needs_nothing(write):
    write("a.txt")
    write("job.yaml", text="output: runs/a\ncorpus:\n  sources: [a.txt, missing.txt]\n")
    inputs = gather_inputs("job.yaml", ["corpus.sources=gs://b/c.txt", "output=gs://b/run"], upload_data=True)
    assert (inputs.files, inputs.output) == ({}, "gs://b/run")


def test_a_folder_is_sent_without_hidden_files_or_environments(write):
    write("job.yaml", text="")
    write("data/a.txt", "data/.env", "data/.git/config", "data/env/pyvenv.cfg", "data/env/lib/b.txt")
    inputs = gather_inputs("job.yaml", ["corpus.sources=data"], upload_data=True)
    assert list(inputs.files) == ["inputs/0/data/a.txt"]


def test_a_config_that_extends_itself_is_refused(write):
    write("job.yaml", text="extends: job.yaml")
    with pytest.raises(LaunchError, match="extends itself"):
        gather_inputs("job.yaml", [], upload_data=True)


def test_only_the_package_is_sent_from_the_checkout(write, tmp_path):
    write(
        "pyproject.toml", "rubert_jax/new.py", "rubert_jax/key.json", "rubert_jax/.env", "runs/a", "notes.txt"
    )
    write(".gitignore", text="key.json")
    subprocess.run(["git", "init", "--quiet"], check=True)
    sent = [path.relative_to(tmp_path) for path in package_files(tmp_path)]
    assert sent == [Path("pyproject.toml"), Path("rubert_jax/new.py")]
