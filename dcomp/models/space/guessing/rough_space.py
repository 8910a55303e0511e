"""A space that one task fits to a sample of raters' answers, and how well it predicts other answers.

The checks of raters need many fits, none of which is shown. So these skip the search for settings.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.accuracy import credit
from dcomp.base.statistics.sums import summable
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.kinds import KINDS, PREFERENCE, RATER, TRIAL, n_options
from dcomp.data.table.questions import Hashes, combined, trial_keys
from dcomp.data.table.resampling import Stream
from dcomp.models.scales import rough
from dcomp.models.space import fitting
from dcomp.models.space.guessing import tuning
from dcomp.models.space.posterior import Posterior

_ROWS_AT_ONCE = 2**16
_DEPTH_EDGES = np.convolve(tuning.DEPTHS, [0.5, 0.5], "valid")
N_SUMS = 4 + 2 * len(tuning.DEPTHS)


class PredictionSums(NamedTuple):
    """Sums by rater over the answers that a space predicted. With p for its probabilities of k options:

    Attributes:
        answers: their number.
        right: how many were the likeliest option.
        earned: the sum of p - 1/k for the option picked. A guesser expects 0, with the variance `due` / k.
        due: what a rater who never guesses expects to earn.
        offered, picked: by group of `tuning.DEPTHS` and rater, the options with p below 1/k, and the picks of them.
    """

    answers: Doubles
    right: Doubles
    earned: Doubles
    due: Doubles
    offered: Doubles
    picked: Doubles

    @classmethod
    def of(cls, sums: Doubles) -> "PredictionSums":
        return cls._make([*sums[:4], *np.split(sums[4:], 2)])


def raters_of(sample: Block) -> Codes:
    return np.asarray(sample.carried[RATER])


def coded(block: Block, raters: Codes) -> Block:
    """The block as this module takes it: with the raters' codes, and without the user's columns."""
    trials = {TRIAL: pa.array(trial_keys(block))} if TRIAL in block.carried else {}
    return Block(block.codes, block.counts, {RATER: pa.array(raters, pa.int32())} | trials)


def hashes_of(block: Block, kind: str) -> Hashes:
    return Stream("raters").hashes(block, kind)


def thinned(block: Block, kind: str, shares: Doubles) -> Block:
    """About these shares of each rater's questions."""
    if shares.min() >= 1:
        return block
    raters, bounds = raters_of(block), (np.minimum(shares, 1) * 2.0**63).astype(np.uint64)
    return block.take(combined(hashes_of(block, kind), raters) >> np.uint64(1) < bounds[raters])


def arranged(sample: Block, kind: str) -> fitting.Columns:
    sample = sample.take(sample.votes > 0)
    trials = trial_keys(sample) if TRIAL in sample.carried else None
    return fitting.arranged(
        kind, sample.codes, hashes_of(sample, kind), sample.counts, raters_of(sample), trials
    )


def fit(sample: Block, kind: str, n_items: int) -> Posterior | None:
    """The probabilities for a rater who never guesses. None if the sample is too small."""
    if kind == PREFERENCE:
        return (
            cast(Posterior, rough.RoughScale.of(sample, n_items))
            if len(sample) >= tuning.FEWEST_ROWS
            else None
        )
    if (
        len(sample) < tuning.FEWEST_ROWS
        or len((found := arranged(sample, kind))["codes"]) < tuning.FEWEST_ROWS
    ):
        return None
    rows = found["codes"], found["weights"], found["raters"]
    return replace(fitting.fit_arrays(fitting.rough_recipe, kind, n_items, *rows, seed=0), lapse=0.0)


def overlap_in(sample: Block, kind: str) -> float:
    """The triplets of a pick from n options vary together, as the pairs of a rank sum do: by (n + 1) / 3."""
    if kind == PREFERENCE:
        return rough.overlap_in(sample)
    return max(arranged(sample, kind)["codes"].shape[1] / 3, 1.0) if TRIAL in sample.carried else 1.0


def sum_predictions(block: Block, kind: str, space: Posterior | None, n_raters: int) -> NDArray[np.float64]:
    """The `PredictionSums` as one array, for adding up. Answers about an item that the space lacks get none."""
    each_row, chance = np.zeros((4, len(block))), 1 / n_options(kind)
    n_groups = len(tuning.DEPTHS)
    groups = np.full((n_options(kind), len(block)), n_groups, np.intp)
    for start in range(0, len(block), _ROWS_AT_ONCE) if space else ():
        assert space is not None
        some = slice(start, start + _ROWS_AT_ONCE)
        first, second = (
            np.column_stack([block.codes[at][some] for at in end])
            for end in zip(*KINDS[kind].offered, strict=True)
        )
        chances = space.probabilities(first, second, farthest=KINDS[kind].farthest).T
        known = ~np.isnan(chances).any(axis=0)
        predicted = [
            known,
            known * credit(chances),
            chances[0] - chance,
            np.square(chances).sum(axis=0) - chance,
        ]
        each_row[:, some] = summable(np.nan_to_num(predicted))
        depths = np.log(chance / (1 - chance) * np.maximum(1 / np.maximum(chances, 1e-9) - 1, 1e-9))
        groups[:, some] = np.where(depths > 0, np.digitize(depths, _DEPTH_EDGES), n_groups)
    raters, size = raters_of(block), (n_groups + 1) * n_raters
    by_option = np.array([np.bincount(each * n_raters + raters, block.votes, size) for each in groups])
    by_option = by_option.reshape(len(groups), -1, n_raters)[:, :n_groups]
    sums = [np.bincount(raters, block.votes * each, n_raters) for each in each_row]
    return np.vstack([sums, by_option.sum(axis=0), by_option[0]], dtype=float)
