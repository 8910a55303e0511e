"""File basics for every layer: whole writes, scratch space and shared values."""
