"""Conditions on a table's columns, as users write them. A condition is data, and is never run as code.

This module is light enough for the command line to load at start-up. `filtering` applies conditions.
"""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from dcomp.errors import InputError

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,4})?"
ORDERS = ("<", "<=", ">", ">=")
LONGEST_TEXT = 100_000
_OPERATORS = {"=": "in", "==": "in", "in": "in", "!=": "not in", "not in": "not in"} | {
    each: each for each in ORDERS
}
_WRITTEN = re.compile(r"([^=!<>]*)([=!<>]+)(.*)", re.DOTALL)
_EXAMPLES = "Write it like phase=main, country=de,fr, status!=Rejected or date>=2026-11-01"


class Condition(NamedTuple):
    """`op` is "in" or "not in", with any number of values, or one of `ORDERS`, with one.

    Values are held as text, so that a condition means the same however it was given. "" is a blank cell.
    """

    column: str
    op: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        sign = {"in": "=", "not in": "!="}.get(self.op, self.op)
        return f"{self.column}{sign}{','.join(map(_quoted, self.values))}"


Where = str | tuple[str, str, Any] | Iterable[str | tuple[str, str, Any]] | None


def parse_conditions(where: Where) -> tuple[Condition, ...]:
    """Conditions from texts such as "rt>300", or from triples such as ("rt", ">", 300)."""
    if where is None:
        return ()
    if isinstance(where, str) or _is_triple(where):
        return (_condition(where),)
    if not isinstance(where, list | tuple):
        raise InputError(
            f'`where=` takes a list of conditions such as ("rt", ">", 300), not {type(where).__name__}. '
            "To pick rows by a function, use map_partitions."
        )
    return tuple(_condition(each) for each in where)


def as_number(text: str) -> int | float | None:
    """The number that a text spells, if any. Whole numbers stay exact."""
    if len(text) > 400 or not re.fullmatch(NUMBER, text) or not math.isfinite(float(text)):
        return None
    exact = Decimal(text)
    return int(exact) if exact == int(exact) and abs(exact) < 2**63 else float(text)


def as_period(text: str) -> tuple[int, int] | None:
    """The first and last microsecond since 1970 of an ISO month, day or moment. Without a zone it is UTC."""
    if not re.match(r"[0-9]{4}-[0-9]{2}($|-[0-9]{2})", text):
        return None
    try:
        first = datetime.fromisoformat(f"{text}-01" if len(text) == 7 else text)
        first = first.replace(tzinfo=first.tzinfo or UTC)
        length = timedelta(days=1) if len(text) == 10 else timedelta(microseconds=1)
        if len(text) == 7:
            length = (first + timedelta(days=31)).replace(day=1) - first
    except (ValueError, OverflowError):
        return None
    start = (first - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    return start, start + length // timedelta(microseconds=1) - 1


def check_plain(value: object, column: str) -> None:
    """Refuse what no cell can equal, and so would silently match no row."""
    if callable(value) or (isinstance(value, Iterable) and not isinstance(value, str | bytes)):
        advice = " To pick rows by a function, use map_partitions." if callable(value) else ""
        raise InputError(
            f'The column "{column}" can be compared with text, numbers and dates, '
            f"not with {type(value).__name__}.{advice}"
        )


def _is_triple(given: object) -> bool:
    return (
        isinstance(given, list | tuple)
        and len(given) == 3
        and isinstance(given[0], str)
        and isinstance(given[1], str)
        and not re.search(r"\w.*[=<>]", given[1])  # Else it is three conditions as text.
    )


def _condition(given: Any) -> Condition:
    if isinstance(given, Condition):
        return given
    if isinstance(given, str):
        column, sign, values = _split(given)
    elif _is_triple(given):
        column, sign, value = given
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        values = [_as_text(each, column) for each in (value if several else [value])]
    else:
        raise InputError(
            f'A condition is text such as "rt>300", or a triple such as ("rt", ">", 300), not {given!r}.'
        )
    if sign not in _OPERATORS:
        raise InputError(f'A condition on "{column}" has "{sign}". It takes one of {", ".join(_OPERATORS)}.')
    condition = Condition(column.strip(), _OPERATORS[sign], tuple(dict.fromkeys(map(str.strip, values))))
    if re.search("[\ud800-\udfff]", str(condition)):
        raise InputError(
            f"The condition {str(condition)!a} is not valid text. Check the terminal's encoding."
        )
    if condition.op in ORDERS:
        bound = condition.values[0] if len(values) == 1 else ""
        if as_number(bound) is None and as_period(bound) is None:
            raise InputError(
                f'The condition "{condition}" needs one number, or one date written as 2026-11-01, after {sign}.'
            )
    return condition


def _split(text: str) -> tuple[str, str, list[str]]:
    if len(text) > LONGEST_TEXT:
        raise InputError(f"A condition has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}.")
    written = _WRITTEN.fullmatch(text)
    if not written or not written[1].strip():
        raise InputError(f'"{text}" is not a condition. {_EXAMPLES}.')
    try:
        (values,) = csv.reader([written[3].strip()], skipinitialspace=True, strict=True)
    except csv.Error:
        raise InputError(
            f'The condition {text!r} has a stray quote or line break. Put a value with a comma in "quotes".'
        ) from None
    return written[1], written[2], values or [""]


def _as_text(value: Any, column: str) -> str:
    check_plain(value, column)
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return value if isinstance(value, str) else ""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str | Real | Decimal) or hasattr(value, "dtype"):
        return str(value)
    raise InputError(
        f'The column "{column}" can be compared with text, numbers and dates, not with {type(value).__name__}.'
    )


def _quoted(value: str) -> str:
    return '"' + value.replace('"', '""') + '"' if re.search(r'[,"\r\n]|^[=!<>]', value) else value
