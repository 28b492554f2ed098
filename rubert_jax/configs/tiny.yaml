# `base` from BERT-tiny (2 layers, 4M weights): up to a quarter of an hour on two CPU cores.
# docs/results.md has its scores.
extends: base
model:
  source: google/bert_uncased_L-2_H-128_A-2
train:
  learning_rate: 2.0e-3
  embedding_rate_factor: 1
  weight_decay: 0.1
  log_every: 50
  checkpoint_every: 1000
