"""A scale that one task fits to a sample of preferences, for the checks of raters."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.kinds import PREFERENCE, TRIAL
from dcomp.data.table.parts import Parts
from dcomp.data.table.questions import trial_keys
from dcomp.data.table.tally import number_groups
from dcomp.models.scales.cells import Sums, Tallying, as_cells
from dcomp.models.scales.information import SIDE, Terms
from dcomp.models.scales.solver import fit_scores


class RoughScale(NamedTuple):
    scores: Doubles
    parts: Codes

    @classmethod
    def of(cls, sample: Block, n_items: int) -> "RoughScale":
        """It has a prior, and no other term."""
        tallying, linked = Tallying(PREFERENCE, n_items), Parts(np.arange(n_items, dtype=np.int32))
        linked.add(sample)
        sums = Sums(n_items, 1, as_cells(tallying.piece(tallying.ballots(False, sample.carrying([]), None))))
        terms, parts = Terms(weight=1 / overlap_in(sample)), np.unique(linked.roots, return_inverse=True)[1]
        # No cell is in this fold, but a fit that leaves one out settles for few digits.
        return cls(fit_scores(sums, terms, parts, left_out=1)[0].point[:SIDE], linked.roots)

    def probabilities(self, first: Codes, second: Codes, *, farthest: bool = False) -> Doubles:
        """As a posterior's, for the two options of each row. Items that the sample does not link get NaN."""
        from scipy.special import softmax

        linked = self.parts[first[:, :1]] == self.parts[first[:, 1:]]
        return np.asarray(np.where(linked, softmax(self.scores[first], axis=1), np.nan))


def overlap_in(sample: Block) -> float:
    """How many rows count as one independent answer. The pairs of a ranking of n items overlap by (n + 1) / 3."""
    if TRIAL not in sample.carried or not len(sample):
        return 1.0
    keys, trial = np.unique(trial_keys(sample), return_inverse=True)
    n_members = len(number_groups([np.tile(trial, 2), np.concatenate(sample.codes)])[1])
    return (n_members / len(keys) + 1) / 3
