import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.corpus.sources.layout import MAX_DOCUMENT_LINES, cut_documents


def write(path, documents, between="\n\n"):
    path.write_text(between.join(map("\n".join, documents)))
    return path


def test_blank_lines_part_documents_even_if_most_are_one_sentence(tmp_path, read, sentences):
    documents = [sentences(1 if seed % 5 else 4, seed=seed) for seed in range(50)]
    assert read(write(tmp_path / "a.txt", documents, "\n \n\n")) == ({"blank-lines"}, documents)


def test_long_documents_are_told_by_their_shared_words(tmp_path, read, sentences):
    documents = [sentences(30, seed=seed, topic=True) for seed in range(60)]
    assert read(write(tmp_path / "a.txt", documents)) == ({"blank-lines"}, documents)


@pytest.mark.parametrize(("count", "blanks"), [(30, 2), (100, 3), (1000, 2), (1000, 40), (25_000, 5)])
def test_stray_blank_lines_do_not_join_tweets(tmp_path, read, sentences, count, blanks):
    tweets = sentences(count)
    written = list(tweets)
    for place in random.Random(0).sample(range(1, count), blanks):
        written.insert(place, "")
    assert read(write(tmp_path / "a.txt", [written])) == ({"lines"}, [[tweet] for tweet in tweets])


def test_running_sentences_come_as_passages_and_shuffled_ones_as_lines(tmp_path, read, sentences):
    text = [line for seed in range(80) for line in sentences(8, seed=seed, topic=True)]
    passages = [text[start : start + 16] for start in range(0, 640, 16)]
    assert read(write(tmp_path / "a.txt", [text[:201], text[201:]])) == ({"running"}, passages)
    random.Random(0).shuffle(text)
    assert read(write(tmp_path / "a.txt", [text]))[0] == {"lines"}


def test_tweets_next_to_their_copies_are_not_running_text(tmp_path, read, sentences):
    tweets = [copy for tweet in sentences(300) for copy in (tweet, f"RT @ali: {tweet}", f"{tweet} bilkul")]
    assert read(write(tmp_path / "a.txt", [tweets]))[0] == {"lines"}


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_folder_of_articles_gives_one_document_a_file(tmp_path, read, sentences, between):
    articles = [sentences(5, seed=seed, topic=True) for seed in range(20)]
    for number, article in enumerate(articles):
        (tmp_path / f"{number:02}.txt").write_text(between.join(article))
    assert read(tmp_path) == ({"files"}, articles)


def test_a_folder_of_tweet_files_gives_one_document_a_tweet(tmp_path, read, sentences):
    for day in range(20):
        write(tmp_path / f"{day}.txt", [sentences(40, seed=day)])
    layouts, documents = read(tmp_path)
    assert (layouts, len(documents)) == ({"lines"}, 800)


def test_a_folder_of_files_of_documents_keeps_the_documents_apart(tmp_path, read, sentences):
    documents = [sentences(3, seed=seed, topic=True) for seed in range(60)]
    for number in range(10):
        write(tmp_path / f"{number}.txt", documents[6 * number : 6 * number + 6])
    assert read(tmp_path) == ({"blank-lines"}, documents)


@pytest.mark.parametrize(
    ("documents", "expected"),
    [("lines", ["a", "b", "c"]), ("blank-lines", ["ab", "c"]), ("running", ["abc"]), ("files", ["abc"])],
)
def test_a_stated_layout_is_obeyed(tmp_path, read, documents, expected):
    path = write(tmp_path / "a.txt", ["ab", "c"])
    assert read(path, documents=documents) == ({documents}, list(map(list, expected)))


def test_an_endless_document_comes_in_pieces():
    assert len(next(cut_documents(iter(lambda: "aik", None), "blank-lines"))) == MAX_DOCUMENT_LINES


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab", max_size=2), max_size=60), st.sampled_from(["lines", "blank-lines", "running"]))
def test_no_layout_loses_or_reorders_a_line(lines, layout):
    documents = list(cut_documents(lines, layout))
    assert all(documents)
    assert [line for document in documents for line in document] == list(filter(None, lines))


@pytest.mark.parametrize(
    ("name", "layout", "count"),
    [
        ("bench/train.txt", "blank-lines", 63_932),
        ("bench/heldout.txt", "blank-lines", 1576),
        ("bench/english.txt", "blank-lines", 119),
        ("raw/Roman Urdu DataSet.csv", "lines", 20_116),  # 113 of its rows have no text
        ("raw/daraz-reviews.csv", "lines", 8000),
        ("raw/daraz-mostly-english.csv", "lines", 16_990),
        ("raw/Roman_Urdu_Sentences.txt", "lines", 20_040),
        ("raw/counter_roman_urdu.txt", "running", 219),
        ("raw/news_roman_urdu.txt", "running", 355),
        ("raw/uner_roman_urdu.txt", "running", 109),
        ("urdu/fake-news.zip", "files", 900),
        ("urdu/wikipedia.txt.gz", "blank-lines", 2477),
        ("labelled/ruhsold-train.tsv", "lines", 7209),
        ("labelled/multisenti-train.tsv", "lines", 16_588),
    ],
)
def test_real_files_read_with_no_options(data_folder, read, name, layout, count):
    layouts, documents = read(data_folder / name)
    assert (layouts, len(documents)) == ({layout}, count)
