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
from dcomp.data.table.purposes import lacks_random_share
from dcomp.data.table.selection.filtering import check_conditions
from dcomp.errors import InputError
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import NO_SIGNAL, NOT_RANDOM, Way, choose, requested, seconds_to_score
from dcomp.models.scoring.contest import counts_are_closer
from dcomp.models.scoring.from_table import Counted, Scorer, warn_of_choices
from dcomp.models.scoring.race import is_race, race_scores
from dcomp.models.scoring.scores_by_kind import IDENTIFIED, SCORES, check_names, scores_for
from dcomp.models.scoring.selection import with_way

Scores = str | Sequence[str] | None

MOST_GROUPS = 100
_RACE = Way("answers", "each candidate is scored on the random questions that were drawn for it")
_GIVEN = Way("space", "one was given")
_LAZY = Way("answers", "a fit cannot wait until the result is computed")
_CLOSER = Way("answers", "they are many and consistent, and the space fits them less well than they count")
_MISSING = Way("space", f"{NOT_RANDOM.reason}. Where a space found nothing, the scores are missing")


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
    table, asked = evidence.table, requested(via)
    is_auto = asked.name == "auto"
    counting = _Counting(evidence, scores, by, exact_intervals=exact_intervals, cap=is_auto)
    spaces, obstacle = _Spaces(evidence, scores, by), counting.obstacle()
    is_given = is_auto and evidence.given_space is not None and not spaces.columns

    if asked.name != "space" and not (obstacle or is_given or spaces.columns) and counting.suits_race():
        frame = with_way(race_scores(table.to_kind(table.asked)), _RACE.announce())
        return TableScores(_as_wanted(frame, compute), _RACE)
    if not compute and (
        asked.name == "answers" or (is_auto and not (obstacle or is_given) and counting.may_be_random())
    ):
        warn_of_choices(table.asked)
        way = _LAZY if is_auto else asked
        return TableScores(tasks.task("scores", partial(_lazy_result, way), counting.scorer.lazily()), way)

    way = choose(
        asked,
        obstacle=obstacle,
        by_density=lambda: _GIVEN if is_given else counting.way(),
        space_finds_signal=spaces.all_find_signal,
        seconds=spaces.seconds,
    )
    if way == NO_SIGNAL and counting.way() == NOT_RANDOM and not counting.counted.density.is_tiny:
        way = _MISSING.announce()
    if way.name == "space":
        result = tasks.task("scores", partial(with_way, way=way), spaces.scores())
        if not compute:
            return TableScores(result, way)
        frame = tasks.compute(result, "Scoring")
        is_open = is_auto and not (obstacle or is_given) and counting.way() != NOT_RANDOM
        if not (is_open and counts_are_closer(counting.counted.frame, frame)):
            return TableScores(frame, way)
        way = _CLOSER.announce()
    counted = counting.counted
    counted.warn()
    return TableScores(_as_wanted(counted.result(way), compute), way, bool(counted.noise))


class _Counting:
    """The pass that shows whether counting will do also gives the scores."""

    def __init__(self, evidence: Evidence, scores: Scores, by: By, **options: bool) -> None:
        self._evidence, self._table = evidence, evidence.table
        self._scores, self._by, self._options = scores, by, options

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

    def may_be_random(self) -> bool:
        """As far as the table says so itself."""
        return self._table.asked != CHOICES and not lacks_random_share(self._table)

    def way(self) -> Way:
        return self.counted.density.way if self.may_be_random() else NOT_RANDOM

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._rows, scores_for(self._table.asked, self._scores), self._by, **self._options)

    @cached_property
    def counted(self) -> Counted:
        scorer = self.scorer
        check_conditions(self._table)
        counted = scorer.now()
        self._evidence.note_repeats(self._rows, counted.repeats)
        return counted

    @property
    def _rows(self) -> Comparisons:
        return self._table if PURPOSE in by_columns(self._table, self._by) else self._evidence.random_answers


class _Spaces:
    """One space for the table, or one for each group."""

    def __init__(self, evidence: Evidence, scores: Scores, by: By) -> None:
        self._evidence, self._table, self._scores = evidence, evidence.table, scores
        self.columns = by_columns(self._table, by)

    def seconds(self) -> float | None:
        if self._evidence.has_space and not self.columns:
            return None
        return seconds_to_score(self._table.n_rows, len(self._table.items), len(self._each))

    def all_find_signal(self) -> bool:
        """Scores by group are for comparing, so all groups go the same way."""
        return all(each.posterior().found_signal for each in self._each)

    def scores(self) -> Delayed:
        from dcomp.models.scoring.from_space import score_evidence

        names = check_names(self._scores or IDENTIFIED[self._table.asked][:1] or "rank")
        parts = [score_evidence(each, names) for each in self._each]
        if not self.columns:
            return parts[0]
        return tasks.task("scores", partial(_by_group, self._groups), parts)

    @cached_property
    def _groups(self) -> Groups:
        groups: Groups = tasks.compute(find_groups(self._table, self.columns), "Listing groups")
        if len(groups) > MOST_GROUPS:
            raise InputError(
                f"Each group needs a space of its own, and that is limited to {MOST_GROUPS} groups, not "
                f'{len(groups):,}. `via="answers"` counts instead, which is biased unless the questions were '
                "drawn at random."
            )
        return groups

    @cached_property
    def _each(self) -> list[Evidence]:
        if not self.columns:
            return [self._evidence]
        steps = (partial(_rows_of, self._groups, code) for code in range(len(self._groups)))
        return [Evidence(after(self._table, step, self.columns)) for step in steps]


def _as_wanted(frame: pd.DataFrame, compute: bool) -> pd.DataFrame | Delayed:
    return frame if compute else tasks.task("scores", pd.DataFrame.copy, Shared(frame, "scores").node())


def _lazy_result(way: Way, counted: Counted) -> pd.DataFrame:
    if way == _LAZY and counted.bias:
        raise InputError(
            "These questions are not a random sample, so counted scores would be biased, and `compute=False` has "
            'put off the pass that shows it. Pass `via="space"`, or `via="answers"` to count anyway.'
        )
    return counted.result(way)


def _rows_of(groups: Groups, code: int, block: Block) -> Block:
    return block.take(groups.codes(block) == code)


def _by_group(groups: Groups, parts: list[pd.DataFrame]) -> pd.DataFrame:
    answered = [part[part.iloc[:, 3] > 0] for part in parts]
    rows, codes = pd.concat(answered), np.repeat(np.arange(len(parts)), list(map(len, answered)))
    return rows.set_axis(pd.MultiIndex.from_arrays([*groups.named(codes), rows.index]))
