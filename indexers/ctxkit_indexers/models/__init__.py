"""Embedders and tokenizers, and their downloads."""
