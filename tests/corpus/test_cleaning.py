import csv

import numpy as np
import pyarrow as pa
import pytest

from rubert_jax.config.corpus import CorpusConfig
from rubert_jax.corpus.blocks import offsets_of
from rubert_jax.corpus.cleaning import Cleaner
from rubert_jax.corpus.reading import Batch
from rubert_jax.corpus.transliteration import Transliterator, has_urdu_script


def run_cleaner(lines, *, seed=0, **settings):
    batch = Batch(pa.array(lines, pa.string()), np.ones(len(lines), int))
    return Cleaner(CorpusConfig(**settings), seed=seed)(batch)


def clean(*lines, **settings):
    text = run_cleaner(lines, **settings).block.text
    words = text.distinct.take(text.words).to_pylist()
    starts = offsets_of(text.lengths)
    return [" ".join(words[start : start + n]) for start, n in zip(starts, text.lengths, strict=False)]


@pytest.mark.parametrize(
    "private",
    [
        *("https://t.co/AbC123", "HTTP://EXAMPLE.COM/a?b=c#d", "www.example.pk/x", "pic.twitter.com/Xy9"),
        *("bit.ly/3abc", "youtu.be/x_Y", "wa.me/923001234567", "example.com", "shop.example.com.pk"),
        "https://ur.wikipedia.org/wiki/پاکستان",
        *("@ali_khan99", "@Ali.Khan", "＠ali", "@\u200bali", "@ali@example.social", "RT @ali:", "@علی"),
        *("ali.khan+x@example.com", "ALI_9@Mail.Example.CO.UK", "ali @ example.com"),
        *(
            "03001234567",
            "0300-1234567",
            "0300 123 4567",
            "0300.1234567",
            "0300\u00a01234567",
            "۰۳۰۰-۱۲۳۴۵۶۷",
            "０３００１２３４５６７",
        ),
        *("+923001234567", "+92 300 1234567", "+92-300-123-4567", "(+92) 300 1234567", "0092 300 1234567"),
        *("92 300 1234567", "0 3 0 0 1 2 3 4 5 6 7", "(042) 35761234", "051-2345678", "021-111-123-456"),
        *("+44 20 7946 0958", "+1 (212) 555-0123", "212-555-0123", "+971 50 123 4567", "+91 98765 43210"),
    ],
)
def test_links_handles_addresses_and_phone_numbers_are_removed(private):
    assert clean(f"rabta karo {private} abhi") == ["rabta karo abhi"]


@pytest.mark.parametrize(
    "line",
    [
        "Wah! Kya baat hai 😂😂, #Pakistan",
        "qeemat Rs. 1,250,000 hai ya 2500.50",
        "2018 2019 2020 mein 1 2 3 4 5 6 7 8 9 10",
        "03-04-2018 10:30 ko, 12/10/2019 tak, score 250/3",
        "theek hai.in logon ne kaha tha.me aaya",
        "awww.kitna pyara @ ghar",
        "R&D mein a <b aur c> d; <3",
    ],
)
def test_ordinary_text_keeps_its_case_punctuation_emoji_and_numbers(line):
    assert clean(line) == [line]


def test_html_that_a_scraper_left_is_undone():
    line = '<p>tum &amp;amp; main &lt;3<br />don&#39;t&nbsp;<a href="https://example.org">&quot;jao&quot;</a>'
    assert clean(line) == ['tum & main <3 don\'t "jao"']


def test_papers_cleaning_gives_the_authors_own_lines(data_folder):
    """Their released cleaning of this table also cuts emoticons such as :D, and keeps apostrophes."""
    with open(data_folder / "raw" / "Roman Urdu DataSet.csv", encoding="utf-8", newline="") as table:
        ours = {line.lower() for line in clean(*(row[0] for row in csv.reader(table)), cleaning="paper")}
    theirs = (data_folder / "raw" / "Roman_Urdu_Sentences.txt").read_text(encoding="utf-8-sig").splitlines()
    same = sum(" ".join(line.split()) in ours for line in theirs)
    print(f"{same} of the authors' {len(theirs)} lines")
    assert same > 0.95 * len(theirs)


