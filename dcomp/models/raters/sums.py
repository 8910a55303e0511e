"""The pass over a table that sums, by rater, what needs no space: positions, times and agreement."""

from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels
from dcomp.data.table.kinds import POSITION, RATER, n_options
from dcomp.data.table.purposes import random_share
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, number_groups, tally
from dcomp.models.evaluation.repeats import gather_examined, share_to_examine, to_examine, without_singles
from dcomp.models.raters.times import sum_times
from dcomp.models.space.guessing import Guessing, coded, raters_of, shares_to_predict, thinned

Counts = NDArray[np.int64]


class RaterSums(NamedTuple):
    """Arrays by the codes of `Guessing`.

    Attributes:
        picks: the votes by position, with those of unknown position first.
        agreeing, compared: the summed agreement of votes with other raters', and the number of those votes.
        timed, log_times: see `sum_times`.
    """

    picks: Counts
    agreeing: Doubles
    compared: Doubles
    timed: Doubles
    log_times: Doubles


def sum_by_rater(answers: Comparisons, guessing: Guessing, times: str | None, exact: bool) -> RaterSums:
    # On a chosen question, even a careful rater may disagree with others, or fall back on one side.
    fair = random_share(answers, with_shared=True)
    examined = share_to_examine(fair, exact)
    carried = [name for name in (RATER, POSITION, times) if name in answers.carried]
    looks = map_blocks(
        fair,
        "count-raters",
        partial(_look, answers.kind, times, examined),
        Shared(guessing.raters, "raters").node(),
        Shared(shares_to_predict(guessing.rows, exact), "shares").node(),
        carried=list(dict.fromkeys([*map(str, carried), *question_columns(fair)])),
    )
    listed, *sums = ([task("pick-part", itemgetter(at), look) for look in looks] for at in range(3))
    compare = partial(_compare, n_options(answers.kind), len(guessing.raters))
    gathered = gather_examined(fair, listed, examined, labelled=True)
    sums.append([task("compare-raters", compare, part) for part in gathered])
    picks, (timed, log_times), (agreeing, compared) = compute(
        [tree_reduce("add-raters", sum, parts) for parts in sums], "Checking raters"
    )
    return RaterSums(picks, agreeing, compared, timed, log_times)


def _look(
    kind: str, times: str | None, examined: float, block: Block, raters: Labels, shares: Doubles
) -> tuple[Columns, Counts, Doubles]:
    codes = raters.codes(block)
    whole = coded(block, codes)
    asked = to_examine(whole, kind, examined)
    timed = {} if times is None else {"time": block.carried[times]}
    some = thinned(Block(whole.codes, whole.counts, whole.carried | timed), kind, shares)
    return (
        ballots(asked, kind, raters_of(asked)),
        _count_picks(block, codes, len(raters), n_options(kind)),
        sum_times(some, times and "time", raters_of(some), len(raters)),
    )


def _count_picks(block: Block, codes: NDArray[Any], n_raters: int, options: int) -> Counts:
    picks = np.zeros((n_raters, options + 1), np.int64)
    if POSITION in block.carried and block.carried[POSITION].type == "int8":
        position = np.asarray(block.carried[POSITION].fill_null(0))
        np.add.at(picks.ravel(), codes.astype(np.intp) * (options + 1) + position, block.votes)
    return picks


def _compare(options: int, n_raters: int, part: Columns) -> Doubles:
    own = tally(without_singles(part), options)
    assert own.labels is not None
    question, first = number_groups(own.items)
    everyone = np.zeros((len(first), options), np.int64)
    np.add.at(everyone, question, own.votes)
    others = (everyone[question] - own.votes).astype(np.float64)
    agreeing = (own.votes * others).sum(axis=1) / np.maximum(others.sum(axis=1), 1)
    compared = own.votes.sum(axis=1) * others.any(axis=1)
    return np.array([np.bincount(own.labels, sums, n_raters) for sums in (agreeing, compared)], float)
