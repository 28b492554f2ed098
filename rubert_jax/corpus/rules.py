r"""What each cleaning does to a line, as replacements applied in order.

The corpus is cleaned with RE2, which is fast; the exported tokenizer runs the same rules in Oniguruma.
So they use only what both read alike: no look-around, no groups in a replacement, no \w, \s or \d.
"""

from typing import NamedTuple

from rubert_jax.config.corpus import Cleaning


class Rule(NamedTuple):
    pattern: str
    replacement: str
    removes: str | None = None  # what the report calls the matches


def _any_case(pattern: str) -> str:
    """(?i) would not do: the two engines fold letters outside ASCII differently."""
    return "(?:" + "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in pattern) + ")"


_NAME = r"[\p{L}\p{M}\p{N}_]"
_HANDLE = rf"[@＠]{_NAME}+(?:[.@\-]{_NAME}+)*"
RETWEET = rf"\b{_any_case('rt')}:? {{0,3}}{_HANDLE}:?"

# Roman Urdu often omits the space after a full stop, so endings that are also words (hai.in, gaya.me)
# mark a link only when a path follows them.
_LABEL = r"[A-Za-z0-9][A-Za-z0-9\-]{0,62}"
_ENDINGS = _any_case(r"com|org|net|edu|gov|pk|io|info|biz|xyz|co\.uk|co\.in")
_PATH_ENDINGS = _any_case(
    "ae|ai|am|app|at|au|be|blog|ca|cc|co|de|dev|ee|gd|gg|gl|in|it|link|live|ly|me|news|online|page|shop|"
    "site|store|to|tt|tv|uk|us|watch|ws"
)
_LINK = (
    rf"{_any_case('https?|ftp')}:/[^ ]*|\b{_any_case('www')}\.[^ ]+"
    rf"|\b(?:{_LABEL}\.){{1,5}}(?:{_PATH_ENDINGS}/[^ ]*|{_ENDINGS}(?:\.[A-Za-z]{{2}})?\b(?:[/?][^ ]+|/)?)"
)
_ADDRESS = (
    rf"@?[A-Za-z0-9._%+\-]{{1,64}}(?:[@＠](?:{_LABEL}\.){{1,5}}[A-Za-z]{{2,}}| ?@ {_LABEL}\.{_ENDINGS}\b)"
)

# A number must look dialled: dates, prices, scores and lists of years are text.
_DIGIT = "[0-9۰-۹٠-٩０-９]"
_GAP = r"[ ./()\-‐‑–—_]{0,3}"
_MORE = rf"(?:{_GAP}{_DIGIT})"
_PHONE = "|".join(
    [
        rf"\(?(?:\+|\b00){_GAP}92{_GAP}0?{_MORE}{{9,10}}{_DIGIT}*",  # +92 300 1234567
        rf"\(?(?:\+ ?|\b00)[1-9]{_MORE}{{8,11}}{_DIGIT}*",  # +44 20 7946 0958
        rf"\(?(?:03|\b0{_GAP}3|[۰٠][۳٣]|\b92{_GAP}3){_MORE}{{9}}{_DIGIT}*",  # 0300-1234567
        rf"\(?\b0[1-9][0-9]{{1,3}}{_GAP}[0-9]{{3,}}{_GAP}[0-9]{{3,}}(?:-[0-9]{{3}})?",  # (042) 3576 1234
        r"\(?\b[0-9]{3}(?:\) ?|[.\-])[0-9]{3}[ .\-][0-9]{4}\b",  # (212) 555-0123
        r"\b111-[0-9]{3}-[0-9]{3}\b|\b3[0-9]{2}[ \-][0-9]{7}\b|\b[6-9][0-9]{4}-[0-9]{5}\b",
        rf"{_DIGIT}{{10,}}",
    ]
)

# Apostrophes and accents sit inside words; any other sign parts them, as in the paper's released corpora.
INSIDE_WORDS = r"['’\p{M}\p{Cf}]"

_SPACES = r"[\t\n\v\f\r\x{85}\x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}]"

# What scrapers leave behind. X escapes &, < and > in every tweet, and only some tools undo that.
_TAG = r"</?(?:a|b|br|div|em|font|h[1-6]|i|img|li|p|span|strong|u|ul)(?: [a-z\-]+=[^<>]*)? ?/?>"
_HTML = (
    Rule("&(?:amp;)+", "&"),
    Rule("&lt;", "<"),
    Rule("&gt;", ">"),
    Rule("&quot;", '"'),
    Rule("&#(?:0?39|x27);", "'"),
    Rule(f"&nbsp;|{_TAG}", " ", "HTML"),
)

RULES: dict[Cleaning, tuple[Rule, ...]] = {
    "standard": (
        Rule(_SPACES, " "),
        # BERT deletes these anyway; left in until then, they would hide a number or a link from the rules.
        Rule(r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]", ""),
        *_HTML,
        Rule(_ADDRESS, " ", "e-mail addresses"),
        Rule(_LINK, " ", "links"),
        Rule(f"{RETWEET}|{_HANDLE}", " ", "handles"),
        Rule(_PHONE, " ", "phone numbers"),
    ),
    "paper": (
        Rule(INSIDE_WORDS, ""),
        Rule(r"\p{Arabic}+", " ", "Urdu script"),
        Rule(r"[^\p{Latin}0-9 ]+", " "),
    ),
}

_ASCII_BOUNDARY = "(?:(?<![A-Za-z0-9_])(?=[A-Za-z0-9_])|(?<=[A-Za-z0-9_])(?![A-Za-z0-9_]))"


def for_oniguruma(pattern: str) -> str:
    r"""RE2's \b knows only ASCII letters; Oniguruma's has to be told."""
    return pattern.replace(r"\b", _ASCII_BOUNDARY)
