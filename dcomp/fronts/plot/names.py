"""Ids or names as labels: on one line, short, and different from each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dcomp.data.table.alignment import check_alignment, numbering_of
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, check_type, name_some

Names: TypeAlias = Mapping[Any, Any] | pd.Series | Sequence[Any]

_LONGEST_NAME = 40
# A cut falls between words and numbers, and never inside one.
_LAST_WORD, _FIRST_WORD = re.compile(r"[^\W_]{0,12}\Z"), re.compile(r"[^\W_]{0,12}")
_SHORTEST_CUT = 4


def names_of(items: pd.Index, names: Names | None) -> pd.Index:
    """The text to show for each item: its name, or else its id. In a list, name i is that of item i."""
    if names is None:
        return items
    kinds = (Mapping, pd.Series, list, tuple, np.ndarray, pd.Index)
    check_type(names, kinds, "a dict, a Series or a list for `names=`")
    given = names if isinstance(names, pd.Series) else pd.Series(names, dtype=object)
    check_alignment(given.index, numbering_of(names), items, "The names")
    texts = pd.DataFrame({"code": codes_of(items, given.index), "name": given.to_numpy()}).dropna()
    texts = texts.astype({"name": str}).drop_duplicates()
    texts = texts[(texts["code"] >= 0) & (texts["name"].str.strip() != "")]
    if len(twice := texts["code"][texts["code"].duplicated()].unique()):
        raise InputError(f"These items have several names: {name_some(items[twice])}. Give each one name.")
    shown = np.array(items.astype(str), object)
    shown[texts["code"]] = texts["name"]
    return pd.Index(shown, dtype=object)


def short_name(item: Any, longest: int = _LONGEST_NAME) -> str:
    """An id on one line. A long one keeps both ends, since paths differ at the end."""
    name = str(item)
    if len(name) > longest:
        name = f"{name[: longest // 2 - 1]}…{name[-(longest // 2) :]}"
    return name if name.isprintable() else "".join(letter if letter.isprintable() else " " for letter in name)


def short_names(items: Iterable[Any], longest: int = _LONGEST_NAME) -> list[str]:
    """A different label for each id. Long ids lose what they have in common, so that what differs stays."""
    given = [str(item) for item in items]
    names = list(dict.fromkeys(given))
    labels = [short_name(name, longest) for name in names]
    long = [row for row, name in enumerate(names) if len(name) > longest]
    waiting = [long] if len(long) > 1 else []
    while waiting:
        rows = waiting.pop()
        for row, core in zip(rows, _cores([names[row] for row in rows]), strict=True):
            labels[row] = short_name(core, longest)
        waiting += [alike for alike in _clashes(labels, rows) if len(alike) < len(rows)]
    for rows in _clashes(labels, range(len(labels))):
        for number, row in enumerate(rows, 1):
            labels[row] = f"{short_name(labels[row], longest - len(str(number)) - 2)} #{number}"
    label_of = dict(zip(names, labels, strict=True))
    return [label_of[name] for name in given]


def _cores(names: list[str]) -> list[str]:
    """The names without the start and the end that all of them share."""
    start = len(_LAST_WORD.sub("", _shared_start(names), count=1))
    shared_end = _shared_start([name[start:][::-1] for name in names])[::-1]
    end = len(_FIRST_WORD.sub("", shared_end, count=1))
    start, end = (cut if cut >= _SHORTEST_CUT else 0 for cut in (start, end))
    return ["…" * bool(start) + name[start : len(name) - end] + "…" * bool(end) for name in names]


def _shared_start(names: list[str]) -> str:
    first, last = min(names), max(names)
    return next((first[:at] for at, letter in enumerate(first) if letter != last[at]), first)


def _clashes(labels: list[str], rows: Iterable[int]) -> list[list[int]]:
    by_label = defaultdict(list)
    for row in rows:
        by_label[labels[row]].append(row)
    return [alike for alike in by_label.values() if len(alike) > 1]
