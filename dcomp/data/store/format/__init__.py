"""What a store holds, and how each part is written and read. docs/store-format.md specifies it."""
