"""The README's examples work as written."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"```(?:sh|python)\n(.*?)```", README, re.DOTALL)


def block(start):
    (found,) = (each for each in BLOCKS if each.startswith(start))
    return found


def test_comments_become_a_model_a_classifier_and_predictions_in_pytorch(tmp_path):
    lines = {name: (ROOT / f"rubert_jax/sample/{name}.txt").read_text() for name in ("chat", "news")}
    rows = [(text, label) for label in lines for text in lines[label].splitlines()[:200] if text]
    for name, part in {"comments": rows, "labelled": rows[::4] + rows[1::4] + rows[2::4]}.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *part])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "JAX_NUM_CPU_DEVICES": "1"}

    commands = block("rubert run").replace("output=runs/mine", "output=runs/mine train.steps=5")
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    with (tmp_path / "predictions.csv").open(newline="") as file:
        labelled = list(csv.DictReader(file))
    assert len(labelled) == len(rows)
    assert sum(row["prediction"] == row["label"] for row in labelled) > 0.7 * len(rows)

    printed = subprocess.check_output([sys.executable, "-c", block("from")], cwd=tmp_path, text=True)
    assert "'token_str'" in printed
    assert re.search("'label': '(chat|news)'", printed)


def test_ci_ends_with_the_readmes_test_command():
    assert (ROOT / ".ci/run").read_text().splitlines(keepends=True)[-1] in BLOCKS


def test_links_between_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], anchor
