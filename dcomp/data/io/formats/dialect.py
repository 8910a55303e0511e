"""How a text file separates its cells and rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcomp.data.io import limits
from dcomp.errors import InputError

_SEPARATORS = "\t;,|"  # In order of preference: a comma beside semicolons is a decimal mark.
_SPELLED = {"\\t": "\t", "tab": "\t", "space": " ", "whitespace": " ", "\\s+": " "}
_STAND_IN = "\x1f"  # The unit separator replaces separators of several bytes, such as "::".
_QUOTED_CELL = re.compile(r'(?<![^\t;,| \r\n])"[^"]*(?:""[^"]*)*"')
_SNIFFED_LINES = 60


@dataclass(frozen=True)
class Dialect:
    """A separator, of which a space means any run of blanks, and the byte that ends a row."""

    separator: str
    newline: bytes
    quotes: bool | None = None
    """Whether quotes enclose cells. None means that they do, unless they plainly join whole rows."""

    def has_quotes(self, data: bytes) -> bool:
        return self.quotes is not False and b'"' in data

    @property
    def delimiter(self) -> str:
        """The one character that separates cells after :meth:`tidy`."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def tidy(self, data: bytes) -> bytes:
        """Rewrite whole rows so that a parser of single delimiters reads them as meant."""
        if self.delimiter == _STAND_IN:
            data = data.replace(self.separator.encode(), _STAND_IN.encode())
        blanks = self.separator == " "
        if not blanks and not (self.has_quotes(data) and b' "' in data):
            return data
        from dcomp.data.io.formats.quoting import drop_padding, transitions

        table = transitions(self.delimiter.encode(), self.quotes is not False)
        return drop_padding(np.frombuffer(data, np.uint8), table, blanks).tobytes()

    def split(self, text: str) -> Iterator[list[str]]:
        """Iterate over the rows of tidy text."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))
        quoting: Any = csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL
        return csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter, quoting=quoting)


def find_dialect(text: str, separator: str | None, name: str, label: str, quotes: bool | None) -> Dialect:
    """Tell the dialect from the start of a file, whatever its name promises."""
    bare = text if quotes is False else _QUOTED_CELL.sub("q", text)
    newline = b"\r" if bare.count("\r") > 2 * bare.count("\n") + 1 else b"\n"
    lines = [line.strip(" ") for line in re.split(r"[\r\n]+", bare) if line.strip()]
    for line in lines:
        if len(line) > limits.COLUMNS:
            limits.check_width(label, max(len(line.split()), *(line.count(mark) + 1 for mark in _SEPARATORS)))
    if separator is not None:
        separator = _SPELLED.get(separator, separator)
        if not separator or set(separator) & set('"\r\n'):
            raise InputError(f"`sep=` cannot be {separator!r}. Try ',', ';', 'tab' or 'space'.")
        return Dialect(separator, newline, quotes)

    lines = lines[:_SNIFFED_LINES]
    separated = [line for line in lines if any(mark in line for mark in _SEPARATORS)]
    if 2 * len(separated) <= len(lines):
        # One column of names with spaces in them is no table.
        widths = [len(line.split()) for line in lines[len(lines) // 2 :]]
        least = 3 if name.endswith((".csv", ".tsv")) and re.search(r"[^\W\deE]", "".join(lines[1:])) else 2
        regular = sum(width == max(widths, key=widths.count) >= least for width in widths)
        return Dialect(" " if widths and regular >= 0.8 * len(widths) else ",", newline, quotes)

    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    return Dialect(sniffer.sniff(_regular(separated), _SEPARATORS).delimiter, newline, quotes)


def _regular(lines: list[str]) -> str:
    """Keep the most lines that agree on the count of one separator, and of them the separators.

    The sniffer gives up on titles and ragged rows, and takes an apostrophe for a quote.
    """
    groups: dict[tuple[str, int], list[str]] = {}
    for line in lines:
        for mark in _SEPARATORS:
            if mark in line:
                groups.setdefault((mark, line.count(mark)), []).append(line)
    largest = max(groups.values(), key=len)
    return "\n".join(re.sub(f"[^{_SEPARATORS}]", "", line) for line in largest)
