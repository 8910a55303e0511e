"""Nested and packed rows as flat ones: one row for each trial, and one column for each item."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.columns import nested
from dcomp.data.table.columns.layout import FLAW, Layout
from dcomp.data.table.ids import to_arrow
from dcomp.data.table.kinds import COLUMNS, KINDS
from dcomp.data.table.numbering import Cells
from dcomp.errors import InputError

Places = NDArray[np.int64]

MOST_REPEATED_BYTES = 2**30
"""The most text that one column may gain when a row's cells are repeated for each of its trials."""

_SINGLE = -1


class _Lists(NamedTuple):
    """Each row's values are `size` consecutive ones from `start`, or with a size of -1 the one at `start`."""

    values: pa.Array
    start: Places
    size: Places

    def take(self, rows: Places, places: Places) -> pa.Array:
        """For each of these rows, the value at a place in its list, or its single value."""
        size = self.size[rows]
        missing = (size != _SINGLE) & ((places >= size) | (places < 0))
        chosen = np.where(missing, 0, self.start[rows] + np.where(size == _SINGLE, 0, places))
        if self.values.type in (pa.string(), pa.large_string()) and len(self.values):
            lengths = pc.binary_length(self.values).fill_null(0).to_numpy()
            if lengths[chosen[~missing]].sum(dtype=np.int64) > MOST_REPEATED_BYTES + self.values.nbytes:
                raise InputError(
                    "Repeating the cells of each row for all of its trials would take more than "
                    f"{MOST_REPEATED_BYTES // 2**20:,} MiB, which is the limit. Keep fewer columns of long text."
                )
        return self.values.take(pa.array(chosen, mask=missing))


def unpack(table: pa.Table, layout: Layout) -> tuple[pa.Table, Layout, Places]:
    """The flat table, its layout, and for each of its rows the given row that it comes from."""
    columns, origin, flaws = _one_trial_a_row(table, layout)
    width = len(COLUMNS[layout.kind])
    items, votes, choice = layout.columns, layout.votes, None if layout.options else layout.choice
    separator = None if layout.packed else layout.split
    if len(items) < width and not layout.options:
        spread, sizes = _spread([columns[name] for name in items], width, separator)
        # A screen with one button, or with none, is no trial.
        first_option = KINDS[layout.kind].anchors
        no_trial = sizes <= first_option + 1
        spread[first_option:] = [pc.if_else(no_trial, None, each) for each in spread[first_option:]]
        mark(flaws, (sizes != width) & ~no_trial, lambda row: _wrong_size("items", sizes[row], width, layout))
        items = _add(columns, ",".join(items), spread)
    if len(votes) == 1:
        spread, counts = _spread([columns[votes[0]]], layout.n_options, separator)
        wrong = (counts != layout.n_options) & np.asarray(spread[0].is_valid())
        mark(flaws, wrong, lambda row: _wrong_size("votes", counts[row], layout.n_options, layout))
        votes = _add(columns, votes[0], spread)
    if choice is not None:
        picked = _lists(columns[choice], _without_brackets)
        columns[choice] = picked.take(np.arange(len(origin)), np.zeros(len(origin), np.int64))
    if flaws.any():
        columns[FLAW] = pa.array(flaws, pa.string())
    return pa.table(columns), replace(layout, columns=items, votes=votes, fields={}, packed=False), origin


def _one_trial_a_row(table: pa.Table, layout: Layout) -> tuple[dict[str, pa.Array], Places, NDArray[Any]]:
    """Give each trial a row. A single value, such as the rater, is repeated for all trials of its row."""
    lists = {name: _by_trial(table, name, layout) for name in layout.names}
    n_trials = np.maximum.reduce([np.ones(len(table), np.int64), *(each.size for each in lists.values())])
    flaws = np.full(len(table), None, object)
    if FLAW in table.column_names:
        flaws[:] = table[FLAW].to_pylist()
    for name, each in lists.items():
        mark(flaws, (each.size > 0) & (each.size != n_trials), partial(_uneven, name, each.size, n_trials))
    origin = np.repeat(np.arange(len(table)), n_trials)
    trial = np.arange(len(origin)) - (np.cumsum(n_trials) - n_trials)[origin]
    return {name: each.take(origin, trial) for name, each in lists.items()}, origin, flaws[origin]


def _by_trial(table: pa.Table, name: str, layout: Layout) -> _Lists:
    field, rows = layout.field(name), np.arange(len(table))
    if len(field.columns) > 1:
        columns = [_plain(table[column]) for column in field.columns]
        if len({column.type for column in columns}) > 1:
            columns = [_as_text(column) for column in columns]
        by_row = (rows[:, None] + len(table) * np.arange(len(columns))).ravel()
        return _Lists(
            pa.concat_arrays(columns).take(by_row), rows * len(columns), np.full(len(table), len(columns))
        )
    column = _plain(table[field.columns[0]])
    if not field.path and not layout.packed:
        return _Lists(column, rows, np.full(len(table), _SINGLE))
    is_answer = name in (
        *layout.columns,
        *layout.choices,
        layout.count,
        layout.share,
        layout.total,
        *layout.votes,
    )
    run = len(COLUMNS[layout.kind]) if layout.columns == (name,) else 0

    def trials(cell: Any) -> Any:
        value = nested.follow(cell, field.path)
        if isinstance(value, nested.Each) and not (layout.options == "lists" and is_answer):
            return value
        if layout.packed:
            value = nested.split(value, layout.split) if layout.split and is_answer else nested.parse(value)
        if not isinstance(value, list):
            return value
        if not layout.packed:
            return nested.to_text(value)
        if run and not any(isinstance(each, list) for each in value):
            return [value[start : start + run] for start in range(0, len(value), run)]
        return value

    return _lists(column, trials)


