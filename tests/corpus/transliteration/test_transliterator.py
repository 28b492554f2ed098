import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.transliteration import attested_share, character_error, ours
from rubert_jax.corpus.transliteration import Transliterator, has_urdu_script, transliterator
from rubert_jax.corpus.transliteration.script import LETTERS

quick = settings(derandomize=True, deadline=None, max_examples=150)
mixed_text = st.lists(
    st.sampled_from([*LETTERS, *"هيكِّٔٓ۔۵ﷺ \n\r\u200c\u2028a1/😀", "میں نے", " اسلام آباد", "کے"])
    | st.characters(codec="utf-8"),
    max_size=40,
).map("".join)
SENTENCE = "میں نے کہا کہ وہ نہیں ہے اور یہ بہت اچھا ہے"


@pytest.mark.parametrize(
    ("urdu", "roman"),
    [
        ("آپ کیسے ہیں؟ میں ٹھیک ہوں۔", "aap kaise hain? mein theek hoon."),
        ("یہ Phone بہت اچھا ہے 👨\u200d👩\u200d👧 ۱۰۰٪", "yeh Phone bohat acha hai 👨\u200d👩\u200d👧 100%"),
        ("وه بهي بهت اچها تها", "woh bhi bohat acha tha"),  # from an Arabic keyboard
        ("میں نے اسلام آباد میں پی ٹی آئی", "main ne islamabad mein pti"),
        ("اسلام، آباد\nاسلام\nآباد", "islam, abad\nislam\nabad"),
        ("انہوںنے کہا ہےکہ", "unhon ne kaha hai ke"),
        ("  گھر\t\r\n\n", "  ghar\t\r\n\n"),
    ],
)
def test_urdu_script_becomes_roman_urdu(built_in, urdu, roman):
    assert built_in.transliterate(urdu) == roman


@quick
@given(mixed_text, st.none() | st.integers())
def test_lines_are_independent_and_no_urdu_script_is_left(built_in, text, seed):
    roman = built_in.transliterate(text, seed=seed)
    assert not has_urdu_script(roman)
    assert roman.split("\n") == [built_in.transliterate(line, seed=seed) for line in text.split("\n")]


@quick
@given(st.text().filter(lambda text: not has_urdu_script(text)))
def test_other_text_is_left_as_it_is(built_in, text):
    assert built_in.transliterate(f"گھر {text} گھر") == f"ghar {text} ghar"


def test_a_run_of_letters_without_end_is_spelt(built_in):
    assert re.fullmatch("[a-z]{50000,}", built_in.transliterate("بتل" * 30_000))


def test_a_seed_draws_spellings_by_their_counts(save):
    own = Transliterator.load([save("نہیں\tnahi\t6\nنہیں\tnahin\t3\nنہیں\tnhi\t1\n")])
    drawn = Counter(own.transliterate("نہیں", seed=seed) for seed in range(2000))
    assert {text: count / 2000 for text, count in drawn.items()} == pytest.approx(
        {"nahi": 0.6, "nahin": 0.3, "nhi": 0.1}, abs=0.04
    )


def test_copies_of_a_line_are_varied_alike(built_in):
    results = set()
    for seed in range(20):
        line, copy = built_in.transliterate(f"{SENTENCE}\n@ali {SENTENCE}!", seed=seed).split("\n")
        assert copy == f"@ali {line}!"
        results.add(line)
    assert len(results) > 15


def test_a_result_does_not_depend_on_what_came_before_or_was_forgotten(built_in, monkeypatch):
    text = SENTENCE + " ٹمبکٹو کےٹمبکٹو"
    expected = Transliterator.load().transliterate(text, seed=3)
    built_in.transliterate("ٹمبکٹو گھر")
    assert built_in.transliterate(text, seed=3) == expected
    monkeypatch.setattr(transliterator, "MAX_REMEMBERED_WORDS", 2)
    assert built_in.transliterate(text, seed=3) == expected


def test_the_last_lexicon_wins_even_inside_a_built_in_phrase(save):
    own = Transliterator.load([save("میں\tmai\nہے\thy\n", "a.tsv"), save("میں\tme\n", "b.tsv")])
    assert own.transliterate("میں نے کہا ہے") == "me ne kaha hy"


def test_the_model_learns_from_a_users_lexicon(built_in, save):
    rows = [
        f"ژ{first}{second}\tx{a}{b}"
        for first, a in zip("ایو", "aio", strict=True)
        for second, b in ["بb", "لl", "مm"]
    ]
    assert not built_in.transliterate("ژان").startswith("x")
    assert Transliterator.load([save("\n".join(rows))]).transliterate("ژان").startswith("x")


@pytest.mark.parametrize(
    ("lexicons", "least_attested", "most_error"),
    [([], 0.45, 0.16), (["dakshina-words-train.tsv"], 0.62, 0.14)],
)
def test_accuracy_on_dakshina(data_folder, lexicons, least_attested, most_error):
    dakshina = data_folder / "transliteration"
    romanize = ours([dakshina / name for name in lexicons])
    assert attested_share(romanize, dakshina) >= least_attested
    assert character_error(romanize, dakshina) <= most_error
