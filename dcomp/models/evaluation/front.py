"""`dcomp.evaluate`: its checks, its table and its warnings."""

import math
from collections.abc import Mapping
from typing import Any, cast

import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.tasks import compute
from dcomp.base.statistics.accuracy import accuracy_in_words
from dcomp.base.statistics.intervals import (
    NO_ESTIMATE,
    Estimate,
    difference_across_items,
    mean_with_interval,
    share_with_interval,
)
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import By, by_columns
from dcomp.data.table.kinds import PREFERENCE
from dcomp.data.table.purposes import SHARED, random_share, rows_by_purpose, without_shared
from dcomp.data.table.ties import decided
from dcomp.errors import InputError, counted, name_some, warn
from dcomp.models.evaluation.breakdown import as_frame, breakdown_of
from dcomp.models.evaluation.candidates import REWEIGHTED, Candidate, as_candidate, describe_unknown, name_for
from dcomp.models.evaluation.graph import Totals, totals_of
from dcomp.models.evaluation.repeats import give_a_ceiling
from dcomp.models.evaluation.reweighting import reweighted
from dcomp.models.evidence.facts import Evidence

ITEM = "item"


@plain_numbers
def evaluate(
    candidates: Any,
    answers: Comparisons | Evidence,
    *,
    baseline: Any = None,
    reweight: bool = False,
    by: By = None,
) -> pd.DataFrame:
    """How well each candidate predicts the answers, trial by trial, with 95% intervals.

    All candidates are judged on the same trials: those whose items every one of them has. Give answers that
    no candidate was fitted to, such as the second table of `split`.

    Args:
        candidates: a dict from names to candidates, or a single one. A candidate is a fitted `Space`,
            `Embedding` or `Hierarchy`, a `Tree`, an oracle such as `Points`, or a dataframe of features indexed
            by item, which is judged by the cosine. For preferences it is a `Scale`, or a series of scores by
            item, and ties are left out.
        answers: a table of any kind. It is judged as it was asked, even if it has been converted since.
        baseline: the name of the candidate that differences are taken from. By default, the first.
        reweight: after each dataframe of features, add a row "NAME (reweighted)". Its features have weights
            that were learnt from these answers, and each trial is predicted by weights that never met its items.
            `gain` is its accuracy minus that of the features as they are.
        by: "item", or carried columns. The result then has a row for each candidate and each item or value,
            with the four measures, `answers` and `questions`. An item's answers are all those that show it.

    Returns:
        A row for each candidate. `accuracy` is the share of answers that it predicts, and `chance` that of
        guessing. `log_loss` is for candidates with probabilities, beside `chance_log_loss`. `difference` and
        `log_loss_difference` are the candidate's figure minus the baseline's. Those four measures each have
        an interval, as in `accuracy_low` and `accuracy_high`. On the questions with several answers,
        `repeated_accuracy` can be held against `ceiling_low` and `ceiling_high`, between which the best
        possible accuracy is expected, and `ceiling_share` is how far it gets from chance to there.
        docs/evaluation.md defines every column.
    """
    answers = checked_answers(answers)
    columns = () if by == ITEM else by_columns(answers, by)
    if not isinstance(candidates, Mapping):
        candidates = {name_for(candidates): candidates}
    if not candidates:
        raise InputError('There is nothing to evaluate. Give a dict such as {"space": space, "tree": tree}.')
    if reweight and answers.kind == PREFERENCE:
        raise InputError("`reweight=True` is for features and answers about similarity, not for preferences.")
    twins = _reweighted_names(candidates) if reweight else {}
    names: list[Any] = [
        each for name in candidates for each in ([name, twins[name]] if name in twins else [name])
    ]
    if baseline is not None and baseline not in names:
        raise InputError(f'The baseline "{baseline}" is none of the candidates: {name_some(names, 20)}.')
    position = 0 if baseline is None else names.index(baseline)
    ready = {
        name: as_candidate(name, given, answers.items, answers.asked) for name, given in candidates.items()
    }
    unknown = describe_unknown(ready, answers.items)
    if twins:
        ready |= zip(twins.values(), reweighted([ready[name] for name in twins], answers), strict=True)
    ready = {name: ready[name] for name in names}

    if by == ITEM or columns:
        found = compute(
            breakdown_of(random_share(answers), list(ready.values()), position, columns), "Evaluating"
        )
        totals = found.totals
    else:
        found, totals = None, _fair_totals(answers, list(ready.values()), position)
    check_coverage(int(totals.sums["answers"]), int(totals.sums["left_out"]), unknown)
    for number, name in enumerate(names):
        _warn_if_fitted(name, ready[name], totals, number)
    if found is not None:
        return as_frame(found, names, position, answers.items)
    rows = [_row(totals, number, candidate, position) for number, candidate in enumerate(ready.values())]
    result = pd.DataFrame(rows, index=pd.Index(names, name="candidate", tupleize_cols=False))
    return result if twins else result.drop(columns=list(NO_ESTIMATE.named("gain")))


def checked_answers(answers: object) -> Comparisons:
    answers = answers.table if isinstance(answers, Evidence) else answers
    if not isinstance(answers, Comparisons):
        raise InputError(
            f"Give the candidates first and then a table of answers, not {type(answers).__name__}. "
            "Make one with dcomp.read or Comparisons.from_frame."
        )
    return decided(answers)


def in_words(row: Any) -> str:
    """The accuracy in a row of the result, as a phrase."""
    found = Estimate(row["accuracy"], row["accuracy_low"], row["accuracy_high"])
    return accuracy_in_words(found, int(row["answers"]), row["chance"])


