output: run
seed: 0
corpus:
  sources:
  - path: text.txt
    checksum: null
    name: null
    parts: []
    members: null
    format: null
    encoding: utf-8
    sheet: null
    column: null
    split: train
    documents: auto
    weight: 1.0
  cleaning: standard
  transliterate: true
  lexicons: []
  vary_spellings: false
  only_roman_urdu: false
  drop_copies: true
  heldout_share: 0.2
  heldout_words: 200000
vocabulary:
  size: 200
  file: null
model:
  source: model
  from_scratch: true
  transfer: reindex
  dropout: 0.1
examples:
  length: 32
  pairs: balanced
  pack: true
  mask_rate: 0.15
train:
  steps: 40
  batch_size: 8
  accumulation: null
  learning_rate: 0.02
  embedding_rate_factor: 1.0
  warmup_share: 0.1
  weight_decay: 0.01
  bias_correction: true
  precision: float32
  shard_weights: false
  checkpoint_every: 20
  keep_checkpoints: 3
  export: best
  log_every: 10
  profile_steps: null
versions:
  python: 3.11.7
  rubert-jax: 0.1.0
  jax: 0.10.2
  jaxlib: 0.10.2
  flax: 0.12.8
  optax: 0.2.9
  orbax-checkpoint: 0.12.13
  tensorflow-datasets: 4.9.10
  tokenizers: 0.23.3
  numpy: 2.4.6
