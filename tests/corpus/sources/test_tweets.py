import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubert_jax.corpus.sources import lines as decoding
from rubert_jax.corpus.sources.archives import Member
from rubert_jax.corpus.sources.json_records import json_records
from rubert_jax.errors import RubertError


def tweet(text, **fields):
    return {"id": "1580661436132757506", "text": text, **fields}


def test_api_pages_streams_and_single_tweets_give_their_whole_text(tmp_path, lines):
    records = [
        {
            "data": [
                tweet("chai &amp; paratha &lt;3"),
                tweet("lambi…", note_tweet={"text": "lambi baat hai"}),
            ],
            "includes": {"users": [{"description": "meri bio"}], "tweets": [tweet("kisi aur ka")]},
            "meta": {"result_count": 2},
        },
        {"meta": {"result_count": 0}},
        {"errors": [{"detail": "Could not find tweet"}]},
        {"data": tweet("stream se aya"), "matching_rules": []},
        tweet("adha emoji \ud83d", author={"description": "aik bohat hi lambi bio " * 20}),
        tweet("purani…", id_str="1", extended_tweet={"full_text": "purani api ka tweet"}),
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    expected = ["chai & paratha <3", "lambi baat hai", "stream se aya", "adha emoji", "purani api ka tweet"]
    assert lines(tmp_path / "a.jsonl") == expected


def test_an_account_archive_gives_its_tweets_and_never_its_private_messages(tmp_path, lines):
    def script(name, text):
        entries = [{"tweet": {"id_str": "1", "full_text": text, "source": "Twitter for Android phones"}}]
        return f"window.YTD.{name}.part0 = {json.dumps(entries, indent=2)}"

    with zipfile.ZipFile(tmp_path / "twitter.zip", "w") as archive:
        archive.writestr("data/tweets.js", script("tweets", "aaj barish"))
        archive.writestr("data/tweets-part1.js", script("tweets", "kal dhoop"))
        archive.writestr("data/direct-messages.js", script("direct_messages", "raaz ki baat"))
        archive.writestr("data/deleted-tweets.js", script("deleted_tweets", "mita diya"))
        archive.writestr("data/README.txt", "This archive consists of files")
        archive.writestr("data/tweets_media/1.jpg", b"\xff\xd8\xff")
        archive.writestr("Your archive.html", "<html>")
        archive.extractall(tmp_path / "unpacked")
    assert lines(tmp_path / "twitter.zip") == lines(tmp_path / "unpacked") == ["kal dhoop", "aaj barish"]
    assert lines(tmp_path / "unpacked/data/tweets.js") == ["aaj barish"]


def test_a_broken_record_is_named_by_its_line(tmp_path, lines):
    good = json.dumps(tweet("theek hai")) + "\n"
    (tmp_path / "a.jsonl").write_text(good * 9000 + "{'text': 'nahi'}\n" + good)
    with pytest.raises(RubertError, match="line 9001, is not valid JSON"):
        lines(tmp_path / "a.jsonl")


VALUES = st.none() | st.booleans() | st.integers() | st.text() | st.lists(st.text(), max_size=2)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=5), st.booleans(), st.integers(1, 40)
)
def test_records_survive_any_block_size(records, as_array, block):
    text = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        assert list(json_records(Member("a", "json", io.BytesIO(text.encode())), "utf-8")) == records
