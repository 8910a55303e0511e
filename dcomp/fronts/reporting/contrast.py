"""What differs between the values of a column, in a form that one sentence can hold."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcomp.data.table.ids import codes_of
from dcomp.models.differences.design import LEVEL
from dcomp.models.differences.result import Differences

WEIGHT = "weight"
_ITEMS_AN_END = 2
# A smaller ratio is no news, even where it is beyond chance.
_LEAST_RATIO = 1.15


class Contrast(NamedTuple):
    """A dimension, by the codes of the items at its two ends."""

    highest: list[int]
    lowest: list[int]


class Extremes(NamedTuple):
    """The values that weigh that dimension most and least, and the ratio of their weights."""

    most: object
    least: object
    ratio: float


def with_contrast(differences: Differences, items: pd.Index) -> tuple[Differences, Contrast | None]:
    """If weights differ, the dimension on which they differ most. `values` gains each one's weight on it.

    A narrow dimension's weights vary most by chance, and matter least. So their spread counts by its share.
    It is that of their logarithms, since a weight of 1/2 departs as far as one of 2.
    """
    if differences.p_values["dimensions"] > LEVEL:
        return differences, None
    space, weights, answers = differences.space, differences.weights, differences.values["answers"]
    deviations = np.log(weights) - np.average(np.log(weights), axis=0, weights=answers)
    spread = np.average(np.square(deviations), axis=0, weights=answers) * space.dimensions_["share"]
    weighted = dataclasses.replace(
        differences, values=differences.values.assign(weight=weights[spread.idxmax()])
    )
    codes = codes_of(items, space.embedding_[spread.idxmax()][space.well_answered_].sort_values().index)
    codes = codes[codes >= 0].tolist()
    if extremes(weighted).ratio < _LEAST_RATIO or len(codes) < 2 * _ITEMS_AN_END:
        return differences, None
    return weighted, Contrast(codes[::-1][:_ITEMS_AN_END], codes[:_ITEMS_AN_END])


def extremes(differences: Differences) -> Extremes:
    weights = differences.values[WEIGHT]
    return Extremes(weights.idxmax(), weights.idxmin(), float(weights.max() / weights.min()))
