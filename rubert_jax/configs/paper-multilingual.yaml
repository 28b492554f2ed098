# The paper's run from multilingual BERT (MLM 0.11, NSP 0.91).
extends: paper-bilingual
model:
  source: google-bert/bert-base-multilingual-uncased
