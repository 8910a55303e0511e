"""Scores of a table, by counting its answers or through a space, and the choice between the two."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dcomp.base.runtime import tasks
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after
from dcomp.data.table.groups import By, Groups, by_columns, find_groups
from dcomp.data.table.kinds import CHOICES, PURPOSE
from dcomp.data.table.purposes import random_share
from dcomp.data.table.repeats import much_repeated
from dcomp.data.table.selection.filtering import check_conditions
from dcomp.errors import InputError, warn
from dcomp.models.evidence.via import Way
from dcomp.models.scoring.doubts import chance_doubt
from dcomp.models.scoring.from_table import Scorer
from dcomp.models.scoring.race import is_race, race_scores
from dcomp.models.scoring.scores_by_kind import IDENTIFIED, SCORES, check_names, scores_for
from dcomp.models.scoring.selection import leading_score

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

Scores = str | Sequence[str] | None

MOST_GROUPS = 100
# With this many answers, a counted score's interval reaches 0.02 to each side.
_DENSE_EVIDENCE = 2500


def score_table(
    table: Comparisons,
    scores: Scores,
    by: By,
    exact_intervals: bool,
    via: str,
    compute: bool,
    space: "Space | None" = None,
) -> pd.DataFrame | Delayed:
    """`space` was fitted to the whole table already, and spares the fit of another."""
    countable = IDENTIFIED[table.asked]
    way = Way("space", "that was asked for") if via == "space" else None
    if via == "auto" and not set(check_names(scores or countable[:1] or SCORES)) <= set(countable):
        way = Way("space", f"counting {table.asked} answers does not give these scores")
    if way is None and by is None and _suits_race(table, scores):
        Way("answers", "each candidate is scored on the random questions that were drawn for it").announce()
        raced = race_scores(table.to_kind(table.asked))
        return raced if compute else tasks.task("scores", pd.DataFrame, Shared(raced).node())
    if way is None:
        fair = table if PURPOSE in by_columns(table, by) else random_share(table)
        scorer = Scorer(fair, scores_for(table.asked, scores), by, exact_intervals)
        if not compute and via == "answers":
            _warn_of_choices(table)
            return scorer.lazily()
        check_conditions(table)
        counted = scorer.now()
        doubts = [each for each in (much_repeated(scorer.table), scorer.sampling_doubt) if each]
        way = _way_for(table, counted, doubts) if via == "auto" else None
        if way is None or way.name == "answers":
            (way or Way("answers", "counting is the default")).announce()
            warn_of_counted(scorer, counted)
            return counted if compute else tasks.task("scores", pd.DataFrame, Shared(counted).node())
    way.announce()
    result = _through_spaces(table, scores, by, space)
    return tasks.compute(result, "Scoring") if compute else result


def _suits_race(table: Comparisons, scores: Scores) -> bool:
    return (
        table.asked != CHOICES
        and is_race(table)
        and scores_for(table.asked, scores) == IDENTIFIED[table.asked][:1]
    )


def warn_of_counted(scorer: Scorer, counted: pd.DataFrame) -> None:
    """Say what speaks against the scores that `scorer` has just counted."""
    table = scorer.table
    _warn_of_choices(table)
    by_chance = chance_doubt(counted, leading_score(counted), table.asked)
    for doubt in filter(None, [much_repeated(table), scorer.sampling_doubt, by_chance]):
        warn(str(doubt))


def _way_for(table: Comparisons, counted: pd.DataFrame, doubts: Sequence[object]) -> Way:
    if doubts or table.asked == CHOICES:
        return Way("space", "the questions are not a random sample, so counted scores would be biased")
    evidence = counted[f"{leading_score(counted)}_n"].median()
    if evidence < _DENSE_EVIDENCE:
        return Way("space", f"the usual item has only {evidence:,.0f} answers to count")
    return Way("answers", f"the usual item has {evidence:,.0f} answers to count")


def _warn_of_choices(table: Comparisons) -> None:
    if table.asked == CHOICES:
        warn(
            'Triplets from "pick k of n" trials are not a random sample of triplets. '
            'Their rank score is a ranking aid, and has no interval. `via="space"` gives sound scores.'
        )


def _through_spaces(table: Comparisons, scores: Scores, by: By, space: "Space | None") -> Delayed:
    """One space for the table, or one for each group."""
    from dcomp.models.scoring.from_space import score_space
    from dcomp.models.space.estimator import Space

    names = check_names(scores or IDENTIFIED[table.asked][:1] or "rank")
    if not (columns := by_columns(table, by)):
        return score_space(space or Space().fit(table), names, table)
    groups = tasks.compute(find_groups(table, columns), "Listing groups")
    if len(groups) > MOST_GROUPS:
        raise InputError(
            f"Each group gets a space of its own, and that is limited to {MOST_GROUPS} groups, not {len(groups):,}. "
            'Count instead, with `via="answers"`.'
        )
    keys = list(zip(*groups.named(np.arange(len(groups))), strict=True))
    tables = (after(table, partial(_rows_of, groups, code), columns) for code in range(len(groups)))
    parts = [score_space(Space().fit(each), names, each) for each in tables]
    return tasks.task("scores", partial(_by_group, keys, columns), parts)


def _rows_of(groups: Groups, code: int, block: Block) -> Block:
    return block.take(groups.codes(block) == code)


def _by_group(keys: list[tuple[Any, ...]], columns: Sequence[str], parts: list[pd.DataFrame]) -> pd.DataFrame:
    answered = [part[part.iloc[:, 3] > 0] for part in parts]
    return pd.concat(answered, keys=keys, names=[*columns, "item"])
