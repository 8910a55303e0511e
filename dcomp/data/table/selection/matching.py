"""Which cells of a column meet a condition.

Each cell is judged on its own, by what it spells. So the result is the same for typed Parquet and for
the text of a CSV, and however the rows are partitioned.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.ids import canonical, to_arrow
from dcomp.data.table.selection import dates
from dcomp.data.table.selection.conditions import NUMBER, ORDERS, Condition, as_number, as_period
from dcomp.errors import InputError, name_some, warn

Mask = NDArray[np.bool_]
Found = frozenset[str]
"""What a column has of a condition: those of its values that some cell meets, and marked odd cells."""

WRITE_DATES = "Write the dates as 2026-11-01 or 2026-11-01T09:30Z."

_ODD_CELL = "\0"
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none")
_EXACT_FLOATS = 2**53


def mask(condition: Condition, column: Any, *, as_ids: bool = False) -> Mask:
    """Whether each cell meets the condition. With `as_ids`, 001 and 1 are different values."""
    met, unclear = judged(condition, column, as_ids=as_ids)
    if unclear.any():
        cause = unclear_date(condition, column, int(unclear.argmax()))
        raise InputError(
            f"{cause[0].upper()}{cause[1:]}. {WRITE_DATES} If they are in a store, ingest them again."
        )
    return met


def judged(condition: Condition, column: Any, *, as_ids: bool = False) -> tuple[Mask, Mask]:
    """The cells that meet the condition, and those of which that cannot be told: they are unclear dates."""
    values, rows = _distinct(condition.column, column)
    if condition.op in ORDERS:
        met, _, unclear = _in_range(condition, values)
    else:
        met, unclear = _equal_or_unclear(values, condition.values, as_ids)
        met = met == (condition.op == "in")
    return (met, unclear) if rows is None else (met[rows], unclear[rows])


def unclear_date(condition: Condition, column: Any, row: int) -> str:
    """Why a row that `judged` found unclear is so."""
    cell = texts_of(to_arrow(column)[row : row + 1])
    is_date = dates.like_a_date(cell)[0] and dates.readings(cell)[1][0]
    cause = "the order of day and month decides" if is_date else "dcomp cannot read it as a date"
    return (
        f'it cannot be told whether "{cell[0].as_py()[:60]}" in the column "{condition.column}" meets '
        f"{condition}, because {cause}"
    )


def values_found(condition: Condition, column: Any, *, as_ids: bool = False) -> Found:
    """What `warn_of_absent` needs to know of some rows. The union over all rows stands for the table."""
    values, _ = _distinct(condition.column, column)
    if condition.op not in ORDERS:
        wanted = pa.array(condition.values, pa.string())
        if len(wanted) == 1:
            return frozenset(condition.values if _equal_any(values, condition.values, as_ids).any() else ())
        met = texts_of(values.filter(_equal_any(values, condition.values, as_ids)).unique()).to_pylist()
        periods = [text for text in condition.values if dates.periods(text)]
        return frozenset(wanted.filter(_equal_any(wanted, met, as_ids)).to_pylist()).union(
            text for text in periods if _equal_any(values, [text], as_ids).any()
        )
    met_range, comparable, unclear = _in_range(condition, values)
    others = values.filter(~comparable & ~unclear)
    odd = texts_of(others.filter(has_value(others)))
    example = [_ODD_CELL + pc.min(odd).as_py()[:60]] if len(odd) else []
    return frozenset([*(condition.values if (met_range | unclear).any() else ()), *example])


def warn_of_absent(conditions: Sequence[Condition], found: Iterable[Found]) -> None:
    """Warn of a likely slip: a value that never occurs, or cells that cannot be put in order."""
    for condition, seen in zip(conditions, found, strict=True):
        odd = sorted(text[1:] for text in seen if text.startswith(_ODD_CELL) and condition.op in ORDERS)
        absent = [f'"{value}"' for value in condition.values if value not in seen]
        if odd:
            wanted = "a date written as 2026-11-01" if as_period(condition.values[0]) else "a number"
            warn(
                f'The condition {condition} leaves out the rows whose "{condition.column}" is not {wanted}, '
                f'such as "{odd[0]}".'
            )
        elif absent and condition.op in ORDERS:
            warn(f"No row meets the condition {condition}.")
        elif absent:
            warn(
                f'No row has {name_some(absent)} in the column "{condition.column}". '
                "Check the condition's spelling and letter case."
            )


def texts_of(values: pa.Array) -> pa.Array:
    """Each cell as trimmed text, with "" for a blank."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def has_value(values: pa.Array) -> Mask:
    """The cells that are neither blank nor a word for a missing value, such as R's NA."""
    return ~np.asarray(pc.is_in(pc.utf8_lower(texts_of(values)), pa.array(_NO_VALUE)))


def numbers_of(values: pa.Array) -> tuple[NDArray[Any], Mask]:
    """Each cell as a number, and whether it is one."""
    if pa.types.is_signed_integer(values.type) or values.type == pa.float64():
        numbers = values.fill_null(0).to_numpy()
        return numbers, np.asarray(values.is_valid()) & (numbers == numbers)
    texts = texts_of(values)
    valid = pc.match_substring_regex(texts, f"^({NUMBER}|-?inf)$")
    return pc.if_else(valid, texts, "0").cast(pa.float64()).to_numpy(), np.asarray(valid)


