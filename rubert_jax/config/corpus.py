"""Settings of the stages before training: the corpus and its vocabulary."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator

from rubert_jax.config.section import Section
from rubert_jax.config.source import Source

Cleaning = Literal["standard", "paper"]


class CorpusConfig(Section):
    sources: tuple[Source, ...] = ()
    # "standard" removes links, handles, addresses and phone numbers; "paper" keeps only letters and digits.
    cleaning: Cleaning = "standard"
    transliterate: bool = True  # turn Urdu script into Roman Urdu
    lexicons: tuple[str, ...] = ()  # files of Urdu words and their spellings, added to the built-in one
    vary_spellings: bool = False  # draw each transliterated word's spelling, by `seed`
    only_roman_urdu: bool = False  # drop documents that are not even partly Roman Urdu
    drop_copies: bool = True  # drop retweets, repeated documents and repeated long sentences
    heldout_share: float = Field(default=0.02, gt=0, le=0.5)  # of the documents
    heldout_words: PositiveInt = 200_000  # at most, so that evaluation stays quick on a large corpus

    @field_validator("sources", "lexicons", mode="before")
    @classmethod
    def _from_one_item(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value


class VocabularyConfig(Section):
    size: int = Field(default=30522, ge=200)  # fewer if the corpus has fewer
    file: str | None = None  # a vocab.txt to use, in place of training one
