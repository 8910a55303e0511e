"""The table of comparisons."""
