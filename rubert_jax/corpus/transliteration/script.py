"""The Urdu alphabet, and the many ways in which the same text gets encoded."""

import contextlib
import functools
import re
import unicodedata

LETTERS = "اآبپتٹثجچحخدڈذرڑزژسشصضطظعغفقکگلمنںوؤہھءئیے"

_BLOCKS = [(0x0600, 0x06FF), (0x0750, 0x077F), (0x0870, 0x08FF), (0xFB50, 0xFDFF), (0xFE70, 0xFEFC)]
_SCRIPT = "".join(f"{chr(first)}-{chr(last)}" for first, last in _BLOCKS)
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"

_ANY_SCRIPT = re.compile(f"[{_SCRIPT}]")
# Only beside Urdu: emoji and other scripts need their joiners.
_INVISIBLE_BESIDE_SCRIPT = re.compile(
    f"[{_INVISIBLE}](?:(?<=[{_SCRIPT}].)[{_INVISIBLE}]*|[{_INVISIBLE}]{{0,8}}(?=[{_SCRIPT}]))"
)
# One character for a whole blessing, typed hard against the name before it.
_BLESSING = re.compile("[ﷺﷻ﷽]")
# A hamza after a year is the era's sign, which Roman Urdu leaves out.
_LEADING_HAMZA = re.compile(f"ء(?<![{LETTERS}].)ء*")
# ھ only marks aspiration. After any other letter, or none, it was typed for ہ.
_STRAY_ASPIRATION = re.compile("ھ(?<![بپتٹجچدڈڑکگ].)")
# The change of script is all that parts "iPhone" or a phone number from the Urdu word that touches it.
# A link's path is matched whole, so that it stays in one piece for whoever removes links.
_LATIN_BESIDE_URDU = re.compile(
    rf"[/A-Za-z0-9](?:(?<=[A-Za-z:]/)\S*|(?<=[{LETTERS}][^/])|(?<!/)(?=[{LETTERS}]))"
)

# Letters of Arabic, Persian, Pashto, Sindhi and Kashmiri keyboards, under the nearest Urdu letter.
_LOOK_ALIKES = {
    "ا": "أإٱ",
    "ب": "ٻڀٮ",
    "ت": "ٿ",
    "ٹ": "ټٺٽ",
    "ج": "ڄڃځ",
    "چ": "ڇڅ",
    "د": "ڌ",
    "ڈ": "ډڊڍڎڏ",
    "ڑ": "ړڙ",
    "ش": "ښ",
    "ف": "ڦ",
    "ق": "ٯ",
    "ک": "كڪ",
    "گ": "ګڭڱڳ",
    "ن": "ڻڼݨ",
    "و": "ڤۅۆۇۈۉۋ",
    "ہ": "هةۃۀۂە",
    "ی": "يىېۍ",
    "ئے": "ۓ",
    "بسم اللہ الرحمن الرحیم": "﷽",
}
_PUNCTUATION = dict(zip("۔،؛؟٪٫٬٭؍﴾﴿", ".,;?%.,*/()", strict=True))
_HAMZA, _MADDA = "\u0654", "\u0653"
_COMPOSED = {"ا" + _MADDA: "آ", "و" + _HAMZA: "ؤ", "ی" + _HAMZA: "ئ", "ے" + _HAMZA: "ئے"}


def has_urdu_script(text: str) -> bool:
    """Whether any character is from the Arabic script's blocks, digits and punctuation included."""
    return not text.isascii() and _ANY_SCRIPT.search(text) is not None


def normalize(text: str) -> str:
    """Reduce Urdu script to `LETTERS`, ASCII digits and ASCII punctuation. Other text stays as it is."""
    text = _BLESSING.sub(_set_apart, _INVISIBLE_BESIDE_SCRIPT.sub("", text)).translate(_folding_table())
    for parts, letter in _COMPOSED.items():
        text = text.replace(parts, letter)
    text = _LEADING_HAMZA.sub("", text.replace(_HAMZA, "").replace(_MADDA, ""))
    text = _STRAY_ASPIRATION.sub("ہ", text).replace("ےں", "یں")
    return _LATIN_BESIDE_URDU.sub(_set_apart, text)


def _set_apart(match: re.Match[str]) -> str:
    """The match, with a space on each side where it touches an Urdu letter."""
    start, end = match.span()
    sides = match.string[max(start - 1, 0) : start], match.string[end : end + 1]
    before, after = (" " if side.isalpha() and has_urdu_script(side) else "" for side in sides)
    return before + match[0] + after


@functools.cache
def _folding_table() -> dict[int, str]:
    # ASCII is listed because `str.translate` is slow on characters that its table lacks.
    table = {code: chr(code) for code in range(128)}
    return table | {code: _fold(chr(code)) for first, last in _BLOCKS for code in range(first, last + 1)}


def _fold(character: str) -> str:
    if character in LETTERS + _HAMZA + _MADDA:
        return character
    if character in _PUNCTUATION:
        return _PUNCTUATION[character]
    if character.isdecimal():
        return str(int(character))
    for letter, look_alikes in _LOOK_ALIKES.items():
        if character in look_alikes:
            return letter
    if (plain := unicodedata.normalize("NFKC", character)) != character:  # a ligature or a positional form
        return "".join(part if part == " " else _fold(part) for part in plain).strip()
    base, decorated, _ = unicodedata.name(character, "").partition(" WITH ")
    if decorated and base.startswith("ARABIC LETTER"):
        with contextlib.suppress(KeyError):
            return _fold(unicodedata.lookup(base))
    return ""  # vowel marks, honorific signs, the stretching stroke
