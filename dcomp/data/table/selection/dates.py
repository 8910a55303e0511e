"""The moments that cells spell, as microseconds since 1970. Without a zone a time is UTC.

A text such as 01/02/2026 has several readings: the month may come first, or the day.
"""

import contextlib
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.selection.conditions import as_period

Moments = NDArray[np.int64]
Mask = NDArray[np.bool_]

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_MOST_READINGS = 3
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_DATE = (
    rf"^\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}($|[ t,]+\d)|^(19|20)\d{{6}}($|[ t]\d)"
    rf"|\b{_MONTH}\.? \d\d?\b.*\d{{4}}|\b\d\d?[-/. ]*{_MONTH}[-/., ]*\d\d"
)
_DAY_AND_TIME = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.*?)"
    r"(?:[ t,]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?[ \x{202f}]?"
    r"(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
# With dots, the day comes before the month everywhere.
_DAYS = (
    *("%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d"),
    *("%d.%m.%Y", "%Y.%m.%d", "%d.%m.%y", "%y.%m.%d"),
    *("%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%Y/%b/%d"),
)


def iso_moments(texts: pa.Array) -> tuple[Moments, Mask]:
    """Each text as a moment, and whether it is one in the form 2026-11-01T09:30."""
    moments = np.full(len(texts), "NaT", "datetime64[us]")
    dated = _matching(texts, r"^\d{4}-\d\d($|-\d\d)")
    zoned = _matching(texts, r"[T ].*[Z+-]")
    # Apart, because pandas 2 gives a time without a zone the zone of the one before it.
    for rows in filter(np.any, (dated & zoned, dated & ~zoned)):
        parsed = pd.to_datetime(texts.filter(rows).to_pandas(), format="ISO8601", utc=True, errors="coerce")
        moments[rows] = parsed.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return moments.view(np.int64), ~np.isnat(moments)


def like_a_date(texts: pa.Array) -> Mask:
    return _matching(pc.utf8_lower(texts), _LIKE_A_DATE)


def readings(texts: pa.Array) -> tuple[Moments, Mask]:
    """A row of moments for each text that is `like_a_date`, and whether it has any. One reading fills its row."""
    parts = pc.extract_regex(pc.utf8_lower(texts), _DAY_AND_TIME)

    def part(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> NDArray[np.float64]:
        return np.asarray(pc.utf8_lpad(part(name), 1, "0").cast(pa.float64()))

    hour, half = number("hour"), part("half")
    hour = np.where(_matching(half, "m"), hour % 12 + 12 * _matching(half, "p"), hour)
    zone = np.where(_matching(part("east"), "-"), -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    times = np.rint((60 * (60 * hour + number("minute") - zone) + number("second")) * _SECOND)
    spellings = part("day").dictionary_encode()
    found = [_days(text) for text in spellings.dictionary.to_pylist()]
    days = np.array([np.resize(each or [0], _MOST_READINGS) for each in found], np.int64)
    rows = np.asarray(spellings.indices)
    moments = days.reshape(-1, _MOST_READINGS)[rows] * _DAY + times.astype(np.int64)[:, None]
    return moments, np.array(list(map(bool, found)), bool)[rows]


def periods(text: str) -> list[tuple[int, int]]:
    """The first and last moment of each period that a condition's value may mean."""
    if period := as_period(text):
        return [period]
    # Neither a number nor a version such as 1.2.10 is meant as a date.
    if text.isdecimal() or not re.search(r"\d{4}", text) or not re.search(_LIKE_A_DATE, text.lower()):
        return []
    (moments,), (valid,) = readings(pa.array([text]))
    length = 1 if ":" in text else _DAY
    return [(first, first + length - 1) for first in sorted(set(moments.tolist())) if valid]


def _days(text: str) -> list[int]:
    """The days since 1970 that a date may mean."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1/\2/\3", text)
    if re.search(_MONTH, text):
        text = "/".join(re.findall(r"\d+|[a-z]+", re.sub(_MONTH, r"\1", text)))
    days = set()
    for form in _DAYS:
        with contextlib.suppress(ValueError):
            day = datetime.strptime(text.replace("-", "/").replace(". ", "."), form).date()
            days.add((day - date(1970, 1, 1)).days)
    return sorted(days)


def _matching(texts: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern))
