"""BERT in Flax NNX, and its Hugging Face folders."""
