"""The table that every method learns from."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from dcomp.errors import InputError, name_some
from dcomp.runtime.hashing import seed_from
from dcomp.runtime.notebook import html_table
from dcomp.runtime.tasks import compute
from dcomp.table import subsets
from dcomp.table.conversions import Step, conversion_steps
from dcomp.table.graph import row_count
from dcomp.table.ids import canonical
from dcomp.table.kinds import RATER, TRIPLE_KINDS, check_kind, kind_in_words
from dcomp.table.layout import fold
from dcomp.table.partition import Partition

if TYPE_CHECKING:
    import dask.dataframe as dd


class Comparisons:
    """A lazy, partitioned table of answers of one kind. Repeated and contradicting rows are votes.

    Make one with `dcomp.read`, `from_frame`, `from_array` or an oracle's `sample`; the constructor
    is internal. A table never changes: its methods return new ones.

    Attributes:
        kind: "triplet", "quadruplet", "most-central" or "odd-one-out".
        asked: the kind of question that was really asked, which survives conversions.
        items: the ids in sorted order. An item's code is its position here.
        skipped: the rows of the source that held no comparison, by reason.
        catch_trials: for each rater, the number of catch trials shown and failed.
        version: the store's version, for a table that comes from one.
    """

    def __init__(
        self,
        kind: str,
        items: pd.Index,
        partitions: Sequence[Partition],
        *,
        asked: str | None = None,
        carried: pa.Schema | None = None,
        weighted: bool = False,
        n_rows: int | None = None,
        skipped: Mapping[str, int] | None = None,
        catch_trials: Mapping[str, tuple[int, int]] | None = None,
        version: int | None = None,
    ) -> None:
        self.kind = check_kind(kind)
        self.asked = asked or kind
        self.items = items.rename("item")
        self.skipped = dict(skipped or {})
        self.catch_trials = dict(catch_trials or {})
        self.version = version
        self._partitions = list(partitions)
        self._schema = pa.schema([]) if carried is None else carried
        self._weighted = weighted
        self._n_rows = n_rows

    @classmethod
    def from_frame(
        cls,
        frame: "pd.DataFrame | dd.DataFrame",
        kind: str,
        *,
        columns: Sequence[str | int] | None = None,
        choice: str | None = None,
        choice_values: Sequence[Any] | None = None,
        count: str | None = None,
        keep: Sequence[str] = (),
        rater: str | None = None,
        strict: bool = False,
        skip_bad: bool = False,
        npartitions: int | None = None,
    ) -> "Comparisons":
        """A table from a pandas or Dask dataframe of the user's ids. The options are those of `dcomp.read`."""
        from dcomp.table.frames import layout_of, table_from_frame

        if not hasattr(frame, "columns") or not hasattr(frame, "iloc"):
            raise InputError(
                f"This needs a pandas or Dask dataframe, not {type(frame).__name__}. See also from_array."
            )
        layout = layout_of(
            list(frame.columns),
            kind=kind,
            columns=columns,
            choice=choice,
            choice_values=choice_values,
            count=count,
            keep=keep,
            rater=rater,
            strict=strict,
            skip_bad=skip_bad,
        )
        return table_from_frame(frame, layout, npartitions)

    @classmethod
    def from_array(
        cls,
        rows: Any,
        kind: str,
        *,
        responses: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        items: Sequence[Any] | pd.Index | None = None,
        skip_bad: bool = False,
        npartitions: int | None = None,
    ) -> "Comparisons":
        """A table from rows of ids in the kind's order. With `items`, the rows hold positions in it.

        `responses` are cblearn's: True or a positive count confirms a row, and False or a negative count
        reverses it. `rows` may also be cblearn's pair of rows and responses, or its sparse tensor.
        `skip_bad` is as in `dcomp.read`.
        """
        from dcomp.table.arrays import table_from_array

        return table_from_array(
            rows,
            kind,
            responses=responses,
            counts=counts,
            items=items,
            skip_bad=skip_bad,
            npartitions=npartitions,
        )

    @classmethod
    def from_choices(
        cls,
        anchors: Any,
        shown: Any,
        picked: Any,
        *,
        ranked: bool = False,
        counts: ArrayLike | None = None,
        raters: ArrayLike | None = None,
    ) -> "Comparisons":
        """Triplets from "pick the k of these n that are most like the anchor" trials.

        Args:
            anchors: the id of each trial's anchor.
            shown: each trial's options, as a matrix or as lists, which may differ in length.
            picked: the ids picked in each trial, or a number k if they are the first k of `shown`.
            ranked: whether the picks are in order, nearest first. Then they are compared with each other too.
            counts, raters: each trial's votes, and who answered it.
        """
        from dcomp.table.choices import table_from_choices

        return table_from_choices(anchors, shown, picked, ranked=ranked, counts=counts, raters=raters)

    def to_array(self, *, format: str | None = None, positions: bool = False) -> Any:
        """All rows in memory as ids in the kind's order, one for each vote; or in a format of cblearn's.

        "list-order" gives an array, and "list-boolean" and "list-count" a pair of rows and responses. In
        these three, answers about triples become triplets, and ids that cannot be row numbers become
        positions in `items`. With `positions`, all ids do.
        """
        from dcomp.table.arrays import table_to_array

        return table_to_array(self, format, positions)

    @property
    def frame(self) -> "dd.DataFrame":
        """The rows as a Dask dataframe of item codes, with `count` if rows have votes, and carried columns."""
        from dcomp.table.frames import dask_frame

        return dask_frame(self, with_ids=False)

    def to_frame(self) -> "dd.DataFrame":
        """Like `frame`, with the user's ids in place of codes."""
        from dcomp.table.frames import dask_frame

        return dask_frame(self, with_ids=True)

    @property
    def carried(self) -> tuple[str, ...]:
        """The names of the columns that are carried along."""
        return tuple(self._schema.names)

    @property
    def n_partitions(self) -> int:
        return len(self._partitions)

    @property
    def n_rows(self) -> int:
        """The number of rows. A filtered or sampled table counts them on first use."""
        if self._n_rows is None:
            self._n_rows = int(compute(row_count(self), "Counting rows"))
        return self._n_rows

    def to_kind(self, kind: str) -> "Comparisons":
        """The same answers as triplets or quadruplets, or back in the kind that was asked.

        Quadruplets whose pairs share no item give no triplet.
        """
        steps = conversion_steps(self.kind, check_kind(kind), self.asked)
        table = copy.copy(self)
        for step in steps:
            table = table._after(step)
        table.kind = kind
        if self._n_rows is not None and (kind == self.kind or self.asked != "quadruplet"):
            rows_per_answer = {name: 1 if name == self.asked else 2 for name in (kind, self.kind)}
            ratio = rows_per_answer[kind] / rows_per_answer[self.kind] if self.asked in TRIPLE_KINDS else 1
            table._n_rows = int(self._n_rows * ratio)
        return table

    def filter(self, column: str, values: Any) -> "Comparisons":
        """The rows whose carried column has this value, or one of these. The items stay the same."""
        return self._select(column, values, keep=True)

    def exclude(self, column: str, values: Any) -> "Comparisons":
        """The rows that `filter` would leave out."""
        return self._select(column, values, keep=False)

    def split(
        self, test_share: float = 0.2, *, random_state: int | None = 0
    ) -> tuple["Comparisons", "Comparisons"]:
        """Training and test tables. All answers to one question land on the same side."""
        if not 0 < test_share < 1:
            raise InputError(
                f"The share of questions for testing must lie between 0 and 1, not {test_share}."
            )
        side = partial(subsets.one_side, self.kind, self.asked, test_share, seed_from(random_state))
        return self._after(partial(side, False)), self._after(partial(side, True))

    def _select(self, column: str, values: Any, *, keep: bool) -> "Comparisons":
        column = self._carried_name(column)
        several = isinstance(values, Iterable) and not isinstance(values, str)
        wanted = canonical(values if several else [values])
        table = self._after(partial(subsets.matching, column, wanted, keep), needs=[column])
        if column == RATER:
            named = set(wanted.cast(pa.string()).to_pylist())
            table.catch_trials = {
                rater: seen for rater, seen in self.catch_trials.items() if (rater in named) == keep
            }
        return table

    def _carried_name(self, column: str) -> str:
        """The carried column of this name, or else the one that differs only in letter case and spaces."""
        alike = [name for name in self.carried if fold(name) == fold(str(column))]
        if not alike:
            have = f"It carries: {name_some(self.carried, 20)}." if self.carried else "It carries none."
            raise InputError(f'The table carries no column "{column}". {have} Read it with keep= or --keep.')
        return column if column in alike else alike[0]

    def _after(self, step: Step, needs: Sequence[str] = ()) -> "Comparisons":
        table = copy.copy(self)
        table._partitions = [partition.then(step, needs) for partition in self._partitions]
        table._n_rows = None
        return table

    def _facts(self) -> dict[str, str]:
        facts = {
            "kind": kind_in_words(self.kind, self.asked),
            "rows": "not counted yet" if self._n_rows is None else f"{self._n_rows:,}",
            "items": f"{len(self.items):,} ({name_some(self.items, 3)})",
            "partitions": f"{self.n_partitions:,}",
            "carried": ", ".join(self.carried),
            "store version": "" if self.version is None else str(self.version),
        }
        return {name: value for name, value in facts.items() if value}

    def __repr__(self) -> str:
        return "<Comparisons " + "; ".join(f"{name}: {value}" for name, value in self._facts().items()) + ">"

    def _repr_html_(self) -> str:
        return html_table("Comparisons", self._facts().items())
