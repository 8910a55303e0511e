"""`dcomp.centrality`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, cast, overload

import pandas as pd
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime import tasks
from dcomp.data.oracles.base import MetricOracle, Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError
from dcomp.models.evidence.facts import Evidence, as_evidence
from dcomp.models.evidence.via import Way, check_via
from dcomp.models.scoring.scores_by_kind import SCORES, check_names
from dcomp.models.scoring.selection import with_way

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space


@overload
def centrality(
    source: Comparisons | Evidence | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    via: str | None = None,
    space: "Space | None" = None,
    compute: Literal[True] = True,
) -> pd.DataFrame: ...
@overload
def centrality(
    source: Comparisons | Evidence | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    via: str | None = None,
    space: "Space | None" = None,
    compute: Literal[False],
) -> Delayed: ...
@plain_numbers
def centrality(
    source: Comparisons | Evidence | Oracle,
    scores: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    new: ArrayLike | pd.DataFrame | None = None,
    exact_intervals: bool = False,
    via: str | None = None,
    space: "Space | None" = None,
    compute: bool = True,
) -> pd.DataFrame | Delayed:
    """How typical each item is (Rendsburg and Garreau, 2021).

    A high rank or central score, or a low outlier score, marks a central item.

    Args:
        source: a table of answers; a fitted `Space`; or a `Points` or `Distances` oracle, which is
            scored over all triples.
        scores: any of "rank", "central" and "outlier". By default all three for an oracle, and for a
            table the one that its kind of question gives without a shuffle.
        by: a carried column, or a list of them. Each group of rows with equal values is scored on its own.
        new: score these instead, against the oracle's items: new points, or rows of distances to the items.
        exact_intervals: find every repeated question, with a shuffle, even in a table of over
            4,194,304 rows. By default, such a table's repeats are estimated from a sample of questions.
        via: "answers" counts them as published. "space" fits a space and scores that, which is more exact, gives
            every score for every kind, and is free of the bias of uneven sampling. "auto", the default, goes
            through a space. It counts where that is as good, and where the questions are random and the table is
            too large for a fit of half a minute. Much repeated questions are then scaled down.
        space: the table's fitted space, which is scored unless `via` is "answers". It must have all the table's
            items. With `by`, each group still gets a space of its own.
        compute: False gives a Dask `Delayed` of the result, and none of the warnings that depend on it. "auto"
            then counts, and the task fails if the questions turn out not to be random. A space is fitted at once.

    Returns:
        A row for each item, in sorted id order. Each score S has the columns `S_score`, the 95% interval
        `S_low` to `S_high`, and its amount of evidence `S_n`. With no evidence, the score is missing.
        For a table or a space, the frame's `attrs` hold the way that was taken: "via" and "via_reason".
    """
    check_via(via)
    given = as_evidence(source, space)
    if isinstance(given, Evidence):
        if new is not None:
            raise InputError(
                "New items can be scored against points or distances, not against a table of answers."
            )
        from dcomp.models.scoring.routes import score_answers

        return score_answers(
            given, scores, by, exact_intervals=exact_intervals, via=via, compute=compute
        ).scores
    if _is_space(source) and new is None:
        if by is not None:
            raise InputError("Scores by group need a table of answers that carries the column.")
        from dcomp.models.scoring.from_space import score_posterior
        from dcomp.models.space.estimator import posterior_of

        names = SCORES if scores is None else check_names(scores)
        scored = score_posterior(posterior_of(cast("Space", source)), names)
        result = tasks.task("scores", partial(with_way, way=Way("space", "the source is one")), scored)
    elif isinstance(source, MetricOracle):
        from dcomp.models.scoring.exact import score_all_triples, score_new_items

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


def _is_space(source: object) -> bool:
    """Without importing the class, which would slow the start of every other score."""
    return isinstance(source, Oracle) and hasattr(source, "draws")
