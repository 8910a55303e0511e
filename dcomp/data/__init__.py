"""Answers: tables, the files and stores that hold them, and oracles that give them."""
