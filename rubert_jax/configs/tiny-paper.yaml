# `paper-bilingual` from BERT-tiny: about ten minutes on two CPU cores.
extends: paper-bilingual
model:
  source: google/bert_uncased_L-2_H-128_A-2
train:
  log_every: 50
  checkpoint_every: 1000
