"""Hierarchical clustering from comparisons."""