def test_papers_cleaning_keeps_only_letters_and_digits():
    lines = ["\ufeffYeh, muta-arif ڈنفورڈ hai.Kya don't 100% 😂 @ali", "!!!", "اور"]
    assert clean(*lines, cleaning="paper") == ["Yeh muta arif hai Kya dont 100 ali"]


def test_papers_cleaning_transliterates_a_source_that_is_in_urdu_script():
    (line,) = clean("@ali یہ بہت اچھا ہے۔", cleaning="paper")
    assert len(line.split()) == 5 and line.replace(" ", "").isalpha() and line.isascii()


def test_urdu_script_is_transliterated_unless_turned_off():
    (line,) = clean("Lahore بہت اچھا ہے")
    assert line.startswith("Lahore ") and len(line.split()) == 4 and not has_urdu_script(line)
    assert clean("Lahore اچھا ہے", transliterate=False) == ["Lahore اچھا ہے"]


def test_transliterator_is_not_loaded_for_roman_text(monkeypatch):
    monkeypatch.delattr(Transliterator, "load")
    assert clean("sab theek hai") == ["sab theek hai"]


def test_users_lexicon_is_used_and_its_spellings_vary_by_seed(tmp_path):
    lexicon = tmp_path / "words.tsv"
    lexicon.write_text("نہیں\tnaheenx\t500\nنہیں\tnhix\t400\n", encoding="utf-8")
    lines = ["نہیں" + " ہے" * count for count in range(30)]
    assert {line.split()[0] for line in clean(*lines, lexicons=str(lexicon))} == {"naheenx"}
    one, again, other = (clean(*lines, lexicons=str(lexicon), vary_spellings=True, seed=s) for s in (1, 1, 2))
    assert {"naheenx", "nhix"} <= {line.split()[0] for line in one}
    assert one == again != other


def test_paragraphs_are_split_into_sentences_but_tweets_are_not():
    sentence = "Dr. Ali ne kaha ke aaj mausam bohat acha hai."
    assert clean(" ".join([sentence] * 12)) == [sentence] * 12
    assert clean(f"{sentence} {sentence}") == [f"{sentence} {sentence}"]


def test_what_is_dropped_is_counted_by_reason():
    cut = "RT @ali: " + "bohat lambi baat " * 7 + "adho…"
    cleaned = run_cleaner([cut, "@ali https://t.co/x", "😂😂", "kya haal hai @sara"])
    assert {reason: size.sentences for reason, size in cleaned.losses.dropped.items()} == {
        "retweet that was cut short": 1,
        "no letters or digits left": 2,
    }
    assert cleaned.losses.removed == {"handles": 3, "links": 1}


def test_filter_keeps_what_is_partly_or_wholly_roman_urdu():
    kept = ["Mujhe ye bohat pasand aya", "the match was great but umpire ne ghalat kiya", "Achhaaa!"]
    dropped = ["The delivery was late and the app is slow", "See you at the hall", "यह बहुत अच्छा है"]
    assert clean(*kept, *dropped, only_roman_urdu=True) == kept


def test_filter_keeps_98_percent_of_multisentis_roman_urdu(data_folder):
    text = (data_folder / "labelled" / "multisenti-test.tsv").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in text.splitlines()[1:]]

    def share_kept(*languages):
        lines = [row[0] for row in rows if row[1] in languages]
        kept = len(clean(*lines, only_roman_urdu=True))
        print(f"{' and '.join(languages)}: kept {kept} of {len(lines)}")
        return kept / len(lines)

    assert share_kept("Roman Urdu", "Mixed") >= 0.98
    assert share_kept("English") < 0.5
