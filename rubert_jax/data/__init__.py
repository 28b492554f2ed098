"""From documents to batches: vocabulary, data set, pairs, masks and packing."""
