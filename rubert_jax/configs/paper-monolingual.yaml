# The paper's run from scratch (MLM 0.02, NSP 0.53).
extends: paper-bilingual
model:
  from_scratch: true
train:
  learning_rate: 1.0e-4
