"""What the linkages accept, and how those that need a table get one from an oracle."""

from __future__ import annotations

import logging

from dcomp.data.oracles.active import Active
from dcomp.data.oracles.base import MetricOracle, Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import possible_questions
from dcomp.errors import InputError, check_count
from dcomp.models.evidence.facts import Evidence, as_evidence
from dcomp.models.hierarchy import tuning
from dcomp.models.space.estimator import Space

_log = logging.getLogger(__name__)


def checked_source(given: Comparisons | Evidence | Oracle, space: Space | None = None) -> Evidence | Oracle:
    source = as_evidence(given, space)
    if not isinstance(source, Evidence | Oracle):
        raise InputError(
            f"Expected a Comparisons or an oracle, not {type(source).__name__}. Use dcomp.read, "
            "Comparisons.from_array, dcomp.oracles.Points, or dcomp.oracles.Active for a function."
        )
    return source


def budget_for(source: Evidence | Oracle, budget: int | None) -> int | None:
    """The lower of the method's budget and the oracle's own."""
    check_count("The budget", budget, optional=True)
    if budget is not None and isinstance(source, Evidence):
        raise InputError(
            "A budget limits the questions put to an oracle, and a table is used whole. Leave it out."
        )
    budgets = [budget, source._planned if isinstance(source, Active) else None]
    return min((limit for limit in budgets if limit is not None), default=None)


def need_oracle(source: object) -> Oracle:
    if not isinstance(source, Oracle):
        raise InputError(
            "4kal-active chooses its own questions, so it needs points, distances or an active oracle. "
            'For a table of answers, use 4kal, or pass `via="space"`.'
        )
    return source


def as_table(
    source: Evidence | Oracle, budget: int | None, random_state: int | None
) -> tuple[Comparisons, int]:
    """The table, or an oracle's answers to random questions; and how many questions that took."""
    if isinstance(source, Evidence):
        return source.answers, 0
    n = len(source.items)
    if budget is None and isinstance(source, Active):
        raise InputError("This linkage asks random questions, and the budget says how many. Set one.")
    # With ratings, a triplet needs raters of only three items, so far more are answered.
    kind = "quadruplet" if isinstance(source, MetricOracle | Active) else "triplet"
    kind = (source.kind if isinstance(source, Active) else None) or kind
    default = min(tuning.QUESTIONS_PER_PAIR * n * (n - 1) // 2, tuning.MOST_QUESTIONS)
    count = min(default if budget is None else budget, possible_questions(kind, n))
    _log.info(f"Asking {count:,} random {kind}s.")
    return source.sample(kind, count, random_state=random_state), count
