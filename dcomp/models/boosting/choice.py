"""Which way `via="auto"` goes. docs/classification.md gives the rule and the measurements behind it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from dcomp.errors import counted
from dcomp.models.boosting.class_labels import LabelledItems
from dcomp.models.boosting.trial import AnswersTrial, HeldOut
from dcomp.models.evidence.via import Way

_MOST_UNKNOWN = 0.2
_FAIR_SHARE = 0.05
# A table is dense with any of these shares of the questions, if each item then has so many answers.
_DENSE = ((_FAIR_SHARE, 250), (0.25, 40))
# With a fair share of the questions, and with any.
_GOOD_ACCURACY, _BEST_ACCURACY = 0.95, 0.98
_FEWEST_HELD_OUT = 16


class Density(NamedTuple):
    """Of the questions that put a training item against two with different labels: the share answered."""

    share: float
    answers_per_item: float

    @classmethod
    def of(cls, n_answers: int, training: LabelledItems) -> Density:
        n_items = len(training.codes)
        return cls(n_answers / max(training.differing_pairs() * (n_items - 2), 1), n_answers / n_items)


def staying(trial: AnswersTrial, density: Density) -> Way | None:
    """The answers' way, if the trial shows that a space is not worth fitting."""
    held = trial.held_out
    if trial.unknown > _MOST_UNKNOWN:
        return None
    if any(density.share >= share and density.answers_per_item >= least for share, least in _DENSE):
        return Way("answers", f"the table is dense, and a trial {_result(held)}")
    wanted = _GOOD_ACCURACY if density.share >= _FAIR_SHARE else _BEST_ACCURACY
    if held.accuracy >= wanted and len(held.codes) >= _FEWEST_HELD_OUT:
        return Way("answers", f"a trial on them {_result(held)}")
    return None


def better(trial: AnswersTrial, density: Density, through_space: HeldOut) -> Way:
    """On a sparse table the space is nearly always better, so the answers must win by more than luck."""
    held = trial.held_out
    _, ours, theirs = np.intersect1d(held.codes, through_space.codes, return_indices=True)
    wins = held.hits[ours].astype(int) - through_space.hits[theirs]
    luck = 0 if density.share >= _FAIR_SHARE else 2 * math.sqrt(np.abs(wins).sum()) + 1
    if trial.unknown <= _MOST_UNKNOWN and len(wins) >= _FEWEST_HELD_OUT and wins.sum() >= luck:
        return Way(
            "answers",
            f"a trial on them {_result(held)}, and one through a space {through_space.accuracy:.0%}",
        )
    reason = f"a trial {_result(through_space)}, and one by the answers alone {held.accuracy:.0%}"
    if trial.unknown > _MOST_UNKNOWN:
        reason += f", with up to {trial.unknown:.0%} of the items unknown"
    return Way("space", reason)


def _result(held: HeldOut) -> str:
    return f"labelled {held.accuracy:.0%} of {counted(len(held.codes), 'held-out item')} correctly"
