"""Where a table starts in the first rows of a file, and whether its first row is a header.

A header taken for data invents items, and data taken for a header loses an answer. So the first
row is judged on evidence, and without any the user is asked.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.data.io.input_file import InputFile
from dcomp.data.io.options import MATRIX_KINDS, ReadOptions
from dcomp.data.table.columns.header import NoAnswersError, Row, numbered
from dcomp.data.table.columns.known import RATER_COLUMNS, matching
from dcomp.data.table.columns.layout import FLAW, REPEATED_HEADER
from dcomp.data.table.columns.options import as_tuple
from dcomp.data.table.columns.preferences import names_preferences
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError

_PADDING = " \t\ufeff"
_MOST_TITLE_ROWS = 100
_JUDGED_COLUMNS = 64
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[-+]?inf|nan", re.IGNORECASE)
_WORDS = """
    anchor answer category center centre choice class closer cluster col column count far farther first genre genres
    group head id image index item itemid label labels left loser movie movieid name near nearer negative object odd
    option other positive query rater rating reference response right second stimulus target third title type user
    userid winner
    button decision key probe selected
    chosen opt pick picked participant ref resp respkeys stim subject trial worker workerid
"""
_HEADER_WORDS = frozenset(_WORDS.split())
# Some of Qualtrics' own columns, each with the text that it puts below that name.
_QUALTRICS = {
    "responseid": "response id",
    "startdate": "start date",
    "recordeddate": "recorded date",
    "v1": "responseid",
}


@dataclass(frozen=True)
class Heading:
    """How many rows precede the data, and what the columns are called."""

    skip: int
    names: tuple[str, ...]
    named: bool
    notes: tuple[str, ...] = ()
    more_rows: tuple[Row, ...] = ()
    """The header's further rows, below the names."""

    def signs(self, positions: Sequence[int]) -> set[bytes]:
        """Bytes of which a block has one if it holds another header. Looking for them is fast."""
        name = max((self.names[at] for at in positions[:3]), key=len) if self.named else ""
        return {each.encode() for each in (name[1:], name[1:].lower(), name[1:].upper())} if name else set()

    def repeats(
        self, table: pa.Table, positions: Sequence[int], label: str, first_row: int
    ) -> dict[int, str]:
        """The rows that repeat the header, as in files joined end to end. A header in another order is refused."""
        rows = (self.names, *self.more_rows)
        own, *_ = headers = [[row[at] if at < len(row) else "" for at in positions] for row in rows]
        if not self.named or any(name.isdecimal() for name in own):  # A header of numbers is a possible row.
            return {}
        words = {fold(name) for name in self.names if name and not is_number(name)}
        found = set()
        for row in _rows_of_words(table, words):
            cells = [column[row].as_py().strip(_PADDING) for column in table.columns]
            if list(map(fold, cells)) != list(map(fold, own)) and cells not in headers:
                raise InputError(
                    f'{label}, row {first_row + row}: a second header has "{_quoted(cells)}" where the first '
                    f'has "{_quoted(own)}", so the rows below it would be misread. Read the original files as '
                    "a folder, where columns are matched by name, or cut this file in two above that row."
                )
            found.add(row)
        for header in headers:
            same = np.ones(len(table), bool)
            for column, name in zip(table.columns, header, strict=True):
                if same.any():
                    same &= pc.equal(pc.utf8_trim(column, _PADDING), name).to_numpy()
            found.update(np.flatnonzero(same).tolist())
        return dict.fromkeys(found, REPEATED_HEADER)


def with_flaws(table: pa.Table, flaws: Mapping[int, str]) -> pa.Table:
    """Add the column that says what is wrong with these rows."""
    if not flaws:
        return table
    causes = np.full(len(table), None, dtype=object)
    causes[list(flaws)] = list(flaws.values())
    return table.append_column(FLAW, pa.array(causes, pa.string()))


