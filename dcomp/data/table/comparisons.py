"""The table that every method learns from."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.notebook import html_table
from dcomp.base.runtime.tasks import compute
from dcomp.data.table import resampling
from dcomp.data.table.base import ROWS, Table, fact
from dcomp.data.table.columns.options import Column, ColumnOptions
from dcomp.data.table.encoding.arrays import table_from_array
from dcomp.data.table.encoding.choices import table_from_choices
from dcomp.data.table.encoding.frames import table_from_frame
from dcomp.data.table.graph import row_count
from dcomp.data.table.groups import By
from dcomp.data.table.kinds import kind_in_words
from dcomp.data.table.operations import reshaping
from dcomp.data.table.operations.capping import capped, capped_and_cached
from dcomp.data.table.operations.conversions import converted
from dcomp.data.table.operations.exports import carried_by, dask_frame, to_array, with_facts_of
from dcomp.data.table.operations.mapping import mapped
from dcomp.data.table.selection import filtering
from dcomp.data.table.selection.conditions import Where
from dcomp.errors import InputError, check_type, name_some

if TYPE_CHECKING:
    import dask.dataframe as dd


@plain_numbers
class Comparisons(Table):
    """A lazy, partitioned table of answers of one kind. Repeated and contradicting rows are votes.

    Make one with `dcomp.read`, `from_frame`, `from_array` or an oracle's `sample`; the constructor
    is internal. A table never changes: its methods return new ones.

    Attributes:
        kind: "triplet", "quadruplet", "most-central", "odd-one-out" or "preference".
        asked: the kind of question that was really asked, which survives conversions.
        items: the ids in sorted order. An item's code is its position here.
        skipped: the rows of the source that held no comparison, by reason.
        catch_trials: for each rater, the number of catch trials shown and failed.
        version: the store's version, for a table that comes from one.
    """

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        kind: str | None = None,
        *,
        columns: Sequence[Column] | None = None,
        choice: Column | None = None,
        choice_values: Sequence[Any] | None = None,
        undecided: Sequence[object] = (),
        ranked: bool = False,
        picked: int | None = None,
        ordered: bool = False,
        count: Column | Sequence[Column] | None = None,
        vote_share: Column | None = None,
        total: Column | None = None,
        out_of: int | None = None,
        keep: Sequence[Column] = (),
        rater: Column | None = None,
        exclude_raters: Sequence[object] = (),
        where: Where = (),
        cap_repeats: int | None = None,
        packed: bool = False,
        split: str | None = None,
        keep_void: bool = False,
        strict: bool = False,
        skip_bad: bool = False,
        npartitions: int | None = None,
    ) -> "Comparisons":
        """A table from a dataframe of pandas, Dask or Polars, or from an Arrow table, that holds the user's ids.

        The options are those of `dcomp.read`, and find the same columns as in a file. Only where the frame
        has numbers as column labels does a number mean that label.
        """
        given = {
            name: value for name, value in locals().items() if name not in ("cls", "frame", "npartitions")
        }
        given["keep"] = keep or carried_by(frame)
        options = ColumnOptions(**given)
        table = with_facts_of(frame, table_from_frame(frame, options, npartitions))
        return cls._of(table if cap_repeats is None else capped_and_cached(table, cap_repeats))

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
        padding: Any = "auto",
    ) -> "Comparisons":
        """Triplets from "pick the k of these n that are most like the anchor" trials.

        Args:
            anchors: the id of each trial's anchor.
            shown: each trial's options, as a matrix or as lists, which may differ in length.
            picked: the ids picked in each trial, or a number k if they are the first k of `shown`.
            ranked: whether the picks are in order, nearest first. Then they are compared with each other too.
            counts, raters: each trial's votes, and who answered it.
            padding: the value that fills up short trials in a matrix, or None. By default psiz's -1 or 0 is
                taken for padding where it only ends rows, with a warning.
        """
        return cls._of(
            table_from_choices(
                anchors, shown, picked, ranked=ranked, counts=counts, raters=raters, padding=padding
            )
        )

    def to_array(self, *, format: str | None = None, positions: bool = False) -> Any:
        """All rows in memory as ids in the kind's order, one for each vote that is no tie; or in a format of cblearn's.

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
        """Like `frame`, with the user's ids in place of codes.

        Its index gives each row a label of its own, which rises with gaps between partitions. Other lazy results
        for this table's rows, such as `Space.predict_proba`, have the same index, and so join it with no shuffle.
        The frame's `attrs` hold what was asked and the catch trials, which `from_frame` takes up again.
        """
        return dask_frame(self, with_ids=True)

    @property
    def n_rows(self) -> int:
        """The number of rows. A filtered or sampled table counts them on first use."""
        filtering.check_conditions(self)
        return fact(self, ROWS, lambda: int(compute(row_count(self), "Counting rows")))

    def to_kind(self, kind: str) -> "Comparisons":
        """The same answers as triplets or quadruplets, or back in the kind that was asked.

        Quadruplets whose pairs share no item give no triplet.
        """
        return converted(self, kind)

    def where(self, conditions: Where) -> "Comparisons":
        """The rows that meet all the conditions. The items stay the same.

        A condition is a triple such as `("rt", ">", 300)`, or text such as `"country=de,fr"`. It names a
        carried column, an item column or `count`, and one of ==, !=, <, <=, >, >=, "in" and "not in".
        Numbers and ISO dates compare as such, also where the file held them as text.
        """
        return filtering.filtered(self, conditions)

    def filter(self, column: str, values: Any) -> "Comparisons":
        """The rows whose carried column has this value, or one of these. Values match as ids do: "01" is not 1."""
        return filtering.filtered(self, (column, "in", values), as_ids=True)

    def exclude(self, column: str, values: Any) -> "Comparisons":
        """The rows that `filter` would leave out."""
        return filtering.filtered(self, (column, "not in", values), as_ids=True)

    def cap_repeats(self, limit: int, *, random_state: int | None = 0) -> "Comparisons":
        """The table in which no question has more than `limit` votes.

        A question with more has them scaled down in proportion: 70 against 30 become 7 against 3. The seed
        decides whose votes stay. Each use of the result takes a shuffle, so `persist` it for several.
        """
        return capped(self, limit, random_state)

    def sample(self, frac: float, *, by: By = None, random_state: int | None = 0) -> "Comparisons":
        """About this share of the questions, each with all its votes; or this share of the groups in `by`.

        With one seed, a smaller sample is part of a larger one.
        """
        return resampling.sample(self, frac, by, random_state)

    def resample(self, *, by: By = None, random_state: int | None = 0) -> "Comparisons":
        """A bootstrap resample: questions, or the groups in `by`, drawn with replacement.

        One that is drawn k times has its counts multiplied by k. Give each resample its own seed.
        """
        return resampling.resample(self, by, random_state)

    def split(
        self, test_share: float = 0.2, *, random_state: int | None = 0
    ) -> tuple["Comparisons", "Comparisons"]:
        """Training and test tables. All answers to one question land on the same side."""
        return resampling.split(self, test_share, random_state)

    def folds(
        self, n_folds: int = 5, *, by: By = None, random_state: int | None = 0
    ) -> list[tuple["Comparisons", "Comparisons"]]:
        """Pairs of training and test tables, for cross-validation.

        Each question, or each group in `by`, is in one test table and in the other folds' training tables.
        """
        return resampling.folds(self, n_folds, by, random_state)

    def persist(self) -> "Comparisons":
        """The same table, loaded once and held: by the workers, or without a cluster by this process."""
        filtering.check_conditions(self)
        return reshaping.persisted(self)

    def repartition(self, npartitions: int) -> "Comparisons":
        """The same rows, in the same order, in this many partitions."""
        return reshaping.repartitioned(self, npartitions)

    def map_partitions(
        self, function: Callable[..., pd.DataFrame], *args: Any, meta: Any = None, **kwargs: Any
    ) -> "Comparisons":
        """The table that `function(frame, *args, **kwargs)` makes of each partition's pandas frame.

        The frames are those of `to_frame`. The function may drop or change rows, and add or drop `count` and
        carried columns, but it cannot bring in new items. It must treat each row on its own, or the result
        depends on the partitions. It is first called on a frame with no rows, to learn the columns that it
        gives, unless `meta` maps all of their names to their dtypes.
        """
        return mapped(self, partial(_call, function, args, kwargs), meta)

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


def concat(tables: Iterable[Comparisons]) -> Comparisons:
    """Tables of one kind as one, with the items and carried columns of all.

    A carried column is blank in the rows of a table that lacks it, and text if its type differs between them.
    """
    check_type(tables, Iterable, "a list of tables")
    tables = list(tables)
    for table in tables:
        check_type(table, Comparisons, "tables from dcomp.read or Comparisons.from_frame")
    if not tables:
        raise InputError("There are no tables to join.")
    return reshaping.concatenated(tables)


def _call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], frame: Any) -> Any:
    return function(frame, *args, **kwargs)
