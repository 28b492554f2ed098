# BERT-tiny on the model-written sample corpus: under a minute on two CPU cores.
# It shows that everything works; 3,000 sentences do not make a useful model.
extends: tiny
corpus:
  sources:
    - name: sample corpus (model-written)
      path: "sample:"
  heldout_share: 0.1
vocabulary:
  size: 4000
train:
  steps: 600