def _rows_of_words(table: pa.Table, words: set[str]) -> list[int]:
    """The rows that consist mostly of a header's words, unless those are items too, as a, b and c may be."""
    spellings = pa.array(words, pa.string())
    cells, hits = [], []
    for column in table.columns:
        encoded = column.combine_chunks().dictionary_encode()
        lower = pc.utf8_lower(pc.utf8_trim(encoded.dictionary, _PADDING))
        cells.append((lower, np.asarray(encoded.indices)))
        hits.append(np.asarray(pc.is_in(lower, spellings))[cells[-1][1]])
        if len(hits) > table.num_columns / 2 and not any(map(np.any, hits)):
            return []
    suspect = 2 * np.sum(hits, axis=0) > len(hits)
    if not suspect.any() or 2 * suspect.sum() > len(table):
        return []
    ordinary = {each for lower, codes in cells for each in lower.take(np.unique(codes[~suspect])).to_pylist()}
    found = []
    for row in np.flatnonzero(suspect).tolist():
        own = [lower[codes[row]].as_py() for lower, codes in cells]
        names = {cell for cell in own if cell in words and cell not in ordinary}
        strangers = [cell for cell in own if cell and cell not in words]
        is_whole = not strangers and 2 * len(names) >= len(own) and len(set(own)) == len(own)
        # A header with a new column has names that the first lacks.
        if is_whole or (
            2 * len(names) > len(own) and ordinary.isdisjoint(strangers) and max(map(len, names)) > 1
        ):
            found.append(row)
    return found


