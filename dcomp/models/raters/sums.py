"""The passes over a table that leave sums by rater: one to count and to sample, and one to compare."""

from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels, find_labels
from dcomp.data.table.kinds import POSITION, RATER, n_options
from dcomp.data.table.purposes import random_share
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, number_groups, tally
from dcomp.models.evaluation.repeats import gather_examined, share_to_examine, to_examine, without_singles
from dcomp.models.raters import attention, tuning
from dcomp.models.raters.attention import Attention, Mask
from dcomp.models.raters.rough_space import PredictionSums, coded, raters_of, thinned
from dcomp.models.raters.times import sum_times
from dcomp.models.space.posterior import Posterior

Counts = NDArray[np.int64]


class RaterSums(NamedTuple):
    """Arrays by the code that `raters` gives. The last code stands for rows without a rater.

    Attributes:
        picks: the votes by position, with those of unknown position first.
        agreeing, compared: the summed agreement of votes with other raters', and the number of those votes.
        timed, log_times: see `sum_times`.
        sample: the `share` of the rows that the spaces were fitted to.
    """

    raters: Labels
    rows: Counts
    votes: Counts
    picks: Counts
    agreeing: Doubles
    compared: Doubles
    timed: Doubles
    log_times: Doubles
    attention: Attention
    sample: Block
    share: float


def sum_by_rater(answers: Comparisons, times: str | None, exact: bool) -> RaterSums:
    kind, options, n_items = answers.kind, n_options(answers.kind), len(answers.items)
    raters = compute(find_labels(answers, RATER), "Listing raters")
    labels, share = Shared(raters), attention.share_to_fit(answers.n_rows, n_items, exact)
    (rows, votes), sample = _count_and_sample(answers, labels, np.full(len(raters), share))

    # On a chosen question, even a careful rater may disagree with others, or fall back on one side.
    fair, folds = random_share(answers, with_shared=True), attention.deal(rows, share)
    examined, dealt = share_to_examine(fair, exact), Shared(folds).node()
    spaces = attention.others_spaces(Shared(sample).node(), dealt, folds.max() + 1, kind, n_items)
    carried = [name for name in (RATER, POSITION, times) if name in answers.carried]
    looks = map_blocks(
        fair,
        "predict-raters",
        partial(_look, kind, times, examined),
        labels.node(),
        Shared(attention.shares_to_predict(rows, exact)).node(),
        dealt,
        *spaces,
        carried=list(dict.fromkeys([*map(str, carried), *question_columns(fair)])),
    )
    listed, *sums = ([task("pick-part", itemgetter(at), look) for look in looks] for at in range(4))
    gathered = gather_examined(fair, listed, examined, labelled=True)
    sums.append([task("compare-raters", partial(_compare, options, len(raters)), part) for part in gathered])
    # BLAS threads would spin beside Dask's, and round their sums by their number.
    with threadpool_limits(1, "blas"):
        picks, (timed, log_times), predicted, (agreeing, compared) = compute(
            [tree_reduce("add-raters", sum, parts) for parts in sums], "Checking raters"
        )
    found = Attention(PredictionSums(*predicted), options, attention.overlap_in(sample, kind))
    return RaterSums(raters, rows, votes, picks, agreeing, compared, timed, log_times, found, sample, share)


def sample_of(answers: Comparisons, sums: RaterSums, raters: Mask) -> Block:
    """A bounded sample of these raters' rows. It takes a pass only if the first sample has too few."""
    enough = max(tuning.SUSPECT_ROWS_AN_ITEM * len(answers.items), tuning.ROWS_A_SUSPECT * raters.sum())
    if sums.share == 1 or sums.share * sums.rows[raters].sum() >= enough:
        return sums.sample.take(raters[raters_of(sums.sample)])
    shares = raters * (attention.MOST_ROWS_TO_FIT / raters.sum() / np.maximum(sums.rows, 1))
    return _count_and_sample(answers, Shared(sums.raters), shares)[1]


def _count_and_sample(answers: Comparisons, labels: Shared, shares: Doubles) -> tuple[Counts, Block]:
    work, carried = partial(_count, answers.kind), [RATER, *question_columns(answers)]
    parts: list[Delayed] = map_blocks(
        answers, "sample-raters", work, labels.node(), Shared(shares).node(), carried=carried
    )
    counts, sample = compute(tree_reduce("sample-raters", _added, parts), "Sampling raters")
    return counts, sample


def _count(kind: str, block: Block, raters: Labels, shares: Doubles) -> tuple[Counts, Block]:
    """Each rater's rows and votes, and a sample."""
    codes = raters.codes(block)
    counts = np.tile(np.bincount(codes, minlength=len(raters)), (2, 1))
    if block.counts is not None:
        np.add.at(counts[1], codes, block.counts - 1)
    return counts, thinned(coded(block, codes), kind, shares)


def _added(parts: list[tuple[Counts, Block]]) -> tuple[Counts, Block]:
    counts, samples = zip(*parts, strict=True)
    return np.sum(counts, axis=0), Block.joined(samples)


def _look(
    kind: str,
    times: str | None,
    examined: float,
    block: Block,
    raters: Labels,
    shares: Doubles,
    folds: NDArray[np.intp],
    *spaces: Posterior | None,
) -> tuple[Columns, Counts, Doubles, Doubles]:
    codes = raters.codes(block)
    whole = coded(block, codes)
    asked = to_examine(whole, kind, examined)
    timed = {} if times is None else {"time": block.carried[times]}
    some = thinned(Block(whole.codes, whole.counts, whole.carried | timed), kind, shares)
    return (
        ballots(asked, kind, raters_of(asked)),
        _count_picks(block, codes, len(raters), n_options(kind)),
        sum_times(some, times and "time", raters_of(some), len(raters)),
        attention.predict_by_others(some.carrying([RATER]), kind, folds, spaces),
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
