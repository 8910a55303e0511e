"""What gets a score: each item, or with `by=` each item in each group that has answers on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table, with_row_count
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import after, map_blocks
from dcomp.data.table.groups import Groups, by_columns, find_groups
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.errors import InputError, name_some

Keys = NDArray[np.int64]


@dataclass(frozen=True)
class Entries:
    """A scale's rows. The groups of `by` are fitted as the parts of one scale, which share the raters' terms.

    Attributes:
        items: the ids. Levels are in their order.
        groups: the values of each group in the columns `by`.
        keys: with groups, each entry's group times the number of items, plus its item.
    """

    items: pd.Index
    by: tuple[str, ...] = ()
    groups: Sequence[tuple[Any, ...]] = ()
    keys: Keys | None = None

    @classmethod
    def of(cls, table: Table, items: pd.Index, by: tuple[str, ...]) -> "Entries":
        if not by:
            return cls(items)
        groups, codes = compute(find_groups(table, by), "Listing groups"), codes_of(items, table.items)
        shared = Shared((groups, codes, len(items)), "groups").node()
        listed = map_blocks(table, "list-entries", _keys_in, shared, carried=by)
        keys = compute(tree_reduce("list-entries", _union, listed), "Listing each group's items")
        return cls(items, by, _values(groups), keys)

    def __len__(self) -> int:
        return len(self.items if self.keys is None else self.keys)

    @property
    def group_codes(self) -> Keys:
        return np.zeros(len(self), np.int64) if self.keys is None else self.keys // len(self.items)

    @cached_property
    def index(self) -> pd.Index:
        if self.keys is None:
            return self.items.rename("item")
        values = pd.DataFrame(list(self.groups), columns=list(self.by)).iloc[self.group_codes]
        arrays = [*(values[name] for name in self.by), self.items[self.keys % len(self.items)]]
        return pd.MultiIndex.from_arrays(arrays, names=[*self.by, "item"])

    def coded(self, table: AnyTable) -> AnyTable:
        """The table with entries in place of items, and -1 for those that there is none for."""
        codes = codes_of(self.items, table.items) if not self.items.equals(table.items) else None
        if self.keys is None and codes is None:
            return table
        codes = np.arange(len(self.items), dtype=np.int32) if codes is None else codes
        if self.keys is None:
            result = after(table, Block.recoded, inputs=[Shared(codes, "codes")])
        else:
            shared = Shared((self, *self.groups_of(table), codes), "groups")
            result = after(table, _as_entries, by_columns(table, self.by), [shared])
        return result if table.known_rows is None else with_row_count(result, table.known_rows)

    def groups_of(self, table: Table) -> tuple[Groups, Keys]:
        """A table's groups, and the number that each has here, or -1."""
        groups = compute(find_groups(table, by_columns(table, self.by)), "Listing groups")
        known = {_as_text(values): number for number, values in enumerate(self.groups)}
        return groups, np.array([known.get(_as_text(values), -1) for values in _values(groups)], np.int64)

    def of_items(self, groups: Keys, codes: Codes) -> Codes:
        """The entries of items in groups, or -1."""
        assert self.keys is not None
        wanted = groups * len(self.items) + codes
        places = self.keys[:-1].searchsorted(wanted)
        return np.where((self.keys[places] == wanted) & (codes >= 0), places, -1).astype(np.int32)

    def positions(self, labels: Sequence[Any]) -> Codes:
        """Those of ids, or with groups of tuples as in `index`."""
        if self.keys is None:
            found = codes_of(self.items, labels)
        else:
            known = {_as_text(label): position for position, label in enumerate(self.index)}
            found = np.array(
                [known.get(_as_text(each), -1) if isinstance(each, tuple) else -1 for each in labels]
            )
        if (found < 0).any():
            form = f" Name each as ({', '.join(self.index.names)})." * bool(self.by)
            unknown = [each for each, at in zip(labels, found, strict=True) if at < 0]
            raise InputError(f"The scale has no score for {name_some(unknown)}.{form}")
        return found.astype(np.int32)


def in_order(items: pd.Index, order: Any) -> pd.Index:
    """The levels from the lowest to the highest."""
    if order is None:
        numbers = pd.to_numeric(pd.Series(items), errors="coerce").astype(float)
        if numbers.isna().any() or numbers.duplicated().any():
            raise InputError(
                f"A difference scale needs the order of the levels, and these ids are no distinct numbers: "
                f"{name_some(items[numbers.isna() | numbers.duplicated(keep=False)])}. List the levels from the "
                "lowest to the highest with `order=`. For items that have no order, fit a space."
            )
        return items[np.argsort(numbers.to_numpy())]
    if isinstance(order, str | pd.DataFrame | set | dict) or not hasattr(order, "__len__"):
        raise InputError(f"`order=` takes a list of the levels, lowest first, not {type(order).__name__}.")
    if len(sorted_index(list(order))) < len(order):
        raise InputError(
            f"`order=` must name each level once, and no blank, not: {name_some(list(order), 20)}."
        )
    codes = codes_of(items, list(order))
    if len(lacking := items.delete(codes[codes >= 0])):
        raise InputError(f"`order=` lacks levels that the answers have: {name_some(lacking)}.")
    return items[codes[codes >= 0]]


def _values(groups: Groups) -> list[tuple[Any, ...]]:
    return list(zip(*(each.tolist() for each in groups.named(np.arange(len(groups)))), strict=True))


def _as_text(values: tuple[Any, ...]) -> tuple[str | None, ...]:
    return tuple(None if pd.isna(each) else str(each) for each in values)


def _keys_in(block: Block, shared: tuple[Groups, Codes, int]) -> Keys:
    groups, codes, n_items = shared
    first = groups.codes(block) * np.int64(n_items)
    return _union([pd.unique(first + codes[column]) for column in block.codes])


def _union(parts: list[Keys]) -> Keys:
    return np.unique(np.concatenate(parts))


def _as_entries(block: Block, shared: tuple[Entries, Groups, Keys, Codes]) -> Block:
    entries, groups, numbers, codes = shared
    own = numbers[groups.codes(block)]
    return block.with_codes(*(entries.of_items(own, codes[each]) for each in block.codes))
