"""Which cells of a column meet a condition.

Each cell is judged on its own, by what it spells. So the result is the same for typed Parquet and for
the text of a CSV, and however the rows are partitioned.
"""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.errors import InputError, name_some, warn
from dcomp.table.conditions import NUMBER, ORDERS, Condition, as_number, as_period
from dcomp.table.ids import canonical, to_arrow

Mask = NDArray[np.bool_]
Found = frozenset[str]
"""What a column has of a condition: those of its values that some cell meets, and marked odd cells."""

_ODD_CELL = "\0"
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none")
_EXACT_FLOATS = 2**53


def mask(condition: Condition, column: Any, *, as_ids: bool = False) -> Mask:
    """Whether each cell meets the condition. With `as_ids`, 001 and 1 are different values."""
    values, rows = _distinct(condition.column, column)
    if condition.op in ORDERS:
        met = _in_range(condition, values)[0]
    else:
        met = _equal_any(values, condition.values, as_ids) == (condition.op == "in")
    return met if rows is None else met[rows]


def values_found(condition: Condition, column: Any, *, as_ids: bool = False) -> Found:
    """What `warn_of_absent` needs to know of some rows. The union over all rows stands for the table."""
    values, _ = _distinct(condition.column, column)
    if condition.op not in ORDERS:
        wanted = pa.array(condition.values, pa.string())
        if len(wanted) == 1:
            return frozenset(condition.values if _equal_any(values, condition.values, as_ids).any() else ())
        met = texts_of(values.filter(_equal_any(values, condition.values, as_ids)).unique()).to_pylist()
        periods = [text for text in condition.values if as_period(text)]
        return frozenset(wanted.filter(_equal_any(wanted, met, as_ids)).to_pylist()).union(
            text for text in periods if _equal_any(values, [text], as_ids).any()
        )
    met_range, comparable = _in_range(condition, values)
    others = values.filter(~comparable)
    odd = texts_of(others.filter(has_value(others)))
    example = [_ODD_CELL + pc.min(odd).as_py()[:60]] if len(odd) else []
    return frozenset([*(condition.values if met_range.any() else ()), *example])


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
    """Each cell as microseconds since 1970, and whether it is a date. Without a zone it is UTC."""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        moments = values.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    else:
        texts, moments = texts_of(values), np.full(len(values), "NaT", "datetime64[us]")
        dated = np.asarray(pc.match_substring_regex(texts, r"^\d{4}-\d\d($|-\d\d)"))
        zoned = np.asarray(pc.match_substring_regex(texts, r"[T ].*[Z+-]"))
        # Apart, because pandas 2 gives a time without a zone the zone of the one before it.
        for rows in filter(np.any, (dated & zoned, dated & ~zoned)):
            parsed = pd.to_datetime(
                texts.filter(rows).to_pandas(), format="ISO8601", utc=True, errors="coerce"
            )
            moments[rows] = parsed.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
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


def _in_range(condition: Condition, values: pa.Array) -> tuple[Mask, Mask]:
    """Which cells meet an order, and which can be compared at all. A day stands for all of its moments."""
    period, number = as_period(condition.values[0]), as_number(condition.values[0])
    cells, comparable = moments_of(values) if period else numbers_of(values)
    first, last = period or (number, number)
    compare, bound = {
        "<": (np.less, first),
        "<=": (np.less_equal, last),
        ">": (np.greater, last),
        ">=": (np.greater_equal, first),
    }[condition.op]
    return compare(cells, cast(float, bound)) & comparable, comparable


def _equal_any(values: pa.Array, wanted: Sequence[str], as_ids: bool) -> Mask:
    if not pa.types.is_string(values.type):
        encoded = values.dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) < len(values):
            return np.asarray(_equal_any(encoded.dictionary, wanted, as_ids)[np.asarray(encoded.indices)])
    texts, spellings = texts_of(values), pa.array(wanted, pa.string())
    cells, ids = (canonical(each).cast(pa.string()).fill_null("") for each in (texts, spellings))
    met: Mask = np.array(pc.is_in(cells, ids))
    if as_ids:
        return met
    if truths := [text.lower() for text in wanted if text.lower() in ("true", "false")]:
        met |= np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(truths)))
    # A longer number is an id, which rounding would confuse with its neighbours.
    if numbers := [each for each in map(as_number, wanted) if each is not None and abs(each) < _EXACT_FLOATS]:
        as_numbers, valid = numbers_of(values)
        met |= valid & np.isin(as_numbers, numbers)
    if periods := [period for period in map(as_period, wanted) if period]:
        moments, valid = moments_of(values)
        for first, last in periods:
            met |= valid & (moments >= first) & (moments <= last)
    return met
