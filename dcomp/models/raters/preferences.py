"""What the checks of raters need to know about preferences: a tie picks nothing, and a ranking is one answer."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.groups import Labels
from dcomp.data.table.kinds import RATER
from dcomp.data.table.shuffle import shuffled
from dcomp.models.scales.trials import sum_trials


def answers_by_rater(answers: Comparisons, raters: Labels) -> NDArray[np.int64]:
    if answers.has_trials:
        total = sum_trials(shuffled(answers), raters, np.zeros(len(answers.items))).by_rater
    else:
        parts = map_blocks(answers, "count-raters", _votes, Shared(raters, "raters").node(), carried=[RATER])
        total = compute(tree_reduce("count-raters", sum, parts))
    return np.asarray(np.rint(total), np.int64)


def _votes(block: Block, raters: Labels) -> NDArray[np.floating]:
    return np.asarray(np.bincount(raters.codes(block), block.votes, len(raters)), float)
