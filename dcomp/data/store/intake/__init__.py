"""Taking new rows into a store. `ingesting` is the entry."""
