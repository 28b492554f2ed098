"""Tell text that is partly or wholly Roman Urdu from other text."""

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Bool

from rubert_jax.corpus.blocks import Block, sum_runs


def is_roman_urdu(block: Block) -> Bool[np.ndarray, "documents"]:
    text = block.comparable
    marks = pc.match_substring_regex(text.distinct, r"(?i)\b(hai|hain|ka|ki|ke|ko|se|nahi|aur|bhi|mein)\b")
    marked = sum_runs(marks.to_numpy(zero_copy_only=False)[text.words], text.lengths)
    return sum_runs(marked, block.document_lengths) > 0
