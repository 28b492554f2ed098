# English BERT-base, given a Roman Urdu vocabulary, on one accelerator host.
# docs/performance.md has its speed and docs/results.md its scores.
corpus:
  sources:
    - name: FineWeb-2 urd_Latn  # 58M words, ODC-By
      path: hf://datasets/HuggingFaceFW/fineweb-2@af9c13333eb981300149d5ca60a8e9d659b276b9/data/urd_Latn/train/000_00000.parquet
      checksum: sha256:82937843bfb27bd70f0f0c5914b25c46739f95adb4f17f91a80a7fbccff173bd
model:
  source: google-bert/bert-base-uncased
  transfer: context
examples:
  mask_rate: 0.25
train:
  learning_rate: 2.0e-4
  embedding_rate_factor: 4
  warmup_share: 0.05
