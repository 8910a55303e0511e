"""The one check that features and labels meet the right items, and features the right columns.

It looks at ids and names alone, so the values need not be in memory.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.table.ids import canonical, codes_of
from dcomp.data.table.kinds import fold
from dcomp.errors import InputError, counted, name_some

Numbering = Literal["position", "counter", "id", "confirmed"]
"""Where the ids of rows come from. A bare matrix has only positions. A counter is pandas' own index 0, 1, 2, ...,
which may or may not be meant as ids. Confirmed ids are not checked again."""

Indexed = TypeVar("Indexed", pd.DataFrame, pd.Series)

IN_PYTHON = "wrap them in dcomp.aligned(...)"
IN_FILES = "pass `aligned=True`"

_MARK = "dcomp.aligned"
_NEARLY_ALL = 0.95
_MOST_SLIP = 2
_AUTOMATIC_NAME = re.compile(r"x?\d+")


def aligned(values: Any) -> Any:
    """State that features or labels are of the items that their index or their positions say.

    dcomp refuses them where their numbers look shifted against the ids in the answers, as with 13 rows for the
    items 0 to 11. This ends that check.

    Args:
        values: a frame, a Series, a dict of labels, or an array whose row i is item i.

    Returns:
        The same values as a frame or a Series, which is marked in its `attrs`.
    """
    if isinstance(values, pd.DataFrame | pd.Series):
        return _marked(values.copy(deep=False))
    if getattr(values, "ndim", 1) == 2:
        return _marked(pd.DataFrame(values, copy=False))
    return _marked(pd.Series(values if isinstance(values, Mapping) else list(values), dtype=object))


def _marked(values: Indexed) -> Indexed:
    values.attrs[_MARK] = True
    return values


def indexed_by_item(frame: pd.DataFrame) -> pd.DataFrame:
    """A column of ids is no feature. "Unnamed: 0" is what pandas calls an index that it reads back."""
    names = ("item", "id", "unnamed: 0") if _is_counter(frame.index) else ("item",)
    found = [column for name in names for column in frame.columns if fold(str(column)) == name]
    if not found:
        return frame
    return frame.set_index(found[0]).drop(columns=[name for name in found[1:] if name == "Unnamed: 0"])


def numbering_of(values: Any) -> Numbering:
    if isinstance(values, pd.DataFrame | pd.Series):
        return "confirmed" if values.attrs.get(_MARK) else "counter" if _is_counter(values.index) else "id"
    return "id" if isinstance(values, Mapping) else "position"


def _is_counter(index: pd.Index) -> bool:
    return index.name is None and index.dtype.kind in "iu" and index.equals(pd.RangeIndex(len(index)))


def check_alignment(
    ids: pd.Index,
    numbering: Numbering,
    items: pd.Index,
    what: str,
    *,
    adding: bool = False,
    confirm: str = IN_PYTHON,
) -> None:
    """Refuse rows that would go to the wrong items, or to none.

    Args:
        ids: those of the rows. For a bare matrix, 0 to n - 1.
        items: those that the answers are about. There may be none yet.
        what: starts the message, as "The features" does.
        adding: whether rows for other items are the point, as in placing new ones.
        confirm: how the user states that the rows are right.
    """
    if not len(items) or not len(ids):
        return
    lacking = items[codes_of(ids, items) < 0]
    if len(lacking) == len(items) and not (adding and numbering != "position"):
        own = "have no ids, so row i is item i" if numbering == "position" else f"are of {name_some(ids, 3)}"
        raise InputError(
            f"{what} match no item: they {own}, but the items are {name_some(items)}. Give them the same ids as "
            'the answers, in an index or in a column "item".'
        )
    if numbering == "confirmed":
        return
    rows, named = _numbers(ids), _numbers(items)
    cause = None
    if len(rows) and len(named):
        cause = _shift(rows, named, adding)
        if numbering != "id":
            cause = cause or _slip(len(ids), named, adding)
    if numbering == "position" and len(lacking):
        cause = cause or f"there is no row for {name_some(lacking)}"
    if cause:
        own = (
            "are of"
            if numbering == "id"
            else f"have {counted(len(ids), 'row')} without ids, which makes them"
        )
        raise InputError(
            f"{what} {own} the items {rows[0]} to {rows[-1]}, but {cause}. They might go to the wrong items. "
            f'Give them the same ids as the answers, in an index or in a column "item". If they are right as they '
            f"are, {confirm}."
        )


def _numbers(ids: pd.Index) -> NDArray[np.int64]:
    """The distinct ids in order, if all are whole numbers."""
    numbers = canonical(ids)
    return np.unique(numbers.drop_null()) if numbers.type == pa.int64() else np.zeros(0, np.int64)


def _is_run(numbers: NDArray[np.int64]) -> bool:
    """Whether nearly every number between the first and the last occurs."""
    span = int(numbers[-1]) - int(numbers[0]) + 1
    return len(numbers) > 1 and len(numbers) >= min(_NEARLY_ALL * span, max(span - 1, 0.8 * span))


def _shift(rows: NDArray[np.int64], named: NDArray[np.int64], adding: bool) -> str | None:
    """One side counts from 0 and the other from 1: one is a whole run, and the other fits it only when moved."""
    for low, high in ((rows, named), (named, rows)):
        is_from_0 = low[0] == 0 < high[0] and _is_run(low) and high[-1] == low[-1] + 1
        is_from_1 = low[0] == 0 and high[0] == 1 and _is_run(high) and low[-1] < high[-1]
        if (is_from_0 and is_from_1) if adding else (is_from_0 or is_from_1):
            return f"the answers seem to be numbered from {int(low is rows)} to {named[-1]}: a shift by one"
    return None


def _slip(n_rows: int, named: NDArray[np.int64], adding: bool) -> str | None:
    """The answers name nearly all rows, and miss an end by a row or two, as after one was added or lost."""
    before, after = int(named[0]), n_rows - 1 - int(named[-1])
    if not _is_run(named) or max(abs(before), abs(after)) > _MOST_SLIP or (adding and after > 0):
        return None
    if before or after:
        return f"the answers are about {counted(len(named), 'item')}, from {named[0]} to {named[-1]}"
    return None


def check_order(names: Sequence[str | None], what: str, column: str) -> None:
    """Refuse numbered names, such as 0.jpg, 1.jpg, 10.jpg, beside rows that would be taken by position."""
    found = [re.findall(r"\d{1,18}", re.sub(r"\.[A-Za-z]\w{1,3}$", "", name or "")) for name in names]
    if not all(found):
        return
    numbers = np.array([int(each[-1]) for each in found])
    if len(np.unique(numbers)) == len(numbers) and numbers.min() <= 1 and _is_run(np.sort(numbers)):
        for row in np.flatnonzero(np.diff(numbers) < 0)[:1]:
            raise InputError(
                f'{what} would go to the items by row number, but the column "{column}" numbers them in another '
                f'order: "{names[row]}" comes before "{names[row + 1]}". Put the answers\' ids in a column "item". '
                f"If row i is item i, {IN_FILES}."
            )


def column_order(given: Sequence[str], fitted: Sequence[str]) -> list[int]:
    """Where each column of a fit is among the given ones: by name, unless either side's names are mere numbers."""
    for spelled in (str, fold):
        own, wanted = [spelled(name) for name in given], [spelled(name) for name in fitted]
        if own == wanted:
            return list(range(len(own)))
        places = {name: at for at, name in enumerate(own)}
        is_enough = len(own) == len(wanted) or not _are_automatic(wanted)
        if is_enough and len(places) == len(own) and len(set(wanted) & places.keys()) == len(wanted):
            return [places[name] for name in wanted]
    if not (_are_automatic(own) or _are_automatic(wanted)):
        missing = [name for name in fitted if own.count(fold(name)) != 1]
        raise InputError(
            f"The space was fitted with the features {name_some(missing or fitted)}, but these columns are "
            f"{name_some(given)}. Give the same features, each once and under the same name."
        )
    if len(given) != len(fitted):
        raise InputError(
            f"The space was fitted with features of {len(fitted)} columns, but these have {len(given)}. Give the "
            "same kinds of features, in the same order."
        )
    return list(range(len(given)))


def _are_automatic(names: Sequence[str]) -> bool:
    return all(_AUTOMATIC_NAME.fullmatch(name) for name in names)
