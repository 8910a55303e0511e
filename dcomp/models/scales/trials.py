"""Best-worst trials and rankings. Their rows are the pairs that they imply, which do not vary independently."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.groups import Labels
from dcomp.data.table.kinds import RATER, TIE, TRIAL
from dcomp.data.table.questions import trial_keys
from dcomp.data.table.tally import number_groups
from dcomp.data.table.ties import tied_rows


class TrialSums(NamedTuple):
    """The trials of each item and each rater, and what one of their pairs counts for.

    Attributes:
        weight: the variance of the items' slopes if pairs were independent, over that with each trial taken whole.
    """

    by_item: Doubles
    by_rater: Doubles
    weight: float


def sum_trials(table: Table, raters: Labels | None, scores: Doubles) -> TrialSums:
    """No trial of the table may lie in two partitions."""
    carried = [TRIAL, *(name for name in (RATER, TIE) if name in table.carried)]
    parts = map_blocks(
        table,
        "sum-trials",
        _sums,
        Shared(raters, "raters").node(),
        Shared(scores, "scores").node(),
        carried=carried,
    )
    total = compute(tree_reduce("sum-trials", sum, parts), "Summing trials")
    singly, together = total[-2:]
    return TrialSums(
        total[: len(scores)], total[len(scores) : -2], min(singly / together, 1.0) if together else 1.0
    )


def _sums(block: Block, raters: Labels | None, scores: Doubles) -> Doubles:
    from scipy.special import expit

    (winner, loser), tied = block.codes, tied_rows(block)
    rater = raters.codes(block) if raters else np.zeros(len(block), np.int32)
    trial, trials = number_groups([np.unique(trial_keys(block), return_inverse=True)[1], rater, tied])
    # Equal trials share their key, so a trial was answered as often as each of its distinct pairs.
    pair, rows = number_groups([trial, winner, loser])
    votes = np.bincount(pair, block.votes, len(rows))
    slopes = expit(scores[loser[rows]] - scores[winner[rows]]) - tied[rows] / 2
    items = np.append(winner[rows], loser[rows])
    member, members = number_groups([np.tile(trial[rows], 2), items])
    copies, trial_copies = np.zeros(len(members)), np.zeros(len(trials))
    np.maximum.at(copies, member, np.tile(votes, 2))
    np.maximum.at(trial_copies, trial[rows], votes)
    totals = np.bincount(member, np.append(votes * slopes, -votes * slopes), len(members))
    return np.concatenate(
        [
            np.bincount(items[members], copies, len(scores)),
            np.bincount(rater[trials], trial_copies, len(raters) if raters else 1),
            [2 * votes @ slopes**2, np.sum(totals**2 / np.maximum(copies, 1))],
        ]
    )
