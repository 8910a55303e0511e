"""The user's sets of features, checked and matched to items."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.table.alignment import check_alignment
from dcomp.data.table.feature_parts import FeatureParts, Matrix, in_parts
from dcomp.data.table.ids import canonical, distinct, index_for, sorted_index

_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**24, 1024, 2**15
_HASHED_CELLS = 2**26


@dataclass(frozen=True)
class FeatureTable:
    """One set. `items` are its sorted ids, and `rows` says where each of them is in `parts`."""

    items: pd.Index
    rows: NDArray[np.intp]
    parts: FeatureParts
    name: str

    @property
    def columns(self) -> list[str]:
        return self.parts.columns

    @cached_property
    def sample(self) -> Matrix:
        """The features of a bounded number of items. Drawing them checks every row."""
        size = int(np.clip(_SAMPLE_CELLS // len(self.columns), _FEWEST_SAMPLED, _MOST_SAMPLED))
        codes = sampled(len(self.items), size)
        values = np.empty((len(codes), len(self.columns)))
        for places, found in self.parts.gather(self.rows[codes], np.asarray, self.name, check_all=True):
            values[places] = found
        return values

    def fill(self, out: Matrix, codes: NDArray[Any], convert: Callable[[Matrix], Matrix]) -> None:
        """Put the converted features of each code into its row of `out`. The code -1 leaves its row as it is."""
        wanted = np.flatnonzero(codes >= 0)
        for places, found in self.parts.gather(self.rows[codes[wanted]], convert, self.name):
            out[wanted[places]] = found

    def feed(self, update: Callable[[bytes], None]) -> None:
        """Give a hash the ids and the values, in the order of the ids. Stored checkpoints depend on these bytes."""
        update(repr(self.items.tolist()).encode())
        step = max(_HASHED_CELLS // len(self.columns), 1)
        for codes in np.split(np.arange(len(self.items)), range(step, len(self.items), step)):
            values = np.empty((len(codes), len(self.columns)), np.float32)
            self.fill(values, codes, np.asarray)
            update(values.tobytes())


def sampled(count: int, most: int) -> NDArray[np.intp]:
    """At most so many of the first whole numbers, in order. No seed enters, so that features alone give one space."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).permutation(count)[:most])


def feature_tables(features: Any, known: pd.Index | None = None) -> list[FeatureTable]:
    """Of one set, or of a list or dict of them. `known` items help to find the column of ids in a file."""
    if features is None:
        return []
    if isinstance(features, Mapping):
        return [_table(each, f'features "{name}"', known) for name, each in features.items()]
    if isinstance(features, list | tuple) and all(_is_a_set(each) for each in features):
        numbers = [f" no. {at + 1}" * (len(features) > 1) for at in range(len(features))]
        return [_table(each, f"features{at}", known) for each, at in zip(features, numbers, strict=True)]
    return [_table(features, "features", known)]


def _is_a_set(features: Any) -> bool:
    return getattr(features, "ndim", 0) == 2 or isinstance(
        features, FeatureTable | FeatureParts | str | os.PathLike
    )


def _table(features: Any, name: str, known: pd.Index | None) -> FeatureTable:
    if isinstance(features, FeatureTable):
        return features
    if isinstance(features, str | os.PathLike):
        from dcomp.data.io.options import ReadOptions
        from dcomp.data.io.readers.features import open_features

        features = open_features(os.fspath(features), known, ReadOptions(), checked=False)
    parts = in_parts(features, name)
    items, codes = index_for(parts.ids, len(parts))
    return FeatureTable(items, np.argsort(codes), parts, name)


def check_match(tables: Sequence[FeatureTable], items: pd.Index, *, adding: bool = False) -> None:
    for table in tables:
        check_alignment(table.items, table.parts.numbering, items, f"The {table.name}", adding=adding)
    if not adding:
        for table in tables:
            table.sample  # noqa: B018  # A bad cell is refused before any work on the answers.


def all_items(indexes: Sequence[pd.Index]) -> pd.Index:
    return indexes[0] if len(indexes) == 1 else sorted_index(distinct(canonical(each) for each in indexes))
