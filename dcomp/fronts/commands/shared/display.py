"""Text and tables for the terminal."""

import logging
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, and the marks that reorder the text around them.
_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_NEEDS_NO_QUOTES = re.compile(r"[\w./:@+-][\w./:@+=,-]*")
# Double quotes work in every shell, Windows' too, unless one of these stands between them.
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["$`!]|\\(\\|$)')


def plain_text(value: object) -> str:
    """The value as text that a terminal shows and does not obey."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1]
        if letter in _REORDERING or unicodedata.category(letter) in ("Cc", "Cs")
        else letter
        for letter in text
    )


def quoted(value: object) -> str:
    """One word for a shell."""
    text = str(value)
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    return shlex.quote(text) if _SPECIAL_IN_DOUBLE_QUOTES.search(text) else f'"{text}"'


def say(line: str = "") -> None:
    """One line of results, on standard output."""
    print(plain_text(line))


def note(line: str) -> None:
    """One line about the work, on standard error, so that it stays out of piped results."""
    logging.getLogger("dcomp").info("%s", line)


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], words: Sequence[str] = ()
) -> None:
    """A table on standard output, with ids and words on the left of their columns, and numbers on the right.

    The columns named in `words` go on the left whatever they hold.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[plain_text(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        left = position == 0 or name in words or any(row[position][:1].isalpha() for row in cells)
        table.add_column(Text(plain_text(name)), justify="left" if left else "right", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 160, highlight=False)
    console.print()
    console.print(Text(plain_text(title), style="bold"))
    console.print(table)
