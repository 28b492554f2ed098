# `base` that keeps its English: every source token stays, and Roman Urdu ones are added.
# List some English text in corpus.sources too. docs/results.md has the scores.
extends: base
model:
  transfer: extend
train:
  embedding_rate_factor: 8
  embedding_epsilon: 1.0e-4
