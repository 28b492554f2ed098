import subprocess
import sys

import pytest

from rubert_jax.corpus.transliteration import has_urdu_script
from rubert_jax.corpus.transliteration.script import LETTERS, normalize


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        ("پاكستاني", "پاکستانی"),  # Arabic kaf and yeh
        ("يه زكوٰة", "یہ زکوہ"),
        ("کِتَابْ", "کتاب"),
        ("کتـــاب", "کتاب"),
        ("ﻛﺘﺎﺏ ﷲ", "کتاب اللہ"),  # presentation forms, as copied from a PDF
        ("ا\u0653ج کوی\u0654ی گۓ", "آج کوئی گئے"),
        ("ھم مےں تھا", "ہم میں تھا"),
        ("\ufeffکت\u200cاب\u200f \u202bگھر\u202c", "کتاب گھر"),
        ("۱۲۳ ٤٥٦٪،؛؟۔", "123 456%,;?."),
        ("1947ءمیں", "1947 میں"),
        ("نیاiPhoneہے", "نیا iPhone ہے"),
        ("محمدﷺنے", "محمد صلی اللہ علیہ وسلم نے"),
        ("https://example.com/خبر1?key=2", "https://example.com/خبر1?key=2"),
        ("اور/یا", "اور/یا"),
    ],
)
def test_every_way_of_typing_a_text_has_one_normal_form(typed, normal):
    assert normalize(typed) == normal


def test_every_character_of_the_script_becomes_urdu_letters_or_ascii():
    script = [chr(code) for code in range(0x10000) if has_urdu_script(chr(code))]
    assert len(script) > 1000
    assert {character for character in normalize(" ".join(script)) if not character.isascii()} <= set(LETTERS)


@pytest.mark.parametrize("text", ["", "kya haal hai", "café 😀 नमस्ते", "\ufeffsalam"])
def test_other_scripts_are_not_urdu_script(text):
    assert not has_urdu_script(text)
    assert has_urdu_script(text + "۔")


def test_importing_loads_no_numpy():
    code = "import sys, rubert_jax.corpus.transliteration; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
