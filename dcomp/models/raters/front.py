"""`dcomp.rater_quality`: who answered carelessly."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.data.table.kinds import CHOICES, PREFERENCE, RATER
from dcomp.data.table.purposes import lacks_random_share
from dcomp.data.table.ties import decided
from dcomp.errors import InputError, warn
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.raters.concerns import (
    CATCHES,
    DISAGREES,
    FAST,
    GUESSING,
    MINORITY,
    ONE_POSITION,
    OPPOSITE,
    Thresholds,
    by_counts,
    in_words,
)
from dcomp.models.raters.preferences import answers_by_rater
from dcomp.models.raters.sums import RaterSums, sum_by_rater
from dcomp.models.raters.times import time_column
from dcomp.models.space.guessing import Attention, Mask, guessing_in


@plain_numbers
def rater_quality(
    answers: Comparisons | Evidence,
    *,
    exact: bool = False,
    times: str | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """A row for each rater, the most doubtful first. docs/raters.md explains the checks.

    It takes no `space=`, because a rater must be judged by a space that has not seen their answers.

    Args:
        answers: a table that says who answered.
        exact: use every answer of a huge table, and not a sample.
        times: the carried column of response times. By default, one with a usual name such as rt.
        thresholds: other values for some of "catches", "attention", "agreement", "position", "time" and "errors".

    Returns:
        A frame indexed by rater, with these columns.

        - `answers`: their votes, without catch trials.
        - `catch_trials`, `failed_catch_trials`: trials that repeat an item, and those answered impossibly.
        - `agreement`: over the `compared` votes on questions that others answered too, the mean share of the
          others who picked the same.
        - `position`, `position_share`: the option, from 1, that they picked most, and how often. Missing unless
          the source tells how the options were shown.
        - `concerns`: which checks stand out, as fixed phrases.
        - `accuracy`, `accuracy_low`, `accuracy_high`: the share of their `predicted` answers that a space of other
          raters predicts, with its 95% interval.
        - `lapse`, `lapse_low`, `lapse_high`: the share of their answers that are guesses, with its 95% interval.
        - `time`: the geometric mean of their response times.
        - `pattern`: "guessing", "opposite", "minority" for one who is consistent but different, or "".
        - `doubtful`: whether the checks speak for leaving them out.
        - `seen`: what stands out, in sentences.
    """
    answers = evidence_of(answers, None, "a table from dcomp.read or Comparisons.from_frame").table
    if RATER not in answers.carried:
        raise InputError("The table does not say who answered. Name the column with `rater=`.")
    limits, times = Thresholds.of(thresholds), time_column(answers, times)
    whole, answers = answers, decided(answers)
    guessing = guessing_in(answers, exact=exact)
    votes = answers_by_rater(whole, guessing.raters) if whole.kind == PREFERENCE else guessing.votes
    answers, found = (
        answers.to_kind("triplet" if answers.asked == CHOICES else answers.asked),
        guessing.by_others,
    )
    sums = sum_by_rater(answers, guessing, times, exact)
    if times is not None and not sums.timed.any():
        warn(f'The column "{times}" holds no positive numbers, so response times were not checked.')

    # A rater may have met nothing but catch trials.
    everyone = sorted_index([*guessing.raters.index, *answers.catch_trials]).rename(RATER)
    catches = np.zeros((len(everyone), 2), np.int64)
    catches[codes_of(everyone, list(answers.catch_trials))] = np.reshape(
        [*answers.catch_trials.values()], (-1, 2)
    )
    places = codes_of(everyone, guessing.raters.index)
    sums = _without_stored_positions(sums, found)

    def spread(by_code: NDArray[Any], blank: Any = 0) -> NDArray[Any]:
        values = np.full((len(everyone), *by_code.shape[1:]), blank, by_code.dtype)
        values[places] = by_code[:-1]
        return values

    def by_code(raised: pd.Series) -> Mask:
        return np.append(raised.to_numpy()[places], False)

    fair, picks = not lacks_random_share(answers), spread(sums.picks[:, 1:])
    placed, timed, (low_end, high_end) = picks.sum(axis=1), spread(sums.timed), found.interval()
    low = found.low(limits.attention, limits.errors) & fair
    usual = found.of(~low)
    with np.errstate(invalid="ignore"):
        columns = {
            "answers": spread(votes),
            "catch_trials": catches[:, 0],
            "failed_catch_trials": catches[:, 1],
            "agreement": spread(sums.agreeing) / spread(sums.compared),
            "compared": spread(sums.compared).astype(np.int64),
            "position": pd.arrays.IntegerArray(picks.argmax(axis=1) + 1, placed == 0),
            "position_share": picks.max(axis=1) / placed,
            "concerns": "",
            "accuracy": spread(found.accuracy, np.nan),
            "accuracy_low": spread(low_end, np.nan),
            "accuracy_high": spread(high_end, np.nan),
            "predicted": spread(found.predicted.answers).astype(np.int64),
            "lapse": spread(guessing.lapses[:, 0], np.nan),
            "time": np.exp(spread(sums.log_times) / timed),
            "lapse_low": spread(guessing.lapses[:, 1], np.nan),
            "lapse_high": spread(guessing.lapses[:, 2], np.nan),
        }
    frame = pd.DataFrame(columns, index=everyone)

    raised = by_counts(frame, placed, timed, found.options, limits)
    raised[[DISAGREES, ONE_POSITION]] &= fair
    opposite = low & (found.value < -np.maximum(usual.value / 2, limits.errors * found.error))
    # Raters who stick to one side of the same lists agree with each other, but hold no point of view.
    suspects = (low | by_code(raised[DISAGREES])) & ~opposite & ~by_code(raised[ONE_POSITION])
    by_peers = np.where(suspects, guessing.by_own_view, np.nan)
    patterns = np.select([by_peers >= 0, opposite, low], [MINORITY, OPPOSITE, GUESSING], "")
    frame["pattern"] = spread(patterns, "").tolist()

    seen = in_words(frame, raised, spread(by_peers), usual.accuracy[0], found.options)
    raised[DISAGREES] |= frame["pattern"].isin([GUESSING, OPPOSITE])
    frame["concerns"] = _joined(raised)
    # A view of one's own is no fault. Nor is a habit, in a rater whose answers are predicted all the same.
    habits = (raised[FAST] | raised[ONE_POSITION]) & ~(frame["accuracy_low"] > 1 / found.options)
    # Nor is bad luck on a few shared questions, in one whose many other answers are predicted well.
    attentive = spread(found.value - limits.errors * found.error > max(limits.attention * usual.value[0], 0))
    disagrees = raised[DISAGREES] & frame["pattern"].ne(MINORITY) & ~attentive
    frame["doubtful"] = raised[CATCHES] | habits | disagrees
    frame["seen"] = (
        [each.replace(" space ", " scale ") for each in seen] if whole.kind == PREFERENCE else seen
    )
    worst_first = [
        frame["agreement"],
        -frame["lapse"],
        frame["seen"].eq(""),
        -raised.sum(axis=1),
        ~frame["doubtful"],
    ]
    return frame.iloc[np.lexsort(worst_first)]


def _without_stored_positions(sums: RaterSums, found: Attention) -> RaterSums:
    """Many files put the winner first, whatever was shown. Their positions say nothing about the raters.

    That is so if all picks share one position. It is also so for a rater who has no other position, and whom
    the others predict as well as anyone.
    """
    picks = sums.picks[:, 1:]
    stored = np.full(len(picks), picks.any(axis=0).sum() == 1)
    if found.has_signal:
        usual = found.of(found.predicted.answers > 0).value
        stored |= ((picks > 0).sum(axis=1) == 1) & (found.value > np.maximum(usual / 2, 2 * found.error))
    return sums._replace(picks=sums.picks * ~stored[:, None])


def _joined(raised: pd.DataFrame) -> list[str]:
    combinations, which = np.unique(raised.to_numpy(), axis=0, return_inverse=True)
    phrases = [", ".join(raised.columns[each]) for each in combinations]
    return [phrases[at] for at in which.ravel()]
