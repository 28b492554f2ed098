import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.config.source import Source
from rubert_jax.corpus.sources import read_tables
from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.delimited import delimited_rows
from rubert_jax.errors import RubertError

TEXTS = [
    f"{start} {end}"
    for start in ("yeh kitab,", 'woh "film"', "aaj ka khana;", "نئی gaari")
    for end in ("bohat achi hai", "bilkul bekar nikli", "theek thi bas")
]
HEADER = ["id", "Review", "label"]
ROWS = [[number, text, ["acha", "bura"][number % 2]] for number, text in enumerate(TEXTS)]


def as_csv(rows, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **options).writerows(rows)
    return file.getvalue()


def save_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def save(path, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    match path.suffix:
        case ".xlsx":
            save_workbook(path, data=[header, *rows])
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".json":
            path.write_text(json.dumps(records, indent=2))
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, records)))
        case _:
            path.write_text(as_csv([header, *rows], "\t" if path.suffix == ".tsv" else ","), "utf-8")
    return path


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl"])
class TestEveryFormat:
    def test_gives_the_same_header_and_rows(self, tmp_path, suffix):
        tables = read_tables(Source(path=str(save(tmp_path / f"a.{suffix}", HEADER, ROWS))))
        table = next(tables)
        assert (table.header, table.text_column(), table.column("LABEL")) == (HEADER, 1, 2)
        assert list(table.rows) == [list(map(str, row)) for row in ROWS]

    def test_gives_a_document_for_each_row_with_text(self, tmp_path, read, suffix):
        rows = [[1, "pehli line\r\n\r\ndoosri line", "acha"], [2, None, "bura"], [3, "teesri baat", "acha"]]
        path = save(tmp_path / f"a.{suffix}", HEADER, rows)
        assert read(path) == ({"lines"}, [["pehli line", "doosri line"], ["teesri baat"]])

    def test_lists_the_columns_when_two_hold_text(self, tmp_path, lines, suffix):
        path = save(tmp_path / f"a.{suffix}", ["sawal", "jawab", "n"], [[t, f"ji {t}", 1] for t in TEXTS])
        with pytest.raises(RubertError, match=r"set `column`.*0 'sawal', 1 'jawab', 2 'n'"):
            lines(path)
        assert lines(path, column="Sawal") == lines(path, column=0) == TEXTS
        with pytest.raises(RubertError, match=r"no column 'sawaal'.*'sawal'"):
            lines(path, column="sawaal")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [HEADER, *ROWS],
        [["S.No", "Raye", "Darja"], *ROWS],
        [["", "Raye", "Darja"], *ROWS],
        [["Reviews"], ["Exported", "2024-01-01"], [], HEADER, *ROWS],
        [["Daraz ki raye"], [], *ROWS],
        [[], HEADER, *ROWS[:4], ["", "", ""], [], HEADER, *ROWS[4:]],
        [row[1:] for row in ROWS],
        [["Daraz ki raye"], [], *(row[1:] for row in ROWS)],
        [["# Exported in May"], *(row[1:] for row in ROWS)],
        [[TEXTS[0], ""], *(row[1:] for row in ROWS[1:])],
        [row[:0:-1] for row in ROWS],
        [[*ROWS[0][1:], "stray"], *(row[1:] for row in ROWS[1:])],
        [["text"], *([text] for text in TEXTS)],
        [[text] for text in TEXTS],
    ],
)
def test_a_table_as_people_save_it_gives_the_same_text(tmp_path, lines, rows, delimiter):
    (tmp_path / "A.CSV").write_text(as_csv(rows, delimiter, quoting=csv.QUOTE_ALL), "utf-8-sig")
    assert lines(tmp_path / "A.CSV") == TEXTS


def test_a_lone_column_keeps_its_unquoted_commas(tmp_path, lines):
    (tmp_path / "a.csv").write_text("tweet\nhaan, theek hai\nnahi, kal aana\n")
    assert lines(tmp_path / "a.csv") == ["haan, theek hai", "nahi, kal aana"]


def test_bare_quotes_swallow_no_rows(tmp_path, lines):
    texts = ['"yeh kya hai', "pata nahi yaar", 'bas karo ab"', '"wah" kya baat hai', '"phir se nahi']
    (tmp_path / "a.tsv").write_text("".join(f"{text}\t1\n" for text in texts))
    assert lines(tmp_path / "a.tsv") == texts


@pytest.mark.parametrize("header", ["label,text\n", ""])
def test_an_unquoted_separator_in_the_text_is_refused_rather_than_cut(tmp_path, lines, header):
    (tmp_path / "a.csv").write_text(f"{header}0,theek hai bas\n1,achi cheez hai\n1,haan, bohat achi hai\n")
    with pytest.raises(RubertError, match=r"line \d, has 3 cells where the table has 2"):
        lines(tmp_path / "a.csv")


def test_labels_are_never_taken_for_the_text(tmp_path, lines):
    path = save(tmp_path / "a.csv", ["text", "label"], [["", row[2]] for row in ROWS])
    with pytest.raises(RubertError, match="set `column`"):
        lines(path)


def test_a_text_file_is_a_table_only_when_its_format_says_so(tmp_path, lines):
    path = save(tmp_path / "a.txt", HEADER, ROWS)
    assert lines(path, format="csv") == TEXTS
    with pytest.raises(RubertError, match="format: csv"):
        lines(path, column="Review")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('ab,;"\n '), min_size=2, max_size=2)), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_comes_back(rows, delimiter):
    rows = [["text", "label"], *rows]
    member = Member("a", "csv", io.BytesIO(as_csv(rows, delimiter).encode()))
    assert list(delimited_rows(member, "utf-8")) == [[cell.strip() for cell in row] for row in rows]


def test_sheets_with_one_header_are_one_table_and_a_cover_sheet_is_not(tmp_path, lines):
    sheets = {"cover": [["Made in May"]], "may": [HEADER, *ROWS[:5]], "june": [["June"], HEADER, *ROWS[5:]]}
    assert lines(save_workbook(tmp_path / "a.xlsx", **sheets)) == TEXTS


def test_unlike_sheets_need_a_choice(tmp_path, lines):
    path = save_workbook(tmp_path / "a.xlsx", one=[HEADER, *ROWS], two=[["text"], ["kuch aur hai"]])
    with pytest.raises(RubertError, match="set `sheet` to one of 'one', 'two'"):
        lines(path)
    assert lines(path, sheet="Two") == ["kuch aur hai"]


def test_nested_fields_are_columns(tmp_path, lines):
    rows = [[{"ur": text, "en": f"the {text}"}, [1, 2]] for text in TEXTS]
    for suffix in ("jsonl", "parquet"):
        assert lines(save(tmp_path / f"a.{suffix}", ["pair", "tags"], rows), column="pair.ur") == TEXTS


@pytest.mark.parametrize("content", [TEXTS, {"reviews": [{"raye": text} for text in TEXTS], "count": 12}])
def test_json_may_be_a_list_of_strings_or_wrap_its_rows(tmp_path, read, content):
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert read(tmp_path / "a.json")[1] == [[text] for text in TEXTS]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json", "jsonl"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, lines, suffix):
    path = save(tmp_path / f"a.{suffix}", HEADER, ROWS)
    path.write_bytes(path.read_bytes()[: -1 if "json" in suffix else -30])
    with pytest.raises(RubertError, match=f"a.{suffix}"):
        lines(path)
