"""Scores of a table, by counting its answers or through a space."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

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
from dcomp.data.table.selection.filtering import check_conditions
from dcomp.errors import InputError
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import ItemDensity, Way, choose, requested
from dcomp.models.scoring.from_table import Counted, Scorer, warn_of_choices
from dcomp.models.scoring.race import is_race, race_scores
from dcomp.models.scoring.scores_by_kind import IDENTIFIED, SCORES, check_names, scores_for
from dcomp.models.scoring.selection import leading_score

Scores = str | Sequence[str] | None

MOST_GROUPS = 100
_RACE = Way("answers", "each candidate is scored on the random questions that were drawn for it")


class TableScores(NamedTuple):
    """The scores, or their task. `is_noise` says that counted scores differ no more than those of guesses would."""

    scores: Any
    way: Way
    is_noise: bool = False


def score_answers(
    evidence: Evidence,
    scores: Scores = None,
    by: By = None,
    *,
    exact_intervals: bool = False,
    via: str | None = None,
    compute: bool = True,
) -> TableScores:
    """What `centrality` does with a table."""
    table, asked = evidence.table, requested(via, "scores")
    counting = _Counting(evidence, scores, by, exact_intervals)
    obstacle = counting.obstacle()
    if asked.name != "space" and obstacle is None and by is None and counting.suits_race():
        return TableScores(_as_wanted(race_scores(table.to_kind(table.asked)), compute), _RACE.announce())
    if asked.name == "answers" and not compute:
        warn_of_choices(table)
        return TableScores(counting.scorer.lazily(), asked)
    if via is None and asked.name == "answers" and evidence.given_space is not None:
        asked = asked._replace(reason=f'{asked.reason}, and `via="space"` would use the space')
    way = choose(
        asked,
        obstacle=obstacle,
        by_density=counting.by_density,
        # Each group's space speaks for itself.
        space_finds_signal=lambda: bool(by_columns(table, by)) or evidence.posterior().found_signal,
    )
    if way.name == "answers":
        counting.counted.warn()
        return TableScores(_as_wanted(counting.counted.frame, compute), way, bool(counting.counted.noise))
    result = _through_spaces(evidence, scores, by)
    return TableScores(tasks.compute(result, "Scoring") if compute else result, way)


class _Counting:
    """The pass that shows whether counting will do also gives the scores."""

    def __init__(self, evidence: Evidence, scores: Scores, by: By, exact_intervals: bool) -> None:
        self._evidence, self._table = evidence, evidence.table
        self._scores, self._by, self._exact = scores, by, exact_intervals

    def obstacle(self) -> str | None:
        countable = IDENTIFIED[self._table.asked]
        if set(check_names(self._scores or countable[:1] or SCORES)) <= set(countable):
            return None
        return f"counting {self._table.asked} answers does not give these scores"

    def suits_race(self) -> bool:
        asked = self._table.asked
        return (
            asked != CHOICES
            and is_race(self._table)
            and scores_for(asked, self._scores) == IDENTIFIED[asked][:1]
        )

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._rows, scores_for(self._table.asked, self._scores), self._by, self._exact)

    @cached_property
    def counted(self) -> Counted:
        scorer = self.scorer
        check_conditions(self._table)
        counted = scorer.now()
        self._evidence.note_repeats(self._rows, counted.repeats)
        return counted

    def by_density(self) -> Way:
        frame = self.counted.frame
        return ItemDensity(frame[f"{leading_score(frame)}_n"].median(), self.counted.is_random).way

    @property
    def _rows(self) -> Comparisons:
        return self._table if PURPOSE in by_columns(self._table, self._by) else self._evidence.random_answers


def _as_wanted(frame: pd.DataFrame, compute: bool) -> pd.DataFrame | Delayed:
    return frame if compute else tasks.task("scores", pd.DataFrame, Shared(frame).node())


def _through_spaces(evidence: Evidence, scores: Scores, by: By) -> Delayed:
    """One space for the table, or one for each group."""
    from dcomp.models.scoring.from_space import score_evidence

    table = evidence.table
    names = check_names(scores or IDENTIFIED[table.asked][:1] or "rank")
    if not (columns := by_columns(table, by)):
        return score_evidence(evidence, names)
    groups = tasks.compute(find_groups(table, columns), "Listing groups")
    if len(groups) > MOST_GROUPS:
        raise InputError(
            f"Each group gets a space of its own, and that is limited to {MOST_GROUPS} groups, not {len(groups):,}. "
            'Count instead, with `via="answers"`.'
        )
    keys = list(zip(*groups.named(np.arange(len(groups))), strict=True))
    tables = (after(table, partial(_rows_of, groups, code), columns) for code in range(len(groups)))
    parts = [score_evidence(Evidence(each), names) for each in tables]
    return tasks.task("scores", partial(_by_group, keys, columns), parts)


def _rows_of(groups: Groups, code: int, block: Block) -> Block:
    return block.take(groups.codes(block) == code)


def _by_group(keys: list[tuple[Any, ...]], columns: Sequence[str], parts: list[pd.DataFrame]) -> pd.DataFrame:
    answered = [part[part.iloc[:, 3] > 0] for part in parts]
    return pd.concat(answered, keys=keys, names=[*columns, "item"])
