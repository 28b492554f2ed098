# `base` from BERT-tiny (2 layers, 4M weights): about ten minutes on two CPU cores.
extends: base
model:
  source: google/bert_uncased_L-2_H-128_A-2
train:
  learning_rate: 1.0e-3
  embedding_rate_factor: 2
  log_every: 50
  checkpoint_every: 1000
