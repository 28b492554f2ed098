import pytest

from rubert_jax.corpus.transliteration import lexicon
from rubert_jax.corpus.transliteration.lexicon import BUILT_IN, overlay, read_lexicon, usual
from rubert_jax.corpus.transliteration.script import LETTERS
from rubert_jax.errors import RubertError

CLEAN = "کتاب\tkitab\t3\nکتاب\tkitaab\t1\nاسلام آباد\tIslamabad\t2\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "اردو\tRoman Urdu\n" + CLEAN,
        *(CLEAN.replace("\t", separator) for separator in [",", ";", " | ", " ", " \t "]),
        "My words\n\nUrdu\tRoman\tCount\n" + CLEAN.replace("\n", "\t\n\t\t\n") + "Urdu\tRoman\tCount\n# end",
        '"کتاب","kitab","3.0"\n"کتاب","kitaab"\n"اسلام  آباد","Islamabad",2',
        "تعداد\tہجے\tلفظ\n3\tkitab\tکتاب\n\tkitaab\tکتاب\n2\tIslamabad\tاسلام آباد\n",
        CLEAN.replace("کتاب\tkitab\t3", "كِتاب\tkitab\t۲\nکتاب\tkitab\nکتاب\tktb\t0\n\u0651\tsign\t1"),
    ],
)
def test_a_lexicon_reads_the_same_however_it_was_saved(save, content):
    assert read_lexicon(save(content)) == {"کتاب": {"kitab": 3, "kitaab": 1}, "اسلام آباد": {"Islamabad": 2}}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("گھر", "needs both"),
        ("\tghar\t3", "needs both"),
        ("گھر\tghar\tmany", "has too many columns"),
        ("گھر\tghar\t1,234", "has too many columns"),
        ("گھر\tghar\t1.234", "has '1.234', which is no"),
        ("گھر\tghar\t-1", "has '-1', which is no"),
        ("گھر\t<b>ghar", "has '<b>ghar', which is no"),
        ("گھر\t" + "a" * 300, "is over the limit of 200 characters"),
        ("گھر " * 9 + "\tghar", "has a phrase over the limit of 8 words"),
    ],
)
def test_a_bad_line_is_refused_with_its_number_and_cause(save, line, cause):
    with pytest.raises(RubertError, match=f"file.tsv, line 4, {cause}"):
        read_lexicon(save(CLEAN + line))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("گھر\t\t3\n" + CLEAN, "line 1"),
        ("", "has no line with an Urdu word"),
        ("???\tkitab\n", "has no line with an Urdu word"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN * 100, "over the limit of 1,000 characters"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(save, monkeypatch, content, cause):
    monkeypatch.setattr(lexicon, "MAX_FILE_CHARACTERS", 1000)
    with pytest.raises(RubertError, match=cause):
        read_lexicon(save(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RubertError, match=r"absent.tsv: No such file"):
        read_lexicon(tmp_path / "absent.tsv")


@pytest.mark.parametrize(
    ("added", "winner"),
    [
        ({"hy": 1}, "hy"),
        ({"hy": 1, "hai": 1}, "hy"),
        ({"hai": 1, "he": 1, "hy": 3}, "hy"),
        ({"hy": 2, "he": 2, "hai": 1}, "hai"),
    ],
)
def test_added_spellings_replace_older_ones_which_only_settle_a_split_vote(added, winner):
    merged = overlay({"ہے": {"hai": 9, "hay": 1}}, {"ہے": added})["ہے"]
    assert merged.keys() == added.keys()
    assert usual(merged) == winner


def test_the_built_in_lexicon_has_thousands_of_words_and_every_letter():
    words = [word for word in read_lexicon(BUILT_IN) if " " not in word]
    assert len(words) > 5000
    assert set("".join(words)) == set(LETTERS)
