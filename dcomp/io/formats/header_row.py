"""Where a table starts in the first rows of a file, and whether its first row is a header.

A header taken for data invents items, and data taken for a header loses an answer. So the first
row is judged on evidence, and without any the user is asked.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dcomp.errors import InputError
from dcomp.io.contents import numbered
from dcomp.io.options import ReadOptions
from dcomp.table.columns.known import matching
from dcomp.table.kinds import fold

Row = Sequence[str]

_MOST_TITLE_ROWS = 100
_JUDGED_COLUMNS = 64
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[-+]?inf|nan", re.IGNORECASE)
_WORDS = """
    anchor answer category center centre choice class closer cluster col column count far farther first genre genres
    group head id image index item itemid label labels left loser movie movieid name near nearer negative object odd
    option other positive query rater rating reference response right second stimulus target third title type user
    userid winner
"""
_HEADER_WORDS = frozenset(_WORDS.split())


@dataclass(frozen=True)
class Heading:
    """How many rows precede the data, and what the columns are called."""

    skip: int
    names: tuple[str, ...]
    named: bool
    notes: tuple[str, ...] = ()


def find_heading(rows: Sequence[Row], options: ReadOptions, label: str) -> Heading:
    """Judge the first rows of a file, whose cells are trimmed. At least one must hold something."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    body = [rows[at] for at in filled[len(filled) // 2 :]]
    extent = _commonest([_extent(row) for row in body])
    width = _commonest([len(row) for row in body])
    candidates = filled[:_MOST_TITLE_ROWS]

    def below(at: int) -> list[Row]:
        return [row for row in rows[at + 1 :] if any(row) and row != rows[at]]

    def headed(at: int) -> Heading:
        names = _uncommented(rows[at], extent)
        if _lacks_index_name(names, below(at)):
            names = ["", *names]
        if len(names) >= extent:
            names += [""] * (width - len(names))
        return Heading(at + 1, tuple(names), named=True)

    if options.header is not False:
        for at in candidates:
            if _is_expected(_uncommented(rows[at], extent), options):
                return headed(at)

    start = next((at for at in candidates if not _is_title(rows[at], below(at), extent, options)), filled[0])
    first = _uncommented(rows[start], extent)
    if _lacks_index_name(first, below(start)):
        first = ["", *first]
    header = options.header
    if header is None:
        header = _is_header(first, below(start), options)
    if header:
        return headed(start)

    titles = [rows[at] for at in filled if at < start and not rows[at][0].startswith("#")]
    if header is None or (options.header is None and any(_extent(row) > 1 for row in titles)):
        doubtful = first if header is None else titles[-1]
        raise InputError(
            f'{label}: cannot tell whether the row "{_quoted(doubtful)}" is a header. '
            "Pass --header if it is, or --no-header if the file has none."
            + (" If that is several columns in one, pass --sep." if width == 1 else "")
        )
    notes = [f'{label}: skipped "{_quoted(row)}" as a title.' for row in titles[:1]]
    if options.header is None and options.kind != "distances" and _counts_from_zero(first):
        notes.append(
            f'{label}: the first row, "{_quoted(first)}", was read as data, but pandas writes '
            "such headers. Pass --header if it is one, or --no-header to confirm."
        )
    return Heading(start, numbered(width), named=False, notes=tuple(notes))


def is_number(cell: str) -> bool:
    """Tell whether a cell reads as a number, with either decimal mark."""
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def _is_expected(row: Row, options: ReadOptions) -> bool:
    """Tell whether a row has the names that the user gave, or those of a known layout."""
    cells = {fold(cell) for cell in row}
    given = [*(options.columns or ()), options.choice, options.id]
    names = {fold(name) for name in given if isinstance(name, str) and not is_number(name)}
    if names:
        return names <= cells
    return any(matching(cells))


