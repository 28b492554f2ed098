import html.parser
import json

import numpy as np
import pytest
import yaml
from scipy.stats import binomtest

import rubert_jax
from rubert_jax.data.tokenizer import TextTokenizer
from rubert_jax.model.exporting import export_model
from rubert_jax.model.weights import WORD_EMBEDDINGS
from rubert_jax.reporting.neighbours import nearest_english
from rubert_jax.reporting.tables import wilson_interval
from tests import small

ODD_NAME = "<script>alert(1)</script> | $x^$"
ENGLISH = ["school", "time", "phone", "office", "match", "online"]


@pytest.fixture(scope="module")
def reproduced(minute_config, tmp_path_factory):
    """The paper's three runs at a very small size, with their folder."""
    folder = tmp_path_factory.mktemp("paper")
    tokenizer = TextTokenizer([*small.TOKENIZER.tokens, *ENGLISH], lowercase=True)
    source = small.model(small.ARCHITECTURE.with_vocabulary(len(tokenizer.tokens)))
    export_model(source._replace(tokenizer=tokenizer), folder / "bert", card="")
    (folder / "english.txt").write_text("".join(f"it is time for school number {i}\n" for i in range(40)))
    settings = yaml.safe_load(minute_config.read_text()) | {
        "output": folder / "_runs",
        "model": {"source": str(folder / "bert")},
        "vocabulary": {"size": 1500},
        "corpus": {"sources": [{"path": "sample:", "name": ODD_NAME}]},
    }
    return rubert_jax.reproduce(settings, english=folder / "english.txt"), folder


def test_the_tables_hold_each_runs_figures_and_the_english_models(reproduced):
    report, folder = reproduced
    rows = [[cell.strip() for cell in line.split(" | ")] for line in report.markdown.splitlines()]
    for name, start in (("paper-monolingual", "scratch"), ("paper-bilingual", "bert, keep-index")):
        scores = json.loads((folder / "_runs" / name / "eval.json").read_text())
        (row,) = (row for row in rows if row[0] == f"| {name}")
        assert row[1:4] == [start, "held-out", "12"]
        assert row[5].startswith(f"{scores['next_sentence_accuracy']:.3f} (")
    assert [row[2] for row in rows if row[0] == "| bert"] == ["held-out", "English"]
    total = json.loads((folder / "_runs/paper-bilingual/corpus.json").read_text())["total"]
    assert report.markdown.count(f"| Total | {total['sentences']:,} | {total['words']:,} |") == 1


def test_the_page_stands_alone_and_users_text_stays_text(reproduced):
    report, folder = reproduced
    tags, links, text = [], [], []

    class Page(html.parser.HTMLParser):
        handle_data = staticmethod(text.append)

        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for name, value in attributes if name.endswith(("href", "src")))

    Page().feed((folder / "_runs/report.html").read_text())
    assert (tags.count("table"), tags.count("svg"), tags.count("script")) == (3, 2, 0)
    assert all(link.startswith("#") for link in links)
    assert ODD_NAME in text
    assert "<script>" not in report.markdown
    assert str(folder) not in "".join(text)


def test_a_report_replaces_only_a_report_and_needs_finished_runs(reproduced, tmp_path):
    _, folder = reproduced
    (tmp_path / "notes.html").write_text("mine")
    with pytest.raises(rubert_jax.RubertError, match="not an earlier report"):
        rubert_jax.report([folder / "_runs/paper-bilingual"], tmp_path / "notes.html")
    with pytest.raises(rubert_jax.RubertError, match="not a run folder"):
        rubert_jax.report([tmp_path], folder / "_runs/report.html")


@pytest.mark.parametrize(("right", "count"), [(0, 10), (7, 50), (4000, 4100), (3, 3)])
def test_intervals_are_wilsons(right, count):
    wanted = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(tuple(wanted), abs=1e-4)


def test_a_word_is_grouped_with_the_english_words_nearest_to_it_unless_it_only_misspells_one():
    words = ["waqt", "time", "hour", "moment", "skool", "school", "class", "college"]
    tokenizer = TextTokenizer([*small.TOKENIZER.tokens[:5], *words], lowercase=True)
    vectors = 0.05 * np.random.default_rng(0).standard_normal((13, 8))
    vectors[5:9, 0] = vectors[9:, 1] = 1
    model = small.model()._replace(weights={WORD_EMBEDDINGS: vectors}, tokenizer=tokenizer)
    (group,) = nearest_english(model, set(words) - {"waqt", "skool"}, np.ones(13, int))
    assert (group.words[0], set(group.words[1:])) == ("waqt", {"time", "hour", "moment"})
