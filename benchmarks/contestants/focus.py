"""Word embeddings from FOCUS (`deepfocus`), with its default settings.

python focus.py SOURCE TOKENIZER TEXT SEED OUTPUT.npy
"""

import sys

import numpy as np
from deepfocus import FOCUS
from transformers import AutoModel, AutoTokenizer, BertTokenizerFast

if __name__ == "__main__":
    source, tokenizer, text, seed, output = sys.argv[1:]
    rows = FOCUS(
        target_tokenizer=BertTokenizerFast(f"{tokenizer}/vocab.txt"),
        source_tokenizer=AutoTokenizer.from_pretrained(source),
        source_embeddings=AutoModel.from_pretrained(source).get_input_embeddings().weight.detach(),
        target_training_data_path=text,
        seed=int(seed),
    )
    np.save(output, rows.numpy())
