"""From questions to a list that a survey tool can show: sides, catch trials, and each rater's part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcomp.data.oracles.judge import rotated
from dcomp.data.table.block import Codes
from dcomp.data.table.kinds import CANDIDATE, PURPOSE, RATER, SHOWN
from dcomp.data.table.purposes import CATCH, SHARED
from dcomp.models.design.questions import Questions, Random, uniform, width
from dcomp.models.design.sides import with_balanced_sides


class QuestionGroup(NamedTuple):
    """The questions of one purpose. A race names the item that each is about."""

    purpose: str
    questions: Questions
    candidates: Codes | None = None


class Budget(NamedTuple):
    """How a list's trials are spent: the catch trials and shared questions of each rater, and all others."""

    catch: int
    shared: int
    single: int

    @classmethod
    def of(cls, n_trials: int, n_raters: int, catch_share: float, shared_share: float) -> "Budget":
        each = n_trials // n_raters if n_raters else 0
        catch, shared = _part_of(each, catch_share), _part_of(each, shared_share) if n_raters > 1 else 0
        return cls(catch, shared, n_trials - n_raters * (catch + shared))


def _part_of(trials: int, share: float) -> int:
    return min(int(trials * share + 0.5), max(trials - 1, 0) // 2)


def trial_list(
    kind: str,
    ids: pd.Index,
    parts: Sequence[QuestionGroup],
    raters: pd.Index,
    n_catch: int,
    with_candidates: bool,
    random: Random,
) -> pd.DataFrame:
    """Each rater's trials together, in a random order. All get about the same number of each purpose."""
    n_raters, dealt = max(len(raters), 1), 0
    shown, owners, purposes, candidates = [], [], [], []
    for part in [*parts, QuestionGroup(CATCH, _catch_trials(kind, len(ids), n_catch * n_raters, random))]:
        count = len(part.questions)
        order = random.permutation(count)
        if part.purpose == CATCH:
            owner = np.arange(n_raters).repeat(n_catch)
            questions = rotated(part.questions, kind, np.arange(count) + random.integers(6))
        elif part.purpose == SHARED:
            owner = np.arange(n_raters).repeat(count)
            once = with_balanced_sides(part.questions, kind, len(ids), random)
            questions = rotated(np.tile(once, (n_raters, 1)), kind, owner)
        else:
            owner, dealt = (dealt + np.arange(count)) % n_raters, dealt + count
            questions = with_balanced_sides(part.questions[order], kind, len(ids), random)
        shown.append(questions)
        owners.append(owner)
        purposes.append(np.full(len(owner), part.purpose, object))
        candidates.append(np.full(len(owner), -1) if part.candidates is None else part.candidates[order])

    owner = np.concatenate(owners)
    order = np.lexsort([random.permutation(len(owner)), owner])
    frame = pd.DataFrame({RATER: raters[owner[order]]} if len(raters) else {})
    for name, codes in zip(SHOWN[kind], np.concatenate(shown)[order].T, strict=True):
        frame[name] = ids[codes]
    frame["choice"] = pd.Series([None] * len(frame), dtype=object)
    frame[PURPOSE] = pd.Series(np.concatenate(purposes)[order], dtype=str)
    if with_candidates:
        named = np.array([*ids.tolist(), None], object)
        frame[CANDIDATE] = pd.Series(named[np.concatenate(candidates)[order]], dtype=object)
    return frame


def _catch_trials(kind: str, n_items: int, count: int, random: Random) -> Questions:
    """Questions that show one item twice, so that only a careless answer can be wrong."""
    questions = uniform(kind, n_items, count, random).reshape(count, width(kind))
    questions[:, 1] = questions[:, 0]
    return questions
