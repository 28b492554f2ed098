"""Teach BERT Roman Urdu."""
