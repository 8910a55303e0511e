"""`dcomp.centrality`."""

from collections.abc import Sequence
from typing import Literal, overload

import pandas as pd
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from dcomp.errors import InputError, warn
from dcomp.oracles.base import MetricOracle, Oracle
from dcomp.runtime import tasks
from dcomp.scoring.scores_by_kind import SCORES, check_names, scores_for
from dcomp.table.comparisons import Comparisons
from dcomp.table.filtering import check_conditions
from dcomp.table.kinds import CHOICES
from dcomp.table.repeats import warn_of_repeats


@overload
def centrality(
    source: Comparisons | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    compute: Literal[True] = True,
) -> pd.DataFrame: ...
@overload
def centrality(
    source: Comparisons | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    compute: Literal[False],
) -> Delayed: ...
def centrality(
    source: Comparisons | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    compute: bool = True,
) -> pd.DataFrame | Delayed:
    """How typical each item is (Rendsburg and Garreau, 2021).

    A high rank or central score, or a low outlier score, marks a central item.

    Args:
        source: a table of answers, or a `Points` or `Distances` oracle, which is scored over all triples.
        scores: any of "rank", "central" and "outlier". By default all three for an oracle, and for a
            table the one that its kind of question gives without a shuffle.
        by: a carried column, or a list of them. Each group of rows with equal values is scored on its own.
        new: score these instead, against the oracle's items: new points, or rows of distances to the items.
        exact_intervals: find every repeated question, with a shuffle, even in a table of over
            4,194,304 rows. By default, such a table's repeats are estimated from a sample of questions.
        compute: False gives a Dask `Delayed` of the result.

    Returns:
        A row for each item, in sorted id order. Each score S has the columns `S_score`, the 95% interval
        `S_low` to `S_high`, and its amount of evidence `S_n`. With no evidence, the score is missing.
    """
    if isinstance(source, Comparisons):
        from dcomp.scoring.from_table import Scorer

        if new is not None:
            raise InputError(
                "New items can be scored against points or distances, not against a table of answers."
            )
        scorer = Scorer(source, scores_for(source.asked, scores), by, exact_intervals)
        if source.asked == CHOICES:
            warn(
                'Triplets from "pick k of n" trials are not a random sample of triplets. '
                "Their rank score is a ranking aid, and has no interval."
            )
        if not compute:
            return scorer.lazily()
        check_conditions(source)
        counted = scorer.now()
        warn_of_repeats(source)
        return counted
    if isinstance(source, MetricOracle):
        from dcomp.scoring.exact import score_all_triples, score_new_items

        if by is not None:
            raise InputError("Scores by group need a table of answers that carries the column.")
        names = SCORES if scores is None else check_names(scores)
        result = score_all_triples(source, names) if new is None else score_new_items(source, names, new)
    elif isinstance(source, Oracle):
        raise InputError(
            f"{type(source).__name__} has no distances to count all triples from. Score a sample of its answers: "
            "use its sample method, or dcomp simulate."
        )
    else:
        raise InputError(
            f"Cannot score a {type(source).__name__}. Open a file with dcomp.read, wrap answers with "
            "dcomp.Comparisons.from_frame or from_array, and features with dcomp.oracles.Points."
        )
    return tasks.compute(result, "Scoring") if compute else result
