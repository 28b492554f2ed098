# `base` for a TPU slice of 8 to 256 chips: about 17 passes over FineWeb-2's Roman Urdu.
# Not yet run on a TPU; `rubert plan pod --tpu TYPE` estimates its memory and time.
# Set output to a gs:// path that every host can write to.
extends: base
train:
  batch_size: 1024
  learning_rate: 4.0e-4
  checkpoint_every: 1000
  log_every: 20
