"""One module for each file format. Its `inspect` gives a file's `Contents`: its header and its chunks."""
