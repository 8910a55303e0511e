"""Answers beside the common space: their probabilities under given terms, and their score vectors."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import padded, widened
from dcomp.data.table.block import Codes, frozen
from dcomp.models.space.likelihood import SOFTENING, Choices
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import scores_and_factors
from dcomp.models.space.terms.kernels import (
    FIRST_WEIGHT,
    LAPSE,
    SHARPNESS,
    Odds,
    PersonalSpaces,
    add_offset_sums,
    add_term_sums,
    pair_values,
)

# No answer is held impossible, and no rater a sure guesser.
_LAPSE_BOUNDS = 1e-4, 1 - 1e-4


class Residuals:
    """Choices whose codes are rows of the posterior, each with its rater's lapse rate.

    The methods take `logs` with a row for each owner, and `owners` with one for each choice. Weights that `logs`
    lacks are 1. The doubt about the items' places is always that of the common space.
    """

    def __init__(self, choices: Choices, common: Posterior, lapses: Doubles) -> None:
        self.choices = choices._replace(
            codes=frozen(choices.codes, np.int32),
            weights=frozen(choices.weights, np.float32),
            raters=frozen([], np.int32),
            pairs=frozen(choices.pairs, np.int32),
        )
        self.means, self.variances = (frozen(each, np.float32) for each in common.in_lanes)
        self.link = common.link
        means, variances = common.in_lanes
        factors = scores_and_factors(choices.codes, choices.pairs, means, variances, self.link)[1]
        self._scales = (choices.sign * factors).astype(np.float32)
        self._lapse_odds = (1 / (1 - np.clip(lapses, *_LAPSE_BOUNDS)) - 1).astype(np.float32)
        self._offered = np.ascontiguousarray(choices.codes[:, choices.pairs[:, 1]].T >= 0)

    def __len__(self) -> int:
        return len(self._scales)

    def part(self, rows: slice) -> Self:
        part, choices = copy.copy(self), self.choices
        part.choices = choices._replace(codes=choices.codes[rows], weights=choices.weights[rows])
        part._scales, part._lapse_odds, part._offered = (
            self._scales[rows],
            self._lapse_odds[rows],
            self._offered[:, rows],
        )
        return part

    def blurred(self, length: float) -> Self:
        """The same choices, as if each item were off its place by about this length."""
        used = self.variances.any(axis=0)
        variances = self.variances + used * np.float32(length**2 / used.sum())
        blurred, choices = copy.copy(self), self.choices
        factors = scores_and_factors(choices.codes, choices.pairs, self.means, variances, self.link)[1]
        blurred._scales = (choices.sign * factors).astype(np.float32)
        return blurred

    def spaces(
        self, logs: Doubles, owners: Codes, cells: Codes | None = None, offsets: Floats | None = None
    ) -> PersonalSpaces:
        weights = np.ones((len(logs), self.means.shape[1]), np.float32)
        weights[:, : logs.shape[1] - FIRST_WEIGHT] = np.exp(logs[:, FIRST_WEIGHT:])
        return PersonalSpaces(
            self.means,
            self.variances,
            self.link.dot,
            frozen(owners, np.int32),
            frozen(weights, np.float32),
            frozen(np.zeros((0, 0)) if cells is None else cells, np.int32),
            frozen(np.zeros((0, 0)) if offsets is None else offsets, np.float32),
        )

    def scales_and_lapses(self, logs: Doubles, owners: Codes) -> tuple[Floats, Floats]:
        """By row: the factor on its similarities, and its lapse rate."""
        gains = (self.link.gain * np.exp(logs[:, SHARPNESS])).astype(np.float32)
        odds = self._lapse_odds * np.exp(logs[:, LAPSE]).astype(np.float32)[owners]
        return self._scales * gains[owners], odds / (1 + odds)

    def odds(self, logs: Doubles, spaces: PersonalSpaces) -> Odds:
        link, offered = self.link, self._offered
        values = pair_values(self.choices.codes, self.choices.pairs, spaces)
        values[~offered] = 0
        scales, lapses = self.scales_and_lapses(logs, spaces.owners)
        if link.dot:
            scores, slopes = values * scales, offered * scales
        else:
            values += SOFTENING
            scores = np.exp(np.log(values) * link.power) * (offered * (scales / -link.power))
            slopes = np.asarray(scores * link.power / values, np.float32)
        ranked = np.where(offered, scores, -np.inf)
        attentive = np.exp(ranked - ranked.max(axis=0))
        attentive /= attentive.sum(axis=0)
        chances = (1 - lapses) * attentive + offered * (lapses / offered.sum(axis=0, dtype=np.float32))
        return Odds(
            *(np.ascontiguousarray(each, np.float32) for each in (scores, slopes, attentive, chances, lapses))
        )

    def term_sums(self, logs: Doubles, owners: Codes) -> tuple[Doubles, Doubles]:
        """Each owner's score and matrix of information for the terms in `logs`."""
        (n_owners, n_terms), spaces = logs.shape, self.spaces(logs, owners)
        score, information = np.zeros(logs.shape), np.zeros((n_owners, n_terms, padded(n_terms)), np.float32)
        add_term_sums(self.choices, spaces, self.odds(logs, spaces), score, information)
        return score, information[:, :, :n_terms].astype(float)

    def offset_sums(self, logs: Doubles, owners: Codes, cells: Codes, offsets: Floats) -> list[Floats]:
        """By cell from 1 and dimension: the score, the information, and the sum of the rows' squared scores."""
        with_none = widened(np.pad(offsets, [(1, 0), (0, 0)]))
        spaces, sums = (
            self.spaces(logs, owners, cells, with_none),
            np.zeros((3, *with_none.shape), np.float32),
        )
        add_offset_sums(self.choices, spaces, self.odds(logs, spaces), *sums)
        return list(sums[:, 1:, : offsets.shape[1]])

    def item_scores(self, odds: Odds, answer: int, n_axes: int) -> Floats:
        """By row, column and axis: the score for that item's coordinate, had this option been picked."""
        scores = np.zeros((*self.choices.codes.shape, n_axes), np.float32)
        for (left, right), x, y, pull in self._derivatives(odds, answer, n_axes):
            scores[:, left] += pull * (y if self.link.dot else 2 * (x - y))
            scores[:, right] += pull * (x if self.link.dot else 2 * (y - x))
        return scores

    def metric_scores(self, odds: Odds, answer: int, n_axes: int) -> Floats:
        """Likewise, for the upper triangle of a matrix M that makes x'My of x'y. It weighs any directions."""
        one, two = np.triu_indices(n_axes)
        scores = np.zeros((len(one), len(self)), np.float32)
        for _, *ends, pull in self._derivatives(odds, answer, n_axes):
            x, y = (
                np.ascontiguousarray(each.T) for each in (ends if self.link.dot else [ends[0] - ends[1]] * 2)
            )
            pulled = x * pull.T
            scores += (
                (pulled[one] * y[two] + pulled[two] * y[one]) / 2 if self.link.dot else pulled[one] * y[two]
            )
        return scores.T

    def _derivatives(self, odds: Odds, answer: int, n_axes: int) -> Iterator[tuple[NDArray[Any], ...]]:
        """For each option: its columns, its two items, and the derivative of the log likelihood by its value."""
        meant = (1 - odds.lapses) * odds.attentive[answer] / np.maximum(odds.chances[answer], 1e-30)
        means = self.means[:, :n_axes]
        for option, columns in enumerate(self.choices.pairs):
            pull = meant * ((option == answer) - odds.attentive[option]) * odds.slopes[option]
            x, y = (means[self.choices.codes[:, column]] for column in columns)
            yield columns, x, y, (pull * self.choices.weights)[:, None]
