"""`dcomp.read`: any source, as a table of answers or as an oracle."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.files import StorageOptions
from dcomp.data.io.finding.sources import Source
from dcomp.data.io.options import ORACLE_KINDS, Column, ReadOptions
from dcomp.data.io.readers.answers import plan
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.encoding.checks import warn_of_absent_raters
from dcomp.data.table.encoding.scan import assemble
from dcomp.data.table.groups import find_labels
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.data.table.kinds import RATER, AnswerKind
from dcomp.data.table.operations.capping import capped_and_cached
from dcomp.data.table.selection.conditions import Where
from dcomp.data.table.selection.filtering import selected
from dcomp.errors import InputError, arguments

if TYPE_CHECKING:
    from dcomp.data.oracles.base import Oracle
    from dcomp.data.oracles.distances import Distances
    from dcomp.data.oracles.points import Points
    from dcomp.data.oracles.ratings import Ratings


@overload
def read(source: Source, *, kind: Literal["points"], **options: Any) -> "Points": ...
@overload
def read(source: Source, *, kind: Literal["distances", "similarities"], **options: Any) -> "Distances": ...
@overload
def read(source: Source, *, kind: Literal["ratings"], **options: Any) -> "Ratings": ...
@overload
def read(source: Source, *, kind: AnswerKind | None = None, **options: Any) -> Comparisons: ...
@overload
def read(source: Source, *, kind: str, **options: Any) -> "Comparisons | Oracle": ...
@plain_numbers  # type: ignore[misc]
def read(
    source: Source,
    *,
    kind: str | None = None,
    columns: Sequence[Column] | None = None,
    choice: Column | None = None,
    choice_values: Sequence[object] | None = None,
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
    header: bool | None = None,
    sep: str | None = None,
    quotes: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    variable: str | Sequence[str] | None = None,
    keep_void: bool = False,
    strict: bool = False,
    skip_bad: bool = False,
    metric: Any = None,
    id: Column | None = None,
    min_ratings: int | None = None,
    version: int | None = None,
    storage_options: StorageOptions = None,
) -> "Comparisons | Oracle":
    """Read answers as a `Comparisons` table, or points, distances or ratings as an oracle.

    Args:
        source: a file, glob, folder or store, at a path or fsspec URL, or a list of files.
        kind: "triplet", "quadruplet", "most-central", "odd-one-out" or "preference"; for an oracle "points",
            "distances", "similarities" or "ratings". Needed unless the header tells.
        columns: the item columns in the kind's order, by name or 1-based number. For ratings: user,
            item, rating. For points: the features. A cell that holds a list stands for its elements.
            Any column may be a dotted name, which reaches into nested cells, or have * for a trial's number.
        choice: the column that holds the item picked; `columns` are then the items as shown.
        choice_values: the codes in `choice` for the first, second and third option.
        undecided: the codes in `choice` for "cannot decide". Such rows are counted, and left out.
        ranked, picked: for triplets from more than two options: whether the picks are in order, nearest first;
            and without `choice`, how many of the first options were picked.
        ordered: states that the order of the item columns is the answer, where the table suggests otherwise.
        count: the column of votes, or one for each option. One named "count" is taken as such.
        vote_share: the column of the first option's share of the votes.
        total, out_of: all votes, as a column or as one number. `count` is then those for the first option.
        keep: columns to carry along.
        rater, exclude_raters: the column that says who answered, and whom to leave out.
        where: conditions such as ("phase", "==", "main") or "rt>300", on any column or folder key. Rows that
            do not meet them all are dropped before they are checked.
        cap_repeats: the most votes that one question may have. Those of any other are scaled down.
        packed: whether each row holds several trials, in lists or in further columns.
        split: the text between the values of a cell that holds several, such as "|" or "space".
        header: whether the first row names the columns. By default that is judged from the file.
        sep, encoding, decimal, sheet: for files that need them.
        quotes: False where a quote is part of the text. True confirms that quotes enclose cells.
        variable: the array of a .mat or .npz file, or the list of a JSON file; several go side by side.
        keep_void: also read previews, practice, and work that was cancelled or rejected.
        strict: make errors of the rows that hold no comparison, instead of skipping them.
        skip_bad: skip and count malformed rows, and files that lack the columns, instead of stopping.
        metric, id: for points, the distance, and the column of ids. For a .mat or .npz file, `id` is
            the list of names that the table's numbers point to.
        min_ratings: for ratings, leave out items with fewer.
        version: for a store, an earlier version.
        storage_options: for fsspec.

    Raises:
        InputError: naming the file, the row and the cause.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    return read_with(source, ReadOptions(**options))


def read_with(source: Source, options: ReadOptions) -> "Comparisons | Oracle":
    """Like `read`, for callers that hold the options as one record."""
    options.check_kind()
    if (
        options.kind not in ORACLE_KINDS
        and isinstance(source, str | os.PathLike)
        and not os.path.isfile(source)
    ):
        from dcomp.data.store import is_store

        if is_store(os.fspath(source), options.storage_options):
            return _read_store(os.fspath(source), options)
    if options.version is not None:
        raise InputError("`version=` picks a version of a store, and this source is not one.")
    if options.kind == "ratings":
        from dcomp.data.io.readers.oracle_files import read_ratings

        return read_ratings(source, options)
    if options.kind in ORACLE_KINDS:
        from dcomp.data.io.readers.oracle_files import read_distances, read_points

        return read_points(source, options) if options.kind == "points" else read_distances(source, options)
    return _capped(Comparisons._of(assemble(plan(source, options))), options)


def narrowed(table: Comparisons, options: ReadOptions) -> Comparisons:
    """Apply `exclude_raters`, `where` and `cap_repeats` to a table that is open already."""
    return _capped(selected(without_raters(table, options.exclude_raters), options.where), options)


def _capped(table: Comparisons, options: ReadOptions) -> Comparisons:
    return table if options.cap_repeats is None else capped_and_cached(table, options.cap_repeats)


def _read_store(url: str, options: ReadOptions) -> Comparisons:
    from dcomp.data.store import open_store

    for name, facts in options.given().items():
        if not facts["store"]:
            raise InputError(f"{url} is a store, which knows its layout. Leave out `{name}=`.")
    table = open_store(url, version=options.version, storage_options=options.storage_options)
    if options.kind not in (None, table.kind):
        raise InputError(
            f"{url} is a store of {table.kind} answers, but you passed {arguments(kind=options.kind)}."
        )
    return narrowed(table, options)


def without_raters(table: Comparisons, raters: Sequence[object]) -> Comparisons:
    """Leave raters out, and warn of names that match none: a misspelt one would leave its answers in."""
    if not raters:
        return table
    kept, found = table.exclude(RATER, raters), compute(find_labels(table, RATER), "Listing raters")
    known = sorted_index([*found.index, *table.catch_trials])
    warn_of_absent_raters(
        [rater for rater, code in zip(raters, codes_of(known, raters), strict=True) if code < 0]
    )
    return kept
