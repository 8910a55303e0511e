"""`dcomp.rater_quality`: who answered carelessly."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.errors import InputError, check_type
from dcomp.quality.repeats import ballots_by_question, share_to_examine
from dcomp.runtime.tasks import compute, task, tree_reduce
from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.graph import map_blocks
from dcomp.table.groups import Labels, find_labels
from dcomp.table.ids import codes_of, sorted_index
from dcomp.table.kinds import CHOICES, POSITION, RATER, n_options
from dcomp.table.purposes import lacks_random_share, random_share
from dcomp.table.shuffle import Columns
from dcomp.table.tally import number_groups, tally

# A concern must be both this large and this many standard errors, so that few answers raise none.
_FAILED_SHARE, _AGREEMENT_GAP, _POSITION_GAP = 0.2, 0.1, 0.2
_STANDARD_ERRORS = 3


def rater_quality(answers: Comparisons, *, exact: bool = False) -> pd.DataFrame:
    """A row for each rater, the most doubtful first. `exact` is as in `describe`.

    Columns:
        answers: their votes, without catch trials.
        catch_trials, failed_catch_trials: trials that repeat an item, and those answered impossibly.
        agreement: over the `compared` votes on questions that others answered too, the mean share of
            the others who picked the same.
        position, position_share: the option, from 1, that they picked most, and how often. Missing
            unless the source tells how the options were shown.
        concerns: which of these stand out, in words.
    """
    check_type(answers, Comparisons, "a table from dcomp.read or Comparisons.from_frame")
    if RATER not in answers.carried:
        raise InputError("The table does not say who answered. Name the column with `rater=`.")
    if answers.asked != CHOICES:
        answers = answers.to_kind(answers.asked)
    options, raters = n_options(answers.kind), find_labels(answers, RATER)
    carried = [name for name in (RATER, POSITION) if name in answers.carried]
    # On a chosen question, even a careful rater may disagree with others, or fall back on one side.
    fair = random_share(answers, with_shared=True)
    picks, all_picks = (
        map_blocks(each, "count-positions", partial(_count_picks, options), raters, carried=carried)
        for each in (fair, answers)
    )
    gathered = ballots_by_question(fair, share_to_examine(fair, exact), raters)
    agreements = [task("compare-raters", partial(_compare, options), part, raters) for part in gathered]
    totals = [tree_reduce("add-raters", sum, parts) for parts in (picks, agreements)]
    everything = totals[0] if fair is answers else tree_reduce("add-raters", sum, all_picks)
    found, given, picked, (agreeing, compared) = compute((raters, everything, *totals), "Checking raters")

    # A rater may have met nothing but catch trials.
    everyone = sorted_index([*found.index, *answers.catch_trials]).rename(RATER)

    def for_everyone(ids: Any, values: NDArray[Any]) -> NDArray[Any]:
        spread = np.zeros((len(everyone), *values.shape[1:]), values.dtype)
        spread[codes_of(everyone, ids)] = values[: len(ids)]
        return spread

    picked, agreeing, compared = (
        for_everyone(found.index, values) for values in (picked, agreeing, compared)
    )
    catches = for_everyone(list(answers.catch_trials), np.array([*answers.catch_trials.values(), (0, 0)]))
    placed = picked[:, 1:].sum(axis=1)
    with np.errstate(invalid="ignore"):
        frame = pd.DataFrame(
            {
                "answers": for_everyone(found.index, given).sum(axis=1),
                "catch_trials": catches[:, 0],
                "failed_catch_trials": catches[:, 1],
                "agreement": agreeing / compared,
                "compared": compared.astype(np.int64),
                "position": pd.arrays.IntegerArray(picked[:, 1:].argmax(axis=1) + 1, placed == 0),
                "position_share": picked[:, 1:].max(axis=1) / placed,
            },
            index=everyone,
        )
    concerns = _concerns(frame, placed, options)
    if lacks_random_share(answers):
        concerns["prefers one position"] = False
        concerns["disagrees with others"] = False
    frame["concerns"] = [", ".join(concerns.columns[raised]) for raised in concerns.to_numpy()]
    return frame.iloc[np.lexsort([frame["agreement"], -concerns.sum(axis=1)])]


def _count_picks(options: int, block: Block, raters: Labels) -> NDArray[np.int64]:
    """Each rater's votes by position, with those of unknown position first."""
    picks = np.zeros((len(raters), options + 1), np.int64)
    known = POSITION in block.carried and block.carried[POSITION].type == "int8"
    position = np.asarray(block.carried[POSITION].fill_null(0)) if known else 0
    np.add.at(picks.ravel(), raters.codes(block).astype(np.intp) * (options + 1) + position, block.votes)
    return picks


def _compare(options: int, part: Columns, raters: Labels) -> NDArray[np.float64]:
    """For each rater, the summed agreement of their votes with other raters', and the number of those votes."""
    own = tally(part, options)
    assert own.labels is not None
    question, first = number_groups(own.items)
    everyone = np.zeros((len(first), options), np.int64)
    np.add.at(everyone, question, own.votes)
    others = (everyone[question] - own.votes).astype(np.float64)
    agreeing = (own.votes * others).sum(axis=1) / np.maximum(others.sum(axis=1), 1)
    compared = own.votes.sum(axis=1) * others.any(axis=1)
    return np.array([np.bincount(own.labels, sums, len(raters)) for sums in (agreeing, compared)])


def _concerns(frame: pd.DataFrame, placed: NDArray[np.int64], options: int) -> pd.DataFrame:
    def stands_out(gap: pd.Series, least: float, trials: Any) -> pd.Series:
        # A share's standard deviation is at most a half.
        return (gap >= least) & (gap * np.sqrt(trials) >= _STANDARD_ERRORS / 2)

    failed, usual = frame["failed_catch_trials"], frame["agreement"].dropna().median()
    return pd.DataFrame(
        {
            "fails catch trials": (failed >= 2) & (failed >= _FAILED_SHARE * frame["catch_trials"]),
            "disagrees with others": stands_out(
                usual - frame["agreement"], _AGREEMENT_GAP, frame["compared"]
            ),
            "prefers one position": stands_out(frame["position_share"] - 1 / options, _POSITION_GAP, placed),
        }
    )