def moments_of(values: pa.Array) -> tuple[NDArray[np.int64], Mask]:
    """Each cell as microseconds since 1970, and whether it is a typed date or an ISO one."""
    if not (pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)):
        return dates.iso_moments(texts_of(values))
    moments = values.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return moments.view(np.int64), ~np.isnat(moments)


def is_comparable(kind: pa.DataType) -> bool:
    """Whether a condition can be put on a column of this type."""
    if pa.types.is_dictionary(kind):
        return is_comparable(kind.value_type)
    return not (pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType))


def _distinct(name: str, column: Any) -> tuple[pa.Array, NDArray[np.integer] | None]:
    """Text is slow to parse, so each spelling is judged once. Gives the spellings, and each row's."""
    values = to_arrow(column)
    if not is_comparable(values.type):
        raise InputError(f'The column "{name}" holds {values.type}, and a condition needs single values.')
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_integer(values.type) or pa.types.is_temporal(values.type) or values.type == pa.float64():
        return values, None
    encoded = texts_of(values).dictionary_encode()
    return encoded.dictionary, np.asarray(encoded.indices)


def _dated(values: pa.Array, meets: Callable[[dates.Moments], Mask]) -> tuple[Mask, Mask, Mask]:
    """The cells that pass a test of moments, those that are dates, and the dates of which it cannot be told."""
    moments, dated = moments_of(values)
    met, unclear = meets(moments) & dated, np.zeros(len(values), bool)
    if len(rows := np.flatnonzero(~dated)):
        spellings = texts_of(values.take(rows)).dictionary_encode()
        alike = dates.like_a_date(spellings.dictionary)
        codes = np.asarray(spellings.indices)
        rows, codes = rows[alike[codes]], (np.cumsum(alike) - 1)[codes[alike[codes]]]
        readings, valid = dates.readings(spellings.dictionary.filter(alike))
        outcomes = meets(readings)
        met[rows], dated[rows] = (valid & outcomes.all(axis=1))[codes], valid[codes]
        unclear[rows] = (~valid | (outcomes.any(axis=1) != outcomes.all(axis=1)))[codes]
    return met, dated, unclear


def _in_range(condition: Condition, values: pa.Array) -> tuple[Mask, Mask, Mask]:
    """The cells that meet an order, those that can be compared, and unclear dates. A day is all of its moments."""
    period, number = as_period(condition.values[0]), as_number(condition.values[0])
    first, last = period or (number, number)
    compare, bound = {
        "<": (np.less, first),
        "<=": (np.less_equal, last),
        ">": (np.greater, last),
        ">=": (np.greater_equal, first),
    }[condition.op]
    if not period:
        numbers, comparable = numbers_of(values)
        return compare(numbers, cast(float, bound)) & comparable, comparable, np.zeros(len(values), bool)
    met, dated, unclear = _dated(values, lambda moments: compare(moments, cast(int, bound)))
    # Anything with digits may be a date in a form of its own, such as seconds since 1970.
    unclear[~dated] |= np.asarray(pc.match_substring_regex(texts_of(values.filter(~dated)), "[0-9]"))
    return met, dated, unclear


def _equal_any(values: pa.Array, wanted: Sequence[str], as_ids: bool) -> Mask:
    """The cells that are, or may be, one of the values."""
    met, unclear = _equal_or_unclear(values, wanted, as_ids)
    return met | unclear


def _equal_or_unclear(values: pa.Array, wanted: Sequence[str], as_ids: bool) -> tuple[Mask, Mask]:
    if not pa.types.is_string(values.type):
        encoded = values.dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) < len(values):
            met, unclear = _equal_or_unclear(encoded.dictionary, wanted, as_ids)
            return met[np.asarray(encoded.indices)], unclear[np.asarray(encoded.indices)]
    texts, spellings = texts_of(values), pa.array(wanted, pa.string())
    cells, ids = (canonical(each).cast(pa.string()).fill_null("") for each in (texts, spellings))
    met, unclear = np.array(pc.is_in(cells, ids)), np.zeros(len(values), bool)
    if as_ids:
        return met, unclear
    if truths := [text.lower() for text in wanted if text.lower() in ("true", "false")]:
        met |= np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(truths)))
    # A longer number is an id, which rounding would confuse with its neighbours.
    if numbers := [each for each in map(as_number, wanted) if each is not None and abs(each) < _EXACT_FLOATS]:
        as_numbers, valid = numbers_of(values)
        met |= valid & np.isin(as_numbers, numbers)
    meant = list(map(dates.periods, wanted))
    if sure := [periods[0] for periods in meant if len(periods) == 1]:
        within, _, unclear = _dated(values, partial(_within, sure))
        met |= within
    # The value 01/02/2026 finds the cells that are spelled so, but 2026-01-02 may or may not be meant.
    if unsure := [period for periods in meant if len(periods) > 1 for period in periods]:
        moments, valid = moments_of(values)
        unclear |= valid & _within(unsure, moments)
    return met, unclear & ~met


def _within(periods: Sequence[tuple[int, int]], moments: dates.Moments) -> Mask:
    met: Mask = np.logical_or.reduce([(moments >= first) & (moments <= last) for first, last in periods])
    return met
