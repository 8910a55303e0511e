"""Scales in an evaluation and in a description."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.groups import Groups
from dcomp.data.table.ids import codes_of, index_for
from dcomp.errors import InputError
from dcomp.models.evaluation.sufficiency import Sufficiency
from dcomp.models.scales.model import LAPSE, ScaleModel

_RELIABLE = 0.9


@dataclass(frozen=True)
class ScalePredictor:
    """A scale's probabilities for an unknown rater, with the sides unknown, and given that the answer is no tie.

    With groups, it stands where a space's terms do: `judges` gives each row's group.

    Attributes:
        codes: the scale's item for each of the table's, or -1.
        groups, numbers: the table's groups, and the scale's number for each.
    """

    model: ScaleModel
    codes: Codes
    groups: Groups | None = None
    numbers: NDArray[np.int64] | None = None

    @property
    def carried(self) -> tuple[str, ...]:
        return self.model.entries.by

    @property
    def known(self) -> NDArray[np.bool_]:
        if self.carried:
            return self.codes >= 0
        return np.asarray(np.append(self.model.answers > 0, False)[self.codes])

    def for_table(self, table: Table) -> "ScalePredictor | None":
        if not self.carried:
            return None
        groups, numbers = self.model.entries.groups_of(table)
        return replace(self, groups=groups, numbers=numbers)

    def judges(self, block: Block) -> Codes:
        assert self.groups is not None
        return self.groups.codes(block)[:, None]

    def probabilities(
        self, first: Codes, second: Codes, *, farthest: bool = False, judges: Codes | None = None
    ) -> Doubles:
        """Of each row's two options: an item that is given twice, or a pair of levels."""
        from scipy.special import expit, ndtr

        model, ends = self.model, self.codes[np.stack([first, second])]
        if model.entries.keys is not None:
            if judges is None or self.numbers is None:
                raise InputError("This needs one scale for all answers. Fit it without `by=`.")
            ends = model.entries.of_items(self.numbers[judges], ends)
        parts = np.where(ends < 0, -1, model.parts[ends])
        linked = ((parts == parts[0, :, :1]) & (parts >= 0)).all(axis=(0, 2))
        appeal = model.scores[ends.min(axis=0)] - model.scores[ends.max(axis=0)] * model.of_levels
        leads = appeal - appeal[:, ::-1]
        lapse = model.by_rater[-1, LAPSE]
        chances = (1 - lapse) * (ndtr if model.of_levels else expit)(leads) + lapse / 2
        return np.asarray(np.where(linked[:, None], chances, np.nan))


def given_scores(scores: Any, items: pd.Index) -> Doubles:
    """By the table's codes, the numbers of a series, or of a frame's column "score" or only column. NaN if none."""
    if isinstance(scores, pd.DataFrame):
        scores = scores.set_index("item") if "item" in scores else scores
        scores = scores["score"] if "score" in scores else scores.squeeze(axis=1)
    if not isinstance(scores, pd.Series) or not pd.api.types.is_numeric_dtype(scores):
        raise InputError(
            "Preferences are predicted by a Scale, or by a series of numbers by item in which higher is better, "
            f"not by this {type(scores).__name__}. To fit one, use dcomp.Scale, or the command dcomp scale."
        )
    index_for(scores.index, len(scores))
    return np.asarray(
        np.append(scores.to_numpy(float, na_value=np.nan), np.nan)[codes_of(scores.index, items)]
    )


def minus_scores(scores: Doubles, first: Codes, second: Codes) -> Doubles:
    """In place of distances, of which the lowest is picked."""
    return np.asarray(-scores[first])


def enough_for_a_scale(model: ScaleModel, questions: int) -> Sufficiency:
    """The variance of the scores is that between the items, plus a noise that shrinks as 1 / answers."""
    if model.signal.verdict != "yes":
        cause = (
            "the answers look like guesses"
            if model.signal.verdict == "no"
            else "no signal has been found yet"
        )
        return Sufficiency(False, None, cause)
    answered = model.answers > 0
    between = 1 / model.prior
    noise = float(np.mean(1 / (1 / np.maximum(model.covariance.variances[answered], 1e-12) + model.prior)))
    more = noise / max(between - noise, 1e-12) * _RELIABLE / (1 - _RELIABLE)
    rule = (
        f"{_RELIABLE:.0%} of the spread of the scores is between items, not noise. Repeats count as questions"
    )
    if model.parts[answered].any():
        return Sufficiency(False, math.ceil(more * questions), f"{rule}, and answers must connect all items")
    return Sufficiency(more <= 1, math.ceil(more * questions), rule)
