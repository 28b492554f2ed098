# The paper's best run (MLM 0.23, NSP 0.95): English BERT with its vocabulary file swapped.
# Meant for one accelerator; about seven hours on two CPU cores.
extends: paper-corpus
model:
  source: google-bert/bert-base-uncased
  transfer: keep-index
  dropout: 0.1
examples:
  pairs: paper
  pack: false  # so that a batch is 32 pairs
train:
  steps: 10000
  learning_rate: 2.0e-5
  bias_correction: false
  export: last
