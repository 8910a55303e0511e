"""Files of points, distances and ratings, which become oracles, and of a map's coordinates."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.io.finding.sources import Source
from dcomp.data.io.formats.contents import Contents, TypedChunk
from dcomp.data.io.formats.header_row import is_number
from dcomp.data.io.inspection import inspect_files
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.whole_tables import EMPTY_CELLS, numbers, read_columns, read_plain
from dcomp.data.oracles.distances import Distances, completed
from dcomp.data.oracles.points import Points
from dcomp.data.oracles.ratings import Ratings, rating_columns
from dcomp.data.table.encoding.lookalikes import warn_of_doubtful_values
from dcomp.data.table.ids import canonical, plain_spelling, positions_in
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, name_some, warn

_ID_NAMES = ("id", "item")
_SUMMARIES = ("total", "totals", "sum", "mean", "average")

log = logging.getLogger("dcomp")


def read_points(source: Source, options: ReadOptions) -> Points:
    """Read one point a row. Without a column of ids, the items are 0, 1, 2, ..."""
    files = inspect_files(source, options)
    first = _with_sample(files[0])
    features = first.find(options.columns or (), "columns")
    id_column = _id_column(first, options, features)
    if not features:
        features = _other_columns(first, id_column)
    if not features:
        raise InputError(f"{first.label} has no columns of features. {first.describe()}")
    table = read_columns(files, features if id_column is None else [*features, id_column])
    advice = "Fix it, name that column with `id=`, or list the features with `columns=`"
    points = _matrix(table.columns[: len(features)], table.column_names, first, options, advice)
    ids = None if id_column is None else table.columns[-1]
    if ids is not None and options.id is None and fold(first.names[id_column or 0]) not in _ID_NAMES:
        ids = _made_distinct(canonical(ids), first.label)
    if ids is not None and len(points) > 2 and fold(str(ids[-1].as_py())) in _SUMMARIES:
        sums = points[:-1].sum(axis=0)
        if any(np.isclose(points[-1], each, 0.01, 0.01).any() for each in (sums, sums / (len(points) - 1))):
            raise InputError(
                f'{first.label}: the last row, "{ids[-1]}", sums up the others. Remove it, or rename it.'
            )
    if ids is not None:
        warn_of_doubtful_values(ids, "ids", first.label)
    names = name_some([first.names[at] for at in features], 20)
    named = "" if id_column is None else f"; ids = {first.names[id_column] or 'column 1'}"
    log.info("%s: %s points; features = %s%s.", first.label, f"{len(points):,}", names, named)
    return Points(points, metric=options.metric or "euclidean", ids=ids)


def read_distances(source: Source, options: ReadOptions) -> Distances:
    """Read a square matrix, which may have ids above its columns, beside its rows, or both. One triangle will do."""
    files = inspect_files(source, options)
    first = _with_sample(files[0])
    label = first.label
    if options.header is None and _has_numbers_for_header(first):
        raise InputError(
            f"{label}: cannot tell whether the first row, which has numbers that are not distances from the first "
            "item, is a header. Pass `header=True` if it is, or `header=False` if the file has none."
        )
    columns = first.find(options.columns or (), "columns")
    id_column = _id_column(first, options, columns, of_matrix=True)
    columns = columns or _other_columns(first, id_column)
    table = read_columns(files, columns if id_column is None else [*columns, id_column])
    names, cells = table.column_names[: len(columns)], table.columns[: len(columns)]
    ids = None if id_column is None else table.columns[-1]
    is_wide = first.named and len(cells) == len(table) + 1
    if ids is None and is_wide and not cells[0].null_count and cells[-1].null_count < len(table):
        ids, names, cells = cells[0], names[1:], cells[1:]
    matrix = _matrix(cells, names, first, options, "Fix it, or name that column with `id=`", blanks=True)
    above, beside = (
        plain_spelling(canonical(names)) if first.named else None,
        None if ids is None else canonical(ids),
    )
    matrix, above, beside = _with_diagonal(matrix, above, beside, label, options.kind)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{label}: a matrix of {options.kind} must be square, but this has {len(table):,} rows and {len(cells):,} "
            "columns. Name a column of ids with `id=`, and say with `header=True` or `header=False` what the "
            'first row is. For one point a row, use `kind="points"`.'
        )
    if above is not None:
        beside, matrix = _aligned(beside, above, matrix, first.is_row_counter(0) and id_column == 0, label)
    if beside is not None:
        warn_of_doubtful_values(beside, "ids", label)
    if options.kind == "similarities":
        # Whatever the diagonal holds, as zeros among counts, an item is most like itself.
        np.fill_diagonal(matrix, 0)
        matrix = -completed(matrix)
        np.fill_diagonal(matrix, np.nan)
    log.info("%s: %s between %s items.", label, options.kind, f"{len(matrix):,}")
    try:
        return Distances(matrix, ids=beside)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def _with_diagonal(
    matrix: NDArray[np.float64], above: pa.Array | None, beside: pa.Array | None, label: str, kind: str | None
) -> tuple[NDArray[np.float64], pa.Array | None, pa.Array | None]:
    """A triangle without its diagonal has an empty row and an empty column, which may have been left off."""
    is_filled = ~np.isnan(matrix)
    rows, columns = is_filled.any(axis=1), is_filled.any(axis=0)
    size = int(rows.sum())
    if is_filled.all() or size != columns.sum() or is_filled.sum() != size * (size + 1) // 2:
        return matrix, above, beside
    core = matrix[rows][:, columns]
    is_lower = bool(np.isfinite(core[np.tril_indices(size)]).all())
    if not is_lower and not np.isfinite(core[np.triu_indices(size)]).all():
        return matrix, above, beside
    edge = core.diagonal()
    if not edge.any() or (np.ptp(edge) == 0 and edge[0] > np.nanmax(core - np.diag(edge))):
        return matrix, above, beside  # That is the diagonal.
    if matrix.shape == (size, size):
        if above is not None and beside is not None:  # As R prints one.
            early, late = (each.to_pylist() for each in ((above, beside) if is_lower else (beside, above)))
            if early[1:] != late[:-1]:
                return matrix, above, beside
            above = beside = canonical([early[0], *late])
        elif above is not None or beside is not None:
            return matrix, above, beside
        elif kind == "similarities":
            raise InputError(
                f"{label}: cannot tell whether this triangle has its diagonal. Give its rows ids."
            )
    elif matrix.shape not in ((size, size + 1), (size + 1, size)):
        return matrix, above, beside
    whole = np.pad(core, [(1, 0), (0, 1)] if is_lower else [(0, 1), (1, 0)], constant_values=np.nan)
    if above is not None and len(above) <= size:
        above = None
    return whole, above, beside if beside is None or len(beside) > size else None


def read_ratings(source: Source, options: ReadOptions) -> Ratings:
    """Read a table of user, item and rating as an oracle."""
    if options.columns and len(options.columns) != 3:
        raise InputError(
            f"Ratings take three `columns=`, for user, item and rating, not {len(options.columns)}."
        )
    table = read_plain(source, options)
    try:
        if not options.columns:
            table = table.select(rating_columns(table.column_names))
        for column, noun in zip(table.columns, ("users", "items"), strict=False):
            warn_of_doubtful_values(pc.unique(column), noun, str(source))
        frame = pd.DataFrame(
            {
                "user": canonical(table[0]).to_pandas(types_mapper=pd.ArrowDtype),
                "item": canonical(table[1]).to_pandas(types_mapper=pd.ArrowDtype),
                "rating": numbers(table[2], f'column "{table.column_names[2]}"', options.decimal),
            }
        )
        return Ratings(frame, min_ratings=1 if options.min_ratings is None else options.min_ratings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def read_coordinates(url: str, options: ReadOptions) -> pd.DataFrame:
    """Read a map as `dcomp embed` writes it. The items are in the column "item", or else in the first."""
    table = read_plain(url, ReadOptions(encoding=options.encoding)).drop_null()
    if table.num_columns < 2:
        raise InputError(f"{url} needs a column of items, then their coordinates, as dcomp embed writes.")
    names = [fold(name) for name in table.column_names]
    items = names.index("item") if "item" in names else 0
    axes = [at for at in range(len(names)) if at != items]
    axes = [names.index("x1"), names.index("x2")] if {"x1", "x2"} <= set(names) else axes[:2]
    columns = {
        at: numbers(table[at], f"{url}, column {table.column_names[at]}", options.decimal) for at in axes
    }
    return pd.DataFrame(columns, index=table[items].to_pylist())


def numbered_repeats(names: Sequence[object]) -> list[object]:
    """Tell equal names apart as "frog", "frog (2)", ..."""
    seen: Counter[object] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if name is None or seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _made_distinct(names: pa.Array, label: str) -> pa.Array:
    """Names that the user did not declare to be ids need not be unique."""
    given = names.to_pylist()
    distinct = numbered_repeats(given)
    if renamed := [new for old, new in zip(given, distinct, strict=True) if new != old]:
        warn(f"{label}: points with the same name were numbered: {name_some(renamed)}.")
    return canonical(distinct)


def _with_sample(contents: Contents) -> Contents:
    """A column of names shows only in the first rows, which typed formats fetch on demand."""
    chunk = next(iter(contents.chunks), None)
    return (
        replace(contents, first_rows=chunk.sample)
        if contents.named and isinstance(chunk, TypedChunk)
        else contents
    )


def _id_column(
    contents: Contents, options: ReadOptions, taken: Sequence[int], *, of_matrix: bool = False
) -> int | None:
    """The column given, else one named as ids are, else names beside the numbers, else an index."""
    if options.id is not None:
        return contents.find([options.id], "id")[0]
    width = len(contents.names)
    free = sorted(set((0, width - 1) if of_matrix else range(width)) - set(taken))
    if (
        contents.named
        and not of_matrix
        and (named := [at for at in free if fold(contents.names[at]) in _ID_NAMES])
    ):
        return named[0]
    unnamed = contents.unnamed() if contents.named else set()
    first = 1 if contents.named and contents.is_row_counter(0) else 0
    for at in free:
        cells = ["" if of_matrix and cell in EMPTY_CELLS else cell for cell in contents.cells(at)]
        if any(cells) and not any(map(is_number, cells)) and (at == first or len(set(cells)) == len(cells)):
            return at
    return next(
        (at for at in free if at in unnamed and (contents.names[at] or any(contents.cells(at)))), None
    )


def _other_columns(contents: Contents, id_column: int | None) -> list[int]:
    return sorted(set(range(len(contents.names))) - contents.unnamed() - {id_column})


def _has_numbers_for_header(contents: Contents) -> bool:
    """Below a header of numeric ids, the zeros of the diagonal lie one row too low."""
    rows = contents.sample[:3]
    if contents.named or len(rows) < 3 or len(contents.names) < 2:
        return False

    def is_zero(row: int, column: int) -> bool:
        cell = contents.cells(column)[row]
        return is_number(cell) and not cell.lower().partition("e")[0].strip("-+0.,")

    return is_zero(1, 0) and is_zero(2, 1) and not is_zero(1, 1)


def _aligned(
    beside: pa.Array | None, above: pa.Array, matrix: NDArray[np.float64], counted: bool, label: str
) -> tuple[pa.Array, NDArray[np.float64]]:
    """Put the columns in the order of the rows."""
    if beside is None:
        return above, matrix
    order = positions_in(above, beside)
    if np.array_equal(np.sort(order), np.arange(len(order))):
        return beside, matrix if (np.diff(order) > 0).all() else matrix[:, order]
    if counted and beside.to_pylist() == list(range(len(beside))):
        return above, matrix  # The rows have only pandas' numbers.
    if (order >= 0).any() and above.to_pylist() != list(range(len(above))):
        strangers = beside.filter(order < 0).to_pylist() or ["some are repeated"]
        raise InputError(f"{label}: the ids of the rows and of the columns differ ({name_some(strangers)}).")
    return beside, matrix


def _matrix(
    columns: Sequence[pa.ChunkedArray],
    names: Sequence[str],
    contents: Contents,
    options: ReadOptions,
    advice: str,
    blanks: bool = False,
) -> NDArray[np.float64]:
    matrix = np.empty((len(columns), len(columns[0])))
    for at, column in enumerate(columns):
        where = f'{contents.label}, column "{names[at]}"'
        matrix[at] = numbers(column, where, options.decimal, advice, blanks=blanks)
    return np.ascontiguousarray(matrix.T)
