"""Lexicon files: an Urdu word, a Roman spelling and an optional count on each line."""

from pathlib import Path

from rubert_jax.corpus.transliteration.script import normalize
from rubert_jax.errors import RubertError

Spellings = dict[str, float]  # how often each is typed
Lexicon = dict[str, Spellings]

BUILT_IN = Path(__file__).with_name("lexicon.tsv")


def read_lexicon(path: str | Path) -> Lexicon:
    lexicon: Lexicon = {}
    try:
        for line in normalize(Path(path).read_text("utf-8-sig")).splitlines():
            if "\t" in line:
                word, spelling, count = [*line.split("\t"), "1"][:3]
                spellings = lexicon.setdefault(word, {})
                spellings[spelling] = spellings.get(spelling, 0) + float(count)
    except (OSError, ValueError) as error:
        raise RubertError(f"cannot read the lexicon {path}: {error}") from error
    return lexicon
