"""A table's answers by unit: one rater under one value of a column.

Rows come sorted by unit and question, so nothing that is computed from them depends on the table's order.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels, find_labels
from dcomp.data.table.kinds import COLUMNS, RATER, TRIAL
from dcomp.data.table.questions import trial_keys
from dcomp.data.table.resampling import Stream, as_numbers
from dcomp.data.table.shuffle import regroup
from dcomp.models.space.fitting.rows import Columns, arranged
from dcomp.models.space.likelihood import Choices, choices_of

Integers = NDArray[np.int64]

_SHARD_ROWS = 2**20
# A sample thins its raters' questions rather than hold fewer raters than this.
_FEWEST_OWNERS = 200
_UNIT, _QUESTION = "unit", "question"


class Rows(NamedTuple):
    """Answers, with the unit of each and 32 bits of its question's hash."""

    choices: Choices
    units: Codes
    questions: Codes

    def take(self, which: Any) -> "Rows":
        choices = self.choices
        codes, weights = choices.codes[which], choices.weights[which]
        codes.flags.writeable = weights.flags.writeable = False
        return Rows(choices._replace(codes=codes, weights=weights), self.units[which], self.questions[which])

    def __sizeof__(self) -> int:
        return self.choices.codes.nbytes + 3 * self.units.nbytes


class _Naming(NamedTuple):
    values: Labels
    raters: Labels | None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(labels.column for labels in self if labels is not None))

    @property
    def n_raters(self) -> int:
        return 1 if self.raters is None else len(self.raters)

    def keys(self, block: Block) -> Integers:
        """By row, its unit's value and rater as one number, or -1 if the value is blank."""
        values = self.values.codes(block).astype(np.int64)
        raters: Any = 0
        if self.raters is not None:
            raters = values if self.raters.column == self.values.column else self.raters.codes(block)
        return np.where(values < len(self.values.index), values * self.n_raters + raters, -1)


@dataclass(frozen=True)
class Units:
    """The units that have answers, in order of value and rater.

    Attributes:
        values, raters: each unit's codes. The last rater stands for blanks, or for all if the table names none.
        rows, answers: how many each unit has.
        blank_answers: those with no value.
    """

    naming: _Naming
    values: Codes
    raters: Codes
    rows: Doubles
    answers: Doubles
    blank_answers: float

    @classmethod
    def of(cls, table: Comparisons, column: str) -> Self:
        names = dict.fromkeys([column, *([RATER] if RATER in table.carried else [])])
        found = compute({name: find_labels(table, name) for name in names}, "Listing values")
        raters = found.get(RATER)
        naming = _Naming(found[column], raters if raters is not None and len(raters.index) else None)
        parts = map_blocks(
            table, "count-units", _count, Shared(naming, "naming").node(), carried=naming.columns
        )
        keys, rows, answers = compute(tree_reduce("count-units", _merged, parts), "Counting answers")
        kept = (keys >= 0) & (answers > 0)
        values, raters = (each.astype(np.int32) for each in np.divmod(keys[kept], naming.n_raters))
        return cls(naming, values, raters, rows[kept], answers[kept], float(answers[keys < 0].sum()))

    @property
    def n_values(self) -> int:
        return len(self.naming.values.index)

    def by_value(self, amounts: NDArray[Any]) -> Doubles:
        return np.asarray(np.bincount(self.values, amounts, self.n_values), float)

    def sample(self, owners: Codes, most_rows: float, seed: int, most_owners: float = math.inf) -> Doubles:
        """The share of each unit's questions that leaves about so many rows. Units with the owner -1 get none.

        Owners are drawn whole, from each value in turn. If they are few and large, the largest are thinned.
        """
        codes, firsts, owner = np.unique(owners, return_index=True, return_inverse=True)
        sizes = np.bincount(owner, self.rows) * (codes >= 0)
        order = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))
        order = order[np.argsort(self.values[firsts[order]], kind="stable")]
        values = self.values[firsts[order]]
        turns = np.arange(len(order)) - values.searchsorted(values)
        order = order[np.lexsort([np.random.default_rng([seed, 1]).random(len(order)), turns])]
        n_kept = max(int(np.cumsum(sizes[order]).searchsorted(most_rows, "right")), _FEWEST_OWNERS)
        kept = order[: int(min(n_kept, most_owners))]
        shares = np.zeros(len(codes))
        shares[kept] = np.minimum(1, _level(sizes[kept], most_rows) / sizes[kept])
        return np.asarray(shares[owner])

    def gather(self, table: Comparisons, shares: Doubles, lookup: Codes, seed: int) -> Delayed:
        """As one `Rows`, these shares of the units' questions. `lookup` has each item's new code."""
        return self._shards(table, shares, lookup, seed, 1)[0]

    def shards(self, table: Comparisons, shares: Doubles, lookup: Codes, seed: int) -> list[Delayed]:
        """Like `gather`, in parts that hold whole values."""
        return self._shards(table, shares, lookup, seed, math.ceil(shares @ self.rows / _SHARD_ROWS))

    def _shards(
        self, table: Comparisons, shares: Doubles, lookup: Codes, seed: int, n_shards: int
    ) -> list[Delayed]:
        keys = self.values.astype(np.int64) * self.naming.n_raters + self.raters
        route = Shared(
            _Route(table.kind, self.naming, keys, shares, lookup, Stream("units", seed)), "routing"
        )
        carried = [*self.naming.columns, *question_columns(table)]
        parts = map_blocks(table, "route-units", _routed, route.node(), carried=carried)
        dtypes: dict[str, Any] = dict.fromkeys([*COLUMNS[table.kind], _UNIT, _QUESTION], np.int32)
        dtypes |= {"votes": np.float32} | dict.fromkeys(question_columns(table), np.int64)
        shards = regroup(parts, dtypes, "key", n_shards)
        return [task("arrange-units", _arranged, shard, table.kind) for shard in shards]


