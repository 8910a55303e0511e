"""What the answers can support, in plain words and as the figures of a chart."""

from typing import Any, NamedTuple

import pandas as pd

from dcomp.errors import counted, name_some
from dcomp.fronts.plot.names import short_names
from dcomp.models.evaluation.description import Description
from dcomp.models.evaluation.sufficiency import WANTED_GAIN
from dcomp.models.evidence.signal import USEFUL_GAIN, Signal

_MODELS = {
    "a space": "A model fitted to the other answers predicts",
    "counts by item": "Counting how often each item was picked predicts",
    "their repeats": "The other answers to the same question predict",
}
_GOALS = {
    "score": "until nine tenths of the scores' spread is real and not noise",
    "cluster": "to be sure that nine tenths of what can be learnt has been learnt",
}
# The verdict is mixed if doubtful raters gave this share of the answers, or if this share are guesses.
_MANY_DOUBTFUL, _MANY_GUESSES = 0.2, 0.5


class Verdict(NamedTuple):
    """`points` has a sentence or two under each heading. `tone` is the signal's verdict, or "mixed"."""

    headline: str
    tone: str
    points: dict[str, str]


def verdict_on(description: Description, raters: pd.DataFrame | None) -> Verdict:
    signal = description.signal
    points = {
        "Signal": _against_chance(signal),
        "Ceiling": _against_ceiling(signal),
        "More answers": _more_answers(description),
        "Raters": _doubtful_raters(raters),
    }
    if signal.verdict == "yes" and raters is not None and (fault := _fault_of(raters)):
        return Verdict(f"Some of these answers are better than guesses, but {fault}.", "mixed", points)
    return Verdict(_headline(signal), signal.verdict, points)


def too_few(description: Description, command: str, what: str) -> list[str]:
    """A caution if the answers fall short for the result of "score" or "cluster"."""
    needed = description.enough[command].needed
    if needed is None or needed <= description.questions:
        return []
    return [
        f"These answers may be too few for {what}. They cover {counted(description.questions, 'distinct question')}, "
        f"and it takes about {needed:,} {_GOALS[command]}."
    ]


def unconnected(description: Description) -> list[str]:
    if description.components == 1:
        return []
    largest = int((description.per_item["component"] == 0).sum())
    return [
        f"No answer links the other items to the largest set of {largest:,}, out of {description.items:,}. "
        "Where they lie relative to that set means nothing."
    ]


def chart_of(description: Description) -> dict[str, Any] | None:
    """`CurveData` of script/data.js."""
    signal, curve, questions = description.signal, description.curve, description.questions
    if signal.accuracy is None:
        return None
    rows: list[tuple[float | None, ...]] = [
        (questions, signal.accuracy, signal.accuracy_low, signal.accuracy_high)
    ]
    forecast = []
    if curve:
        rows = [(share * questions, *found.interval) for share, found in curve.points]
        forecast = [(share * questions, *curve.range_at(share)) for share in (curve.shares[-1], 2)]
    return {
        "measured": [dict(zip(("questions", "accuracy", "low", "high"), row, strict=True)) for row in rows],
        "forecast": forecast,
        "chance": signal.chance,
        "ceiling": None if signal.ceiling is None else (signal.ceiling, signal.ceiling_high),
    }


def _headline(signal: Signal) -> str:
    if signal.verdict == "no":
        return "These answers look like guesses."
    if signal.verdict != "yes" or signal.accuracy is None:
        return "These answers are too few, or too noisy, to be told from guesses."
    if signal.accuracy < signal.chance + USEFUL_GAIN:
        return "These answers are better than guesses, but only a little."
    return "These answers are clearly better than guesses."


def _fault_of(raters: pd.DataFrame) -> str:
    """A clause, if the raters spoil a large part of the answers."""
    shares = raters["answers"] / raters["answers"].sum()
    if (doubtful := shares[raters["doubtful"]]).sum() >= _MANY_DOUBTFUL:
        return f"{doubtful.sum():.0%} come from {counted(len(doubtful), 'doubtful rater')} of {len(raters):,}"
    if (guesses := (shares * raters["lapse"]).sum()) >= _MANY_GUESSES:
        return f"about {guesses:.0%} seem to be guesses"
    return ""


def _against_chance(signal: Signal) -> str:
    if signal.accuracy is None or signal.model is None:
        return "There are too few questions to hold any out for a test."
    return (
        f"{_MODELS[signal.model]} {signal.accuracy:.1%} of {counted(signal.held_out, 'held-out answer')} "
        f"(95% interval {signal.accuracy_low:.1%} to {signal.accuracy_high:.1%}). "
        f"Chance is {signal.chance:.1%}."
    )


def _against_ceiling(signal: Signal) -> str:
    if signal.ceiling is None:
        return "The best possible accuracy is not known, because too few ordinary questions were repeated."
    return (
        "Judging by the questions that were repeated, the best possible accuracy lies between "
        f"{signal.ceiling:.0%} and {signal.ceiling_high:.0%}."
    )


def _more_answers(description: Description) -> str:
    if description.signal.verdict == "no":
        return "More of the same would not help. Check that the choice was read from the right column."
    if description.signal.verdict != "yes":
        return "It takes more answers to tell whether there is anything to find."
    if description.curve is None:
        return "Whether more would help could not be measured, because the answers are too few for that."
    needed, twice = description.enough["cluster"].needed, description.curve.range_at(2)
    advice = "would add little"
    if needed is not None and needed > description.questions:
        is_likely = description.curve.share_that_suffices(WANTED_GAIN, 0.5) > 1
        advice = "would help" if is_likely else "may help"
    return (
        f"More {advice}. With twice as many questions, the accuracy would be about {twice.value:.0%} "
        f"(90% range {twice.low:.0%} to {twice.high:.0%})."
    )


def _doubtful_raters(raters: pd.DataFrame | None) -> str:
    if raters is None:
        return "The table does not say who answered, so the raters were not checked."
    doubtful = raters.index[raters["doubtful"]]
    if doubtful.empty and raters["lapse_high"].isna().all() and not raters["compared"].any():
        return "The answers are too few, or too noisy, to tell careful raters from those who guess."
    if doubtful.empty:
        return f"No rater is doubtful, out of {len(raters):,}."
    verb = "is" if len(doubtful) == 1 else "are"
    return f"{len(doubtful):,} of {len(raters):,} {verb} doubtful: {name_some(short_names(doubtful))}."
