"""Urdu script to Roman Urdu: a lexicon for known words, and a model learnt from it for the rest."""

from rubert_jax.corpus.transliteration.script import has_urdu_script
from rubert_jax.corpus.transliteration.stream import transliterate_file
from rubert_jax.corpus.transliteration.transliterator import Transliterator

__all__ = ["Transliterator", "has_urdu_script", "transliterate_file"]