def numbered(codes: Codes) -> tuple[Codes, Codes]:
    """The distinct codes, and each code's position among them."""
    present, places = np.unique(codes, return_inverse=True)
    return present, places.astype(np.int32)


def _level(sizes: Doubles, total: float) -> float:
    """The cap on each size at which all add up to the total."""
    ordered = np.sort(sizes)
    levels = (total - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)
    return float(levels[levels < ordered][0]) if (levels < ordered).any() else math.inf


def _count(block: Block, naming: _Naming) -> tuple[Integers, Doubles, Doubles]:
    return _merged([(naming.keys(block), np.ones(len(block)), block.votes.astype(float))])


def _merged(parts: list[tuple[Integers, Doubles, Doubles]]) -> tuple[Integers, Doubles, Doubles]:
    keys, rows, answers = map(np.concatenate, zip(*parts, strict=True))
    places, found = pd.factorize(keys, sort=True)
    return found, np.bincount(places, rows).astype(float), np.bincount(places, answers).astype(float)


class _Route(NamedTuple):
    kind: str
    naming: _Naming
    keys: Integers
    shares: Doubles
    lookup: Codes
    stream: Stream


def _routed(block: Block, route: _Route) -> Columns:
    kind, keys = route.kind, route.naming.keys(block)
    places, distinct = pd.factorize(keys, sort=True)
    units = np.minimum(route.keys.searchsorted(distinct), len(route.keys) - 1)[places]
    hashes = route.stream.hashes(block, kind)
    codes = [route.lookup[column] for column in block.codes]
    kept = (keys >= 0) & (block.votes > 0) & (as_numbers(hashes) < route.shares[units])
    columns: Columns = dict(zip(COLUMNS[kind], codes, strict=True))
    columns |= {_UNIT: units, _QUESTION: hashes.astype(np.int32), "votes": block.votes}
    columns["key"] = keys // route.naming.n_raters
    if TRIAL in block.carried:
        columns[TRIAL] = trial_keys(block)
    return columns if kept.all() else {name: column[kept] for name, column in columns.items()}


def _arranged(columns: Columns, kind: str) -> Rows:
    # `arranged` sorts by the hash, caps the votes for each, and returns its high half, here the unit.
    hashes = columns[_UNIT].astype(np.uint64) << np.uint64(32) | columns[_QUESTION].view(np.uint32)
    codes = [columns[name] for name in COLUMNS[kind]]
    rows = arranged(kind, codes, hashes, columns["votes"], columns[_QUESTION], columns.get(TRIAL))
    choices = choices_of(kind, rows["codes"], rows["weights"])
    return Rows(choices, rows["questions"].astype(np.int32), rows["raters"])
