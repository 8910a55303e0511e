"""Answers computed on demand."""
