# `base-bilingual` from BERT-tiny, for a CPU.
extends: base-bilingual
model:
  source: google/bert_uncased_L-2_H-128_A-2
train:
  learning_rate: 1.0e-3
  embedding_rate_factor: 2
  log_every: 50
  checkpoint_every: 1000
