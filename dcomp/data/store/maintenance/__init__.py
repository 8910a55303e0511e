"""Taking rows and files out of a store, and merging its small files."""
