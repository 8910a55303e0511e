"""What a manifest records of a data file's carried columns, so that a condition can skip the file."""

import math
from collections.abc import Callable, Sequence

import pyarrow as pa

from dcomp.data.store.format.manifest import Statistics
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import RATER, TRIAL
from dcomp.data.table.selection.conditions import ORDERS, Condition, as_number, as_period
from dcomp.data.table.selection.dates import periods
from dcomp.data.table.selection.matching import (
    has_value,
    is_comparable,
    mask,
    moments_of,
    numbers_of,
    texts_of,
)

_MOST_VALUES = 8
_LONGEST_VALUE = 64


def statistics_of(block: Block) -> tuple[Statistics, ...]:
    # Manifests are never removed, so they must not name the raters.
    names = [name for name in block.carried if name not in (RATER, TRIAL)]
    found = (
        _of_column(name, block.carried[name]) for name in names if is_comparable(block.carried[name].type)
    )
    return tuple(each for each in found if each is not None)


def may_meet(statistics: Sequence[Statistics], conditions: Sequence[Condition]) -> bool:
    """False only if no row of the file can meet all the conditions."""
    return all(
        _may_meet(each, condition)
        for each in statistics
        for condition in conditions
        if each.column == condition.column
    )


def as_it_applies(statistics: Sequence[Statistics], condition: Condition) -> str:
    """A text that is the same for two conditions only if they pick the same rows of this file.

    A bound that the file's whole range meets, such as yesterday's or today's start of a window, is left out.
    """
    found = next((each for each in statistics if each.column == condition.column), None)
    # Sums that were kept under the bare condition may lack the rows whose dates are not ISO.
    whole = str(condition) + " as dates" * any(map(periods, condition.values))
    if found is None or condition.op not in ORDERS:
        return whole
    if found.values is not None:
        return f"{condition.column} {mask(condition, pa.array(found.values, pa.string())).tolist()}"
    bounds = pa.array(found.moments, pa.timestamp("us")) if found.moments else pa.array(found.numbers or ())
    comparable = (as_period(condition.values[0]) is not None) == bool(found.moments)
    return f"{condition.column} is not blank" if comparable and mask(condition, bounds).all() else whole


def _of_column(name: str, cells: pa.Array) -> Statistics | None:
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    # The first rows spare most columns of measurements the hashing of all.
    if len(cells[:1000].unique()) <= _MOST_VALUES or pa.types.is_string(cells.type):
        cells = cells.unique()
    if len(cells) <= _MOST_VALUES:
        values = sorted(set(texts_of(cells).to_pylist()))
        return (
            Statistics(name, tuple(values)) if all(len(each) <= _LONGEST_VALUE for each in values) else None
        )
    for field, parse in [("numbers", numbers_of), ("moments", moments_of)]:
        if not has_value(cells[:100].filter(~parse(cells[:100])[1])).any():
            parsed, valid = parse(cells)
            if valid.any() and not has_value(cells.filter(~valid)).any():
                bounds = parsed[valid].min().item(), parsed[valid].max().item()
                return Statistics(name, **{field: bounds}) if all(map(math.isfinite, bounds)) else None
    return None


def _may_meet(statistics: Statistics, condition: Condition) -> bool:
    if statistics.values is not None:
        return bool(mask(condition, pa.array(statistics.values, pa.string())).any())
    parse: Callable[[str], object]
    if statistics.numbers is not None:
        bounds, parse = pa.array(statistics.numbers), as_number
    else:
        bounds, parse = pa.array(statistics.moments or (), pa.timestamp("us")), as_period
    if condition.op == "not in" or not len(bounds) or any(parse(each) is None for each in condition.values):
        return True
    if condition.op in ORDERS:
        return bool(mask(condition, bounds).any())
    return any(
        all(mask(Condition(condition.column, op, (value,)), bounds).any() for op in ("<=", ">="))
        for value in condition.values
    )
