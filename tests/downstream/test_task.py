import json

import pytest

from rubert_jax import RubertError
from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.downstream.task import read_task


@pytest.fixture
def task_of(write_table, reviews):
    def read(train, test=None, **more):
        files = {"train": train, "test": test or train, "validation": more.pop("validation", None)}
        paths = {k: str(write_table(v) if isinstance(v, list) else v) for k, v in files.items() if v}
        return read_task(FinetuneConfig(model="unused", output="unused", **paths, **more))

    return read


def pairs(examples):
    return [[example.text, example.label] for example in examples]


@pytest.mark.parametrize(
    ("header", "arrange"),
    [
        (None, lambda n, text, label: [text, label]),
        (None, lambda n, text, label: [n, label, text, ""]),
        (("id", "Sentiment", "lang", "Tweet"), lambda n, text, label: [n, label, "ru"[n % 2], text]),
        (("raye", "qism"), lambda n, text, label: [text, label]),
    ],
)
def test_columns_are_found(task_of, write_table, reviews, header, arrange):
    rows = reviews(60, 0)
    table = write_table([arrange(n, *row) for n, row in enumerate(rows)], header)
    assert pairs(task_of(table).test) == rows


def test_columns_are_found_in_a_file_sorted_by_label(task_of, write_table, reviews):
    rows = sorted(reviews(3600, 0), key=lambda row: row[1])
    assert pairs(task_of(write_table([[n, *row] for n, row in enumerate(rows)], None)).test) == rows


def test_test_file_may_differ_in_format_and_column_order(task_of, reviews, tmp_path):
    rows = reviews(4, 1)
    (tmp_path / "t.jsonl").write_text(
        "".join(json.dumps({"id": n, "gold": b, "text": a}) + "\n" for n, (a, b) in enumerate(rows))
    )
    assert pairs(task_of(reviews(60, 0), tmp_path / "t.jsonl").test) == rows


def test_unclear_columns_name_the_option(task_of, write_table, reviews):
    rows = reviews(60, 0)
    two_labels = write_table([[*row, "ab"[n % 2]] for n, row in enumerate(rows)], ("text", "qism", "zaban"))
    with pytest.raises(RubertError, match=r"set --label-column .* 1 'qism', 2 'zaban'"):
        task_of(two_labels)
    assert task_of(two_labels, label_column="ZABAN").labels == ["a", "b"]
    two_texts = write_table([[text[::-1], text, label] for text, label in rows], None)
    with pytest.raises(RubertError, match="set --text-column"):
        task_of(two_texts)
    assert pairs(task_of(two_texts, text_column="1").test) == rows


def test_typos_are_pointed_out_and_never_become_labels(task_of, reviews, messages):
    odd = [
        ["yeh bura hai", "narz"],
        ["acha hai", "KHUSH."],
        ["pata nahi", "ajeeb"],
        ["", "khush"],
        ["kaam", "#N/A"],
    ]
    task = task_of(reviews(300, 0) + odd, reviews(9, 1))
    assert task.labels == ["=sawal", "ajeeb", "khush", "naraz"]
    assert len(task.train) + len(task.validation) == 302
    assert "row 301: left out, as the label 'narz' looks like a typo of 'naraz'" in messages.text
    assert "may be typos, but are kept: 'ajeeb' (1)" in messages.text
    assert "lack of a text or a label: rows 304, 305" in messages.text


@pytest.mark.parametrize(
    ("common", "rare"), [("grade 1", "grade 2"), ("type a", "type b"), ("happy", "unhappy"), ("1", "-1")]
)
def test_a_rare_label_is_not_a_typo_for_being_alike(task_of, reviews, common, rare):
    rows = [[text, common if label == "khush" else "other"] for text, label in reviews(400, 0)]
    assert rare in task_of([*rows, ["aik hi misal hai", rare]]).labels


def test_numbers_are_one_label_however_written(task_of, reviews):
    rows = [[text, str(n % 12)] for n, (text, _) in enumerate(reviews(120, 0))]
    task = task_of(rows, [[text, f"{label}.0"] for text, label in rows])
    assert task.labels == [str(n) for n in range(12)]
    assert pairs(task.test) == rows


def test_validation_is_a_stratified_part_of_training_that_shares_no_text(task_of, reviews):
    rows = reviews(100, 0)
    rows += [[f"{text.upper()}!", label] for text, label in rows]
    task, other = task_of(rows, reviews(9, 1)), task_of(rows, reviews(9, 2))
    assert sorted(pairs(task.train + task.validation)) == sorted(rows)
    assert 40 <= len(task.validation) <= 46
    assert {example.label for example in task.validation} == set(task.labels)
    assert not {e.text.lower().strip("!") for e in task.train} & {e.text for e in task.validation}
    assert (task.train, task.validation) == (other.train, other.validation)


def test_test_rows_that_are_training_rows_are_pointed_out(task_of, reviews, messages):
    rows = reviews(60, 0)
    task = task_of(rows, [*reviews(2, 1), [f"{rows[5][0].title()}...", rows[5][1]]])
    assert task.seen == [False, False, True]
    assert "also among the training rows: row 3" in messages.text


def test_unusable_tables_are_refused(task_of, write_table, reviews):
    rows, test = reviews(60, 0), reviews(9, 1)
    for cause, train, more in [
        ("only the label 'x'", [[text, "x"] for text, _ in rows], {}),
        ("60 labels in 60 rows", [[text, f"id{n}"] for n, (text, _) in enumerate(rows)], {}),
        ("has one column", write_table([row[:1] for row in rows], ["text"]), {}),
        ("no row with both", [], {"test": test}),
        ("use the same labels", rows, {"test": [[text, "7"] for text, _ in test]}),
        ("must not be chosen on those", rows, {"test": test, "validation": test}),
        ("must differ", rows, {"label_column": "text"}),
    ]:
        with pytest.raises(RubertError, match=cause):
            task_of(train or write_table([]), **more)


def test_sharfs_file_is_read_with_its_one_typo(task_of, data_folder, messages):
    task = task_of(data_folder / "raw" / "Roman Urdu DataSet.csv")
    assert task.labels == ["Negative", "Neutral", "Positive"]
    assert "'Neative' looks like a typo of 'Negative'" in messages.text


def test_without_a_test_table_one_is_set_aside_that_shares_no_text(write_table, reviews):
    rows = reviews(200, 0) * 2
    task = read_task(FinetuneConfig(model="unused", output="unused", train=str(write_table(rows))))
    assert sorted(pairs(task.train + task.validation + task.test)) == sorted(rows)
    assert 80 <= len(task.test) <= 86
    assert {example.label for example in task.test} == set(task.labels)
    assert not any(task.seen)
