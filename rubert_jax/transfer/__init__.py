"""From the source's embeddings to the new vocabulary's."""
