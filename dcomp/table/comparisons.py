"""The table that every method learns from."""

from collections.abc import Iterable, Sequence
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
from dcomp.table.base import Table
from dcomp.table.conversions import converted
from dcomp.table.encoding.arrays import table_from_array
from dcomp.table.encoding.choices import table_from_choices
from dcomp.table.encoding.frames import layout_of, table_from_frame
from dcomp.table.exports import dask_frame, to_array
from dcomp.table.graph import after, carried_name, row_count
from dcomp.table.ids import canonical
from dcomp.table.kinds import RATER, kind_in_words

if TYPE_CHECKING:
    import dask.dataframe as dd


class Comparisons(Table):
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
        return cls._of(table_from_frame(frame, layout, npartitions))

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
        table = table_from_array(
            rows,
            kind,
            responses=responses,
            counts=counts,
            items=items,
            skip_bad=skip_bad,
            npartitions=npartitions,
        )
        return cls._of(table)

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
        return cls._of(
            table_from_choices(anchors, shown, picked, ranked=ranked, counts=counts, raters=raters)
        )

    def to_array(self, *, format: str | None = None, positions: bool = False) -> Any:
        """All rows in memory as ids in the kind's order, one for each vote; or in a format of cblearn's.

        "list-order" gives an array, and "list-boolean" and "list-count" a pair of rows and responses. In
        these three, answers about triples become triplets, and ids that cannot be row numbers become
        positions in `items`. With `positions`, all ids do.
        """
        return to_array(self, format, positions)

    @property
    def frame(self) -> "dd.DataFrame":
        """The rows as a Dask dataframe of item codes, with `count` if rows have votes, and carried columns."""
        return dask_frame(self, with_ids=False)

    def to_frame(self) -> "dd.DataFrame":
        """Like `frame`, with the user's ids in place of codes."""
        return dask_frame(self, with_ids=True)

    @property
    def n_rows(self) -> int:
        """The number of rows. A filtered or sampled table counts them on first use."""
        if self.known_rows is None:
            self.known_rows = int(compute(row_count(self), "Counting rows"))
        return self.known_rows

    def to_kind(self, kind: str) -> "Comparisons":
        """The same answers as triplets or quadruplets, or back in the kind that was asked.

        Quadruplets whose pairs share no item give no triplet.
        """
        return converted(self, kind)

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
        return after(self, partial(side, False)), after(self, partial(side, True))

    def _select(self, column: str, values: Any, *, keep: bool) -> "Comparisons":
        column = carried_name(self, column)
        several = isinstance(values, Iterable) and not isinstance(values, str)
        wanted = canonical(values if several else [values])
        table = after(self, partial(subsets.matching, column, wanted, keep), needs=[column])
        if column == RATER:
            named = set(wanted.cast(pa.string()).to_pylist())
            table.catch_trials = {
                rater: seen for rater, seen in self.catch_trials.items() if (rater in named) == keep
            }
        return table

    def _facts(self) -> dict[str, str]:
        facts = {
            "kind": kind_in_words(self.kind, self.asked),
            "rows": "not counted yet" if self.known_rows is None else f"{self.known_rows:,}",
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