def _reweighted_names(candidates: Mapping[Any, Any]) -> dict[Any, str]:
    names = {
        name: f"{name} ({REWEIGHTED})"
        for name, given in candidates.items()
        if isinstance(given, pd.DataFrame)
    }
    if not names:
        raise InputError(
            "`reweight=True` learns weights for features, and none of the candidates is a table of features."
        )
    if len({*candidates, *names.values()}) < len(candidates) + len(names):
        raise InputError(
            f'Two rows of the result would have the same name, which ends in "({REWEIGHTED})". Rename one.'
        )
    return names


def _fair_totals(answers: Comparisons, candidates: list[Candidate], baseline: int) -> Totals:
    """Of a trial list, only the random share is judged. Its shared questions serve the ceiling alone."""
    wider = random_share(answers, with_shared=True)
    tables = [without_shared(wider), *[wider] * (SHARED in rows_by_purpose(wider))]
    totals, *others = compute([totals_of(each, candidates, baseline) for each in tables], "Evaluating")
    names = ["repeated_questions", "repeated_answers", "repeated_chance", "ceiling_low", "ceiling_high"]
    for other in others:
        for name in [*names, *(("repeated_accuracy", number) for number in range(len(candidates)))]:
            totals.sums[name] = other.sums[name]
    return cast(Totals, totals)


def check_coverage(judged: int, left_out: int, unknown: str) -> None:
    if not judged and not left_out:
        raise InputError("The table holds no answers, so there is nothing to predict.")
    if not judged:
        raise InputError(f"No answer is only about items that every candidate has: {unknown}.")
    if left_out:
        warn(
            f"Left out {left_out:,} of {counted(judged + left_out, 'answer')} for every candidate, because {unknown}."
        )


def _row(totals: Totals, number: int, candidate: Candidate, baseline: int) -> dict[str, Any]:
    sums = totals.sums
    answers, repeated = sums["answers"], sums["repeated_answers"]

    def estimate(measure: str, **limits: float) -> Estimate:
        moments = totals.moments.get((measure, number))
        # A mean over only some of the trials could not be compared with the rest of the row.
        return mean_with_interval(moments, **limits) if moments and moments.n == answers else NO_ESTIMATE

    def on_repeated(name: Any) -> float:
        return float(sums[name] / repeated) if _has_ceiling(totals) else math.nan

    log_loss = estimate("log_loss", least=0.0)
    difference, log_loss_difference = (
        estimate("accuracy difference", least=-1.0, most=1.0),
        estimate("log_loss difference"),
    )
    if number == baseline:
        difference = Estimate(0.0, 0.0, 0.0)
        log_loss_difference = NO_ESTIMATE if math.isnan(log_loss[0]) else difference
    gain = NO_ESTIMATE
    if candidate.judged_by == REWEIGHTED:
        gain = difference_across_items(totals.moments["gain", number], totals.by_item["gain", number])
    return {
        **share_with_interval(totals.moments["accuracy", number]).named("accuracy"),
        "chance": float(sums["chance"] / answers),
        **difference.named("difference"),
        **log_loss.named("log_loss"),
        "chance_log_loss": float(sums["chance_log_loss"] / answers),
        **log_loss_difference.named("log_loss_difference"),
        "repeated_accuracy": on_repeated(("repeated_accuracy", number)),
        "ceiling_low": on_repeated("ceiling_low"),
        "ceiling_high": on_repeated("ceiling_high"),
        **{name: int(sums[name]) for name in ("answers", "questions", "repeated_answers", "left_out")},
        "fitted_questions": _fitted_questions(totals, number, candidate),
        "judged_by": candidate.judged_by,
        **_ceiling_share(totals, number).named("ceiling_share"),
        **gain.named("gain"),
    }


def _has_ceiling(totals: Totals) -> bool:
    questions, answers, by_others, chance = (
        float(totals.sums[name])
        for name in ("repeated_questions", "repeated_answers", "ceiling_low", "repeated_chance")
    )
    return answers > 0 and give_a_ceiling(questions, answers, by_others / answers, chance / answers)


def _ceiling_share(totals: Totals, number: int) -> Estimate:
    """The gain over chance on repeated questions, as a share of the ceiling's: of its middle, and of its two ends."""
    gain, low, high = (
        totals.sums[name] - totals.sums["repeated_chance"]
        for name in (("repeated_accuracy", number), "ceiling_low", "ceiling_high")
    )
    if low <= 0 or not _has_ceiling(totals):
        return NO_ESTIMATE
    least, most = sorted([float(gain / high), float(gain / low)])
    return Estimate(float(2 * gain / (low + high)), least, most)


def _fitted_questions(totals: Totals, number: int, candidate: Candidate) -> float:
    if candidate.fitted_to is None:
        return math.nan
    estimate = round(totals.sums["fitted_questions", number] / candidate.fitted_to.share)
    return float(min(estimate, int(totals.sums["questions"])))


def _warn_if_fitted(name: Any, candidate: Candidate, totals: Totals, number: int) -> None:
    if candidate.fitted_to is not None and (fitted := _fitted_questions(totals, number, candidate)):
        about = "about " if candidate.fitted_to.share < 1 else ""
        warn(
            f'"{name}" was fitted to {about}{fitted:,.0f} of these '
            f"{counted(int(totals.sums['questions']), 'question')}, so it may do worse on new ones than it does here. "
            "Evaluate on questions that were kept out of its fit."
        )
