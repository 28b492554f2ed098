"""The tweets in a record of X's API (v2 or v1.1) or of an account archive."""

from typing import Any

from rubert_jax.corpus.sources.table import names_text

_TWEET_KEYS = {"edit_history_tweet_ids", "author_id", "conversation_id", "id_str", "note_tweet"}
_PAGE_KEYS = {"data", "includes", "meta", "errors", "matching_rules", "__twarc"}
_SHORTEST_ID = 15  # digits, since 2010


def unwrap(record: Any) -> list[Any]:
    """The records within a page of results or an archive entry; any other record is left as it is.

    A page's `includes` are other people's tweets that the results quote or answer, and are not read.
    """
    if not isinstance(record, dict):
        return [record]
    if isinstance(record.get("data"), list | dict) and not any(map(names_text, record)):
        records = record["data"] if isinstance(record["data"], list) else [record["data"]]
    elif record.keys() <= _PAGE_KEYS and "data" not in record:
        records = []
    elif isinstance(record.get("tweet"), dict):
        records = [record["tweet"]]
    else:
        records = [record]
    return [_with_whole_text(item) if _is_tweet(item) else item for item in records]


def _is_tweet(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("full_text", record.get("text")), str):
        return False
    id_ = str(record.get("id"))
    return not _TWEET_KEYS.isdisjoint(record) or (id_.isdecimal() and len(id_) >= _SHORTEST_ID)


def _with_whole_text(tweet: dict[str, Any]) -> dict[str, Any]:
    longer = tweet.get("note_tweet") or tweet.get("extended_tweet")  # beside these, `text` is cut short
    holders = [longer, tweet] if isinstance(longer, dict) else [tweet]
    text = next((str(held[key]) for held in holders for key in ("full_text", "text") if held.get(key)), "")
    plain = {key: value for key, value in tweet.items() if not isinstance(value, dict | list)}
    plain.pop("full_text", None)
    # X escapes just these three; html.unescape would also turn "&not" in a link into a sign.
    return plain | {"text": text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")}
