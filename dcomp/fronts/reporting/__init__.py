"""One self-contained HTML page about a table of answers. It needs no extra."""