def find_heading(
    rows: Sequence[Row], options: ReadOptions, file: InputFile, *, quoted: bool = False
) -> Heading:
    """Judge the first rows of a file, whose cells are trimmed. At least one must hold something.

    `quoted` says that every row starts with a quote, as those do that R writes with their names.
    """
    label, keys = file.label, dict(file.keys)
    filled = [at for at, row in enumerate(rows) if any(row)]
    body = [rows[at] for at in filled[len(filled) // 2 :]]
    extent = _commonest([_extent(row) for row in body])
    width = _commonest([len(row) for row in body])
    candidates = filled[:_MOST_TITLE_ROWS]
    if options.kind in MATRIX_KINDS:  # The rows of a triangle differ in length.
        extent, width = (max(map(size, (rows[at] for at in filled))) for size in (_extent, len))

    def below(at: int) -> list[Row]:
        return [row for row in rows[at + 1 :] if any(row) and row != rows[at]]

    def headed(at: int) -> Heading:
        names = _uncommented(rows[at], extent)
        notes: tuple[str, ...] = ()
        if _lacks_index_name(names, below(at), quoted):
            names = ["", *names]
            if not quoted and not _increases([row[0] for row in below(at)]):
                notes = (
                    f"{label}: the header has one name too few, so the first column was taken for row names.",
                )
        if len(names) >= extent:
            names += [""] * (width - len(names))
        following = [each for each in filled if each >= at][:3]
        more = _qualtrics_rows([rows[each] for each in following])
        return Heading(following[len(more)] + 1, tuple(names), named=True, notes=notes, more_rows=more)

    if options.header is not False:
        for at in candidates:
            if _is_expected(_uncommented(rows[at], extent), options):
                return headed(at)
        if _qualtrics_rows([rows[at] for at in filled[:3]]):
            return headed(filled[0])

    start = next(
        (at for at in candidates if not _is_title(rows[at], below(at), extent, options, quoted)), filled[0]
    )
    first = _uncommented(rows[start], extent)
    header = options.header
    if _lacks_index_name(first, below(start), quoted):
        first, header = ["", *first], header is not False
    if header is None:
        others = [each for each in (options.rater, *options.keep) if fold(str(each)) not in map(fold, keys)]
        header = _is_header(first, below(start), options, others)
    if header:
        return headed(start)

    titles = [rows[at] for at in filled if at < start and not rows[at][0].startswith("#")]
    if header is None or (options.header is None and any(_extent(row) > 1 for row in titles)):
        doubtful = first if header is None else titles[-1]
        raise NoAnswersError(
            f'{label}: cannot tell whether the row "{_quoted(doubtful)}" is a header. '
            "Pass `header=True` if it is, or `header=False` if the file has none."
            + (" If that is several columns in one, pass `sep=`." if width == 1 else "")
        )
    notes = [f'{label}: skipped "{_quoted(row)}" as a title.' for row in titles[:1]]
    if options.header is None and options.kind not in MATRIX_KINDS and _counts_from_zero(first):
        notes.append(
            f'{label}: the first row, "{_quoted(first)}", was read as data, but pandas writes '
            "such headers. Pass `header=True` if it is one, or `header=False` to confirm."
        )
    if options.packed:  # People may differ in how many trials they did.
        width = max(len(row) for row in rows[start:])
    return Heading(start, numbered(width), named=False, notes=tuple(notes))


def is_number(cell: str) -> bool:
    """Tell whether a cell reads as a number, with either decimal mark."""
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def _is_expected(row: Row, options: ReadOptions) -> bool:
    """Tell whether a row has the names that the user gave, or those of a known layout."""
    cells = {fold(cell) for cell in row}
    given = [*(options.columns or ()), options.choice, options.id]
    names = {fold(name) for name in given if isinstance(name, str) and not is_number(name)}
    if names:  # A dotted name starts with its column's.
        return all(name in cells or name.partition(".")[0] in cells for name in names)
    return any(matching(cells)) or names_preferences(cells)


def _is_title(row: Row, below: Sequence[Row], extent: int, options: ReadOptions, quoted: bool) -> bool:
    row = _uncommented(row, extent)
    if not below or all(is_number(cell) for cell in row if cell):
        return False
    if row[0].startswith("#") and _extent(row) != extent:
        return True
    if options.kind in MATRIX_KINDS and (any(map(is_number, row[1:])) or _extent(below[0]) == 2 < extent):
        return False
    if _lacks_index_name(row, below, quoted):
        return False
    n_filled = sum(map(bool, row))
    if options.header is False:
        return n_filled == 1 and extent > 2
    if _extent(row) < extent and (len(row) < extent or 2 * n_filled <= max(extent, 2)):
        return True
    # Of two rows of words above numbers, the lower one names the columns.
    numeric = _numeric_columns(below[1:], range(min(extent, _JUDGED_COLUMNS)))
    return len(numeric) == extent and not any(map(is_number, [*row, *below[0]]))


def _is_header(
    first: Row, below: Sequence[Row], options: ReadOptions, others: Sequence[object]
) -> bool | None:
    """Weigh the first row against the rows below it. None means that the evidence is too thin."""
    given = [*(options.columns or ()), options.choice, *as_tuple(options.count), options.id]
    if any(isinstance(name, str) and not is_number(name) for name in [*given, *others]):
        return True  # The missing name is then reported with the header that was found.
    if options.kind in MATRIX_KINDS and below:
        if _extent(first) == 1 and _extent(below[0]) == 2:  # The tip of a triangle.
            return False
        # With a blank diagonal, a matrix's own first row and column look like ids above and beside it.
        is_mirrored = list(first[1 : len(below) + 1]) == [row[0] for row in below] and not any(below[0][1:2])
        if not first[0] and is_mirrored and all(map(is_number, first[1:])) and not _counts_up(first[1:]):
            return None if all(map(str.isdecimal, first[1:])) else False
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
    # "left" may name one column and be a value of another.
    sides = {at for at in words if fold(first[at]) in ("left", "right", "middle", "center")}
    # So may "a" and "b": the codes below a name such as "response" do not make them data.
    stems = _HEADER_WORDS - {_stem(cell) for cell in seen}
    answers = {at for at in words if _stem(first[at]) in stems}
    recurring = {row[at] for row in below for at in set(judged) - answers if at < len(row)}
    if any(
        first[at] in ([row[at] for row in below if at < len(row)] if at in sides else recurring)
        for at in words
    ):
        return False
    if len(first) > 3 and any(fold(first[at]) in RATER_COLUMNS for at in words):
        return True
    if not first[0] and len(words) == len(judged) > 2:
        return True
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


def _lacks_index_name(names: Row, below: Sequence[Row], quoted: bool) -> bool:
    """Recognise R's header, which has no cell above the row names. Those of a subset have gaps."""
    if len(names) < 2 or any(map(is_number, names)) or any(len(row) != len(names) + 1 for row in below):
        return False
    labels = [row[0] for row in below]
    if not any(row[-1] for row in below) or len(set(labels)) < len(labels):
        return False
    looks_like_header = 2 * sum(_stem(name) in _HEADER_WORDS for name in names) >= len(names)
    return _counts_up(labels) or quoted or (looks_like_header and all(map(is_number, labels)))


def _qualtrics_rows(rows: Sequence[Row]) -> tuple[Row, ...]:
    """The rows that Qualtrics puts below its names: each question's text, and in a CSV its import id."""
    for at, row in enumerate(rows[1:], 2):
        if any(re.match(r"""\{['"]ImportId""", cell) for cell in row):
            return tuple(rows[1:at])
    pairs = zip(*rows[:2], strict=False) if len(rows) > 1 else ()
    return (rows[1],) if any(_QUALTRICS.get(fold(name)) == fold(text) for name, text in pairs) else ()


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


def _increases(cells: Row) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 19]
    return len(numbers) == len(cells) and numbers == sorted(numbers)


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
