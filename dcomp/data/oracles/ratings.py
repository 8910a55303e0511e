"""Answers from users' ratings of items."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.oracles.base import CodeArray, Oracle
from dcomp.data.oracles.ratings_kernels import compare_pairs, split_anchors
from dcomp.data.table.ids import canonical, codes_of, sorted_index
from dcomp.errors import InputError, check_count, name_some
from dcomp.migrations import Pickled

_Sparse = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]

_DIGITS = 12
_ROLES = [
    re.compile(r"(user|rater|customer|reviewer|person|participant|u)(id)?"),
    re.compile(r"(item|movie|film|product|book|song|i)(id)?"),
    re.compile(r"rating|score|stars"),
]


@plain_numbers
class Ratings(Pickled, Oracle):
    """Answers by a majority of the users who rated all the items in question (Perrot and von Luxburg, 2019).

    Item i is nearer to j than to k if more of them have `|r_i - r_j| < |r_i - r_k|` than the reverse.
    A draw is no answer. Answers are worked out when asked for, and none is stored.

    Args:
        frame: one row for each rating.
        columns: the user, item and rating columns. By default they go by their names, or their order.
        min_ratings: leave out the items with fewer ratings.
    """

    _public_name = "dcomp.oracles:Ratings"

    def __init__(
        self, frame: pd.DataFrame, *, columns: Sequence[Any] | None = None, min_ratings: int = 1
    ) -> None:
        check_count("The minimum number of ratings", min_ratings, least=0)
        user_ids, item_ids, values = _three_columns(frame, columns)
        users, items = _encoded(user_ids, "user"), _encoded(item_ids, "item")
        ratings = _whole(values)
        distinct = sorted_index(items.dictionary)
        item = codes_of(distinct, items.dictionary)[items.indices.to_numpy()].astype(np.int64)
        user = users.indices.to_numpy().astype(np.int64)

        cells = item * len(users.dictionary) + user
        order = np.argsort(cells, kind="stable")
        if len(repeats := np.flatnonzero(np.diff(cells[order]) == 0)):
            first, again = (int(row) for row in order[repeats[0] : repeats[0] + 2])
            raise InputError(
                f"User {users[first].as_py()} rated item {items[first].as_py()} more than once, in data rows "
                f"{first + 1:,} and {again + 1:,} ({len(repeats):,} repeated ratings in all). Keep one "
                "rating for each user and item, such as the latest."
            )

        sizes = np.bincount(item)
        kept = sizes >= min_ratings
        if kept.sum() < 3:
            raise InputError(
                f"A comparison needs 3 items, but {kept.sum()} of the {len(sizes):,} rated items have at least "
                f"{min_ratings:,} ratings. The most rated has {sizes.max():,}."
            )
        order = order[kept[item[order]]]
        self.items = distinct[kept]
        self._n_users: int = len(users.dictionary)
        self._by_item: _Sparse = (_starts(sizes[kept]), user[order], ratings[order])

    def compare(
        self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray
    ) -> NDArray[np.int8]:
        questions = np.stack(np.broadcast_arrays(near1, near2, far1, far2), axis=-1, dtype=np.int64)
        if questions.size and not (questions.min() >= 0 and questions.max() < len(self.items)):
            raise IndexError(f"Codes are positions in `items`, from 0 to {len(self.items) - 1}.")
        return compare_pairs(*self._by_item, questions.reshape(-1, 4)).reshape(questions.shape[:-1])

    def _splitter(self, anchors: CodeArray) -> Callable[[NDArray[np.int32]], Any]:
        """A function from pairs of codes to the anchors on each side, far faster than asking one by one."""
        starts, users, ratings = self._by_item
        places = np.full(len(self.items), -1, np.int32)
        places[anchors] = np.arange(len(anchors))
        place = np.repeat(places, np.diff(starts))
        rows = np.flatnonzero(place >= 0)
        rows = rows[np.lexsort((ratings[rows], users[rows]))]
        user_starts = _starts(np.bincount(users[rows], minlength=self._n_users))
        by_user = (user_starts, place[rows].astype(np.uint32), ratings[rows])
        return partial(split_anchors, *self._by_item, *by_user, places, len(anchors))

    def __repr__(self) -> str:
        return f"<Ratings oracle: {len(self._by_item[1]):,} ratings of {len(self.items):,} items>"


def rating_columns(names: Sequence[Any]) -> list[int]:
    """Find the user, item and rating columns: by name where that tells, and the others by their order."""
    plain = [re.sub(r"[\W_]", "", str(name).casefold()) for name in names]
    found = [next((at for at, name in enumerate(plain) if role.fullmatch(name)), None) for role in _ROLES]
    spare = [at for at in range(len(names)) if at not in found]
    unnamed = all(name.isdecimal() for name in plain)
    if len(names) < 3 or (None in found and len(names) > 3 and not unnamed):
        raise InputError(
            f"Ratings need a user, an item and a rating column, but the columns are {name_some(names, 20)}. "
            "Name the three, in that order, with `columns=`."
        )
    return [spare.pop(0) if at is None else at for at in found]


def _three_columns(frame: pd.DataFrame, columns: Sequence[Any] | None) -> list[pd.Series]:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Give the ratings as a pandas dataframe, not {type(frame).__name__}.")
    if frame.empty:
        raise InputError("There are no ratings: the table is empty.")
    names = list(frame.columns)
    if columns is not None and (len(columns) != 3 or len(set(columns) & set(names)) != 3):
        raise InputError(
            f"Name three columns, for user, item and rating, from {name_some(names, 20)}; not {name_some(columns)}."
        )
    positions = rating_columns(names) if columns is None else [names.index(name) for name in columns]
    return [frame.iloc[:, at] for at in positions]


def _encoded(column: pd.Series, role: str) -> pa.DictionaryArray:
    ids = canonical(column)
    if ids.null_count:
        row = pc.index(ids.is_null(), True).as_py()
        raise InputError(f"The rating in data row {row + 1:,} has no {role}. Fill it in, or remove the row.")
    return ids.dictionary_encode()


def _whole(column: pd.Series) -> NDArray[np.int64]:
    """Scale ratings to whole numbers, so that 0.2 lies exactly halfway between 0.1 and 0.3."""
    if column.dtype == np.float32:
        column = column.astype(str)  # their shortest decimals are what was meant
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f'The rating in data row {bad[0] + 1:,} is "{column.iloc[bad[0]]}", which is not a finite number '
            f"({len(bad):,} such rows in all). Fix those rows, or remove them."
        )
    largest = max(float(np.abs(values).max()), 1e-200)
    whole: NDArray[np.int64] = np.rint(values * 10.0 ** (_DIGITS - math.ceil(math.log10(largest)))).astype(
        np.int64
    )
    return whole


def _starts(sizes: NDArray[np.intp]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes)])
