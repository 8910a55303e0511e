"""Telling new rows that are copies from those that are further votes. `copies` decides it."""
