import csv
import io
import itertools
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import rubert_jax
from rubert_jax import RubertError, Source, cli
from rubert_jax.downstream.streams import CHUNK_ROWS, read_chunks, write_labelled


def labelled(path, *, as_json=False, **options):
    """Through the reader and the writer, with each text's length for its label."""
    output = io.BytesIO()
    chunks = read_chunks(Source(path=str(path), **options), None)
    write_labelled(chunks, lambda texts: [(str(len(text)), 0.5) for text in texts], output, as_json=as_json)
    lines = io.StringIO(output.getvalue().decode(), newline="")
    return list(map(json.loads, lines) if as_json else csv.reader(lines))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "acha hai\n\nacha hai\nbura, bohat"),
        ("a.csv", 'text\nacha hai\n""\nacha hai\n"bura, bohat"\n'),
        (
            "a.jsonl",
            "".join(json.dumps({"text": t}) + "\n" for t in ("acha hai", None, "acha hai", "bura, bohat")),
        ),
    ],
)
def test_every_row_comes_out_in_order_even_if_empty_or_repeated(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    header, *rows = labelled(tmp_path / name)
    assert header == ["text", "prediction", "probability"]
    assert [row[:2] for row in rows] == [
        ["acha hai", "8"],
        ["", "0"],
        ["acha hai", "8"],
        ["bura, bohat", "11"],
    ]


def test_other_columns_are_kept_across_chunks(write_table):
    rows = [[str(n), "acha\nhai " * (n % 3) + "ji", "old"] for n in range(CHUNK_ROWS + 5)]
    header, *found = labelled(write_table(rows, ("id", "comment", "prediction")))
    assert header == ["id", "comment", "prediction", "prediction_", "probability"]
    assert found == [[*row, str(len(row[1])), "0.5"] for row in rows]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+92 300", "-acha", "@naam", "\tx", "  =A1", "-1+A1", "-1", "a=b"]
    (tmp_path / "a.txt").write_text("\n".join(texts))
    assert [row[0] for row in labelled(tmp_path / "a.txt")[1:]] == [f"'{t}" for t in texts[:-2]] + texts[-2:]
    assert [row["text"] for row in labelled(tmp_path / "a.txt", as_json=True)] == texts


def test_files_with_different_columns_do_not_share_a_csv(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,acha hai\n")
    (tmp_path / "b.csv").write_text("text,id\nbura hai,2\n")
    with pytest.raises(RubertError, match="use --json"):
        labelled(tmp_path)


def test_an_endless_stream_is_labelled_a_part_at_a_time(finished):
    texts = itertools.cycle(["yeh phone bohat acha hai", "yeh phone bohat bura hai"])
    found = itertools.islice(rubert_jax.predict(finished[0], texts), 4)
    assert [each.label for each in found] == ["khush", "naraz"] * 2


def test_command_answers_a_line_before_the_next_arrives(finished):
    command = [sys.executable, "-m", "rubert_jax", "predict", finished[0]]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as child:
        rows = csv.DictReader(child.stdout)
        for text, label in [("yeh phone bohat acha hai", "khush"), ("yeh kaam kab tha aaj", "'=sawal")]:
            child.stdin.write(f"{text}\n")
            assert next(rows)["prediction"] == label
    assert child.returncode == 0


def test_finetune_command_prints_the_report(settings, finished, messages):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if name != "model"]
    result = CliRunner().invoke(
        cli.commands, ["finetune", str(settings["model"]), *options, f"--output={finished[0]}"]
    )
    report = finished[1]
    assert f"macro-F1 {report.macro_f1:.3f} (95% interval" in result.stdout
    assert result.stdout.splitlines()[-2].split() == ["naraz", *map(str, report.confusion_matrix[2])]


def test_help_loads_no_jax():
    code = "import sys, rubert_jax.cli; sys.exit(bool({'jax', 'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
