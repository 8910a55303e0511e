"""Ordinal embeddings: coordinates whose distances agree with the answers."""
