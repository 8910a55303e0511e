"""How objects show themselves in Jupyter."""

import html
from collections.abc import Iterable, Sequence


def html_table(caption: str, rows: Iterable[Sequence[object]]) -> str:
    """A table whose rows each begin with their name. The classes keep MathJax away from dollar signs."""

    def cells(tag: str, values: Iterable[object]) -> str:
        return "".join(f"<{tag}>{html.escape(str(value))}</{tag}>" for value in values)

    body = "".join(f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{cells("caption", [caption])}{body}</table>'