def _is_title(row: Row, below: Sequence[Row], extent: int, options: ReadOptions) -> bool:
    row = _uncommented(row, extent)
    if not below or all(is_number(cell) for cell in row if cell):
        return False
    if row[0].startswith("#") and _extent(row) != extent:
        return True
    if _lacks_index_name(row, below):
        return False
    n_filled = sum(map(bool, row))
    if options.header is False:
        return n_filled == 1 and extent > 2
    if _extent(row) < extent and (len(row) < extent or 2 * n_filled <= max(extent, 2)):
        return True
    # Of two rows of words above numbers, the lower one names the columns.
    numeric = _numeric_columns(below[1:], range(min(extent, _JUDGED_COLUMNS)))
    return len(numeric) == extent and not any(map(is_number, [*row, *below[0]]))


def _is_header(first: Row, below: Sequence[Row], options: ReadOptions) -> bool | None:
    """Weigh the first row against the rows below it. None means that the evidence is too thin."""
    given = [*(options.columns or ()), options.choice, options.count, options.rater, options.id]
    if any(isinstance(name, str) and not is_number(name) for name in [*given, *options.keep]):
        return True  # The missing name is then reported with the header that was found.
    if not first[0] and len(first) > 1 and _is_index_header(first[1:], below):
        return True

    judged = [at for at, cell in enumerate(first[:_JUDGED_COLUMNS]) if cell]
    words = [at for at in judged if not is_number(first[at])]
    if not words:
        return False
    seen = Counter(row[at] for row in below for at in judged if at < len(row) and row[at])
    numeric = _numeric_columns(below, judged)
    among_numbers = {row[at] for row in below for at in numeric if at < len(row)}
    if numeric and numeric <= set(words) and not any(first[at] in among_numbers for at in numeric):
        return True
    if any(first[at] in seen for at in words):
        return False
    if not first[0] and len(words) == len(judged) > 2:
        return True
    stems = _HEADER_WORDS - {_stem(cell) for cell in seen}
    if 2 * sum(_stem(first[at]) in stems for at in words) >= len(words):
        return True
    if numeric:
        return None if numeric & set(words) else False
    # Where nearly every value recurs, a whole row of values that never do is no row of data.
    once = sum(count == 1 for count in seen.values())
    if len(below) >= 20 and (once / seen.total()) ** len(words) < 1e-3:
        return True
    return None


def _is_index_header(names: Row, below: Sequence[Row]) -> bool:
    """Recognise what pandas writes after an unnamed index: words, 0, 1, 2..., or the row labels."""
    labels = [row[0] for row in below]
    return _counts_from_zero(names) or _counts_up(labels) or (len(labels) > 1 and set(labels) <= set(names))


def _lacks_index_name(names: Row, below: Sequence[Row]) -> bool:
    """Recognise R's header, which has no cell above the row numbers."""
    return (
        not any(is_number(name) for name in names)
        and len(names) > 1
        and all(len(row) == len(names) + 1 for row in below)
        and _counts_up([row[0] for row in below])
    )


def _uncommented(row: Row, extent: int) -> list[str]:
    """Drop the mark that ``numpy.savetxt`` puts before a header."""
    if row[0] == "#" and _extent(row) == extent + 1:
        return list(row[1:])
    if row[0].startswith("# ") and _extent(row) == extent:
        return [row[0][2:].strip(), *row[1:]]
    return list(row)


def _numeric_columns(rows: Sequence[Row], positions: Sequence[int]) -> set[int]:
    numeric = set()
    for at in positions:
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        if cells and sum(map(is_number, cells)) >= 0.75 * len(cells):
            numeric.add(at)
    return numeric


def _counts_from_zero(cells: Row) -> bool:
    return len(cells) > 1 and list(cells) == [str(number) for number in range(len(cells))]


def _counts_up(cells: Row) -> bool:
    runs = ([str(start + at) for at in range(len(cells))] for start in (0, 1))
    return len(cells) > 1 and list(cells) in runs


def _stem(cell: str) -> str:
    return re.sub(r"[\W\d_]", "", re.sub(r"[ _][a-d]$", "", fold(cell[:40])))


def _extent(row: Row) -> int:
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)


def _commonest(values: Sequence[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def _quoted(row: Row) -> str:
    text = ",".join(row[: _extent(row)])
    return text if len(text) <= 80 else text[:77] + "..."