def _spread(columns: Sequence[pa.Array], width: int, separator: str | None) -> tuple[list[pa.Array], Places]:
    """The first `width` values of each row, where a list stands for its elements, and how many the row has."""
    as_list = partial(nested.split, separator=separator) if separator else nested.parse
    rows = np.arange(len(columns[0]))
    spread, before = [pa.nulls(len(rows), pa.string())] * width, np.zeros(len(rows), np.int64)
    for column in columns:
        lists = _arrow_lists(column) or _lists(column, as_list)
        size = np.maximum(lists.size, 1)
        for place in range(width):
            own = (before <= place) & (place < before + size)
            if own.any():
                spread[place] = pc.if_else(own, lists.take(rows, place - before), spread[place])
        before += size
    return spread, before


class Elements(NamedTuple):
    """The values of some columns, row by row, where a list stands for its elements."""

    values: pa.Array
    rows: Places
    places: Places
    """Within the row, from 0."""
    columns: Places


def elements(columns: Sequence[Cells], separator: str | None) -> Elements:
    as_list = partial(nested.split, separator=separator) if separator else nested.parse
    values: list[pa.Array] = []
    rows = []
    for column in map(_plain, columns):
        lists = _arrow_lists(column) or _lists(column, as_list)
        size = np.abs(lists.size) if values else np.maximum(lists.size, 1)
        rows.append(np.repeat(np.arange(len(column)), size))
        values.append(lists.take(rows[-1], _places(rows[-1])))
    order = np.argsort(np.concatenate(rows), kind="stable")
    in_order, origin = np.concatenate(rows)[order], np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return Elements(pa.concat_arrays(values).take(order), in_order, _places(in_order), origin[order])


def _places(rows: Places) -> Places:
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


def _lists(column: pa.Array, as_list: Callable[[Any], Any]) -> _Lists:
    """Turn each cell into a list or a single value, as text. Equal cells are worked on once."""
    if pa.types.is_nested(column.type):
        cells, rows = column.to_pylist(), np.arange(len(column))
    else:
        encoded = _as_text(column).dictionary_encode(null_encoding="encode")
        cells, rows = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
    found = [as_list(cell) for cell in cells]
    size = np.array([len(each) if isinstance(each, list) else _SINGLE for each in found], np.int64)
    texts = [
        nested.to_text(value) for each in found for value in (each if isinstance(each, list) else [each])
    ]
    try:
        values = pa.array([text or None for text in texts], pa.string())
    except UnicodeEncodeError:
        raise InputError(r"A cell's JSON has half of a surrogate pair (\ud800 to \udfff).") from None
    return _Lists(values, (np.cumsum(np.abs(size)) - np.abs(size))[rows], size[rows])


def _arrow_lists(column: pa.Array) -> _Lists | None:
    """Arrow's own lists of ids, as Parquet and Polars have them, need no work for each row."""
    is_list = isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
    if not is_list or pa.types.is_nested(column.type.value_type):
        return None
    size = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
    return _Lists(_as_text(pc.list_flatten(column)), np.cumsum(size) - size, size)


def _without_brackets(cell: Any) -> Any:
    value = nested.parse(cell)
    return value if isinstance(value, list) and len(value) <= 1 else nested.to_text(cell)


def _plain(column: Cells) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return to_arrow(column)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.array([nested.to_text(value) for value in column.to_pylist()], pa.string())
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"Ids must be text or numbers, not {column.type}.") from None


def _add(columns: dict[str, pa.Array], name: str, spread: Sequence[pa.Array]) -> tuple[str, ...]:
    named = {f"{name} (value {place})": column for place, column in enumerate(spread, 1)}
    columns.update(named)
    return tuple(named)


def mark(flaws: NDArray[Any], rows: NDArray[np.bool_], describe: Callable[[int], str]) -> None:
    for row in np.flatnonzero(rows):
        flaws[row] = flaws[row] or describe(int(row))


def _uneven(name: str, size: Places, n_trials: Places, row: int) -> str:
    return f'it holds {n_trials[row]:,} trials, but "{name}" has values for {size[row]:,}'


def _wrong_size(what: str, found: int, wanted: int, layout: Layout) -> str:
    hint = (
        " (for several trials in a row, pass `packed=True`)" if found > wanted and not layout.packed else ""
    )
    if found > wanted and what == "items" and layout.kind == "triplet" and not layout.packed:
        hint = hint[:-1] + ", and for a ranking `ranked=True`)"
    return f"it has {found:,} {what} where a {layout.kind} question has {wanted}{hint}"
