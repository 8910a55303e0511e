"""Whether a table's answers are any good."""
