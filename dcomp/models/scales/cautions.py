"""What a reader of a scale must know about its answers, in sentences."""

import numpy as np

from dcomp.base.statistics.intervals import Estimate
from dcomp.errors import counted, name_some
from dcomp.models.scales.checks import circle_in
from dcomp.models.scales.model import LAPSE, ScaleModel


def cautions(model: ScaleModel, *, is_fair: bool = True) -> list[str]:
    """Unless some questions are `fair`, drawn at random, poor predictions are no sign of noise."""
    # Answers that run in circles are predicted no better than guesses, but they are none.
    doubt = _misfit(model) if model.misfit.is_found else _noise(model) if is_fair else None
    return [each for each in (_parts(model), doubt, _falling(model)) if each]


def summary(model: ScaleModel) -> dict[str, str]:
    """What was found beside the scores, by heading."""
    signal, lapses = model.signal, model.guesses
    said = {}
    if signal.accuracy is not None:
        said["Accuracy"] = f"Ties aside, {signal.figures}." if model.has_ties else f"A{signal.figures[1:]}."
    if model.bias is not None:
        _, low, high = Estimate.normal(model.bias, model.covariance.bias_error)
        said["Sides"] = f"Being shown first adds {model.bias:.2f} to a score ({low:.2f} to {high:.2f})."
    if guessing := int((lapses > 0.5).sum()):
        said["Raters"] = (
            f"Most answers look like guesses for {guessing:,} of {counted(len(lapses), 'rater')}. "
            "The scale counts theirs for less."
        )
    if differing := int((model.by_rater[:-1, LAPSE] > lapses + 0.5).sum()):
        said["Views"] = (
            f"The scale says little about the answers of {differing:,} of {counted(len(lapses), 'rater')}, "
            "who may have another view. It counts theirs in full."
        )
    return said


def _parts(model: ScaleModel) -> str | None:
    apart = (model.parts_in_group > 0) & (model.answers > 0)
    if not apart.any():
        return None
    return (
        f"No answer links some items to the rest: {name_some(model.entries.index[apart])}. Each linked set has a "
        'scale and a ranking of its own, numbered in the column "part". To compare them, collect answers across them.'
    )


def _noise(model: ScaleModel) -> str | None:
    if model.signal.verdict == "yes":
        return None
    figures = model.signal.figures if model.signal.held_out else "none has a winner"
    if model.signal.verdict == "no":
        return (
            f"These answers look like guesses: {figures}. The order of the scores is noise. "
            "Check that the choice was read from the right column."
        )
    return (
        f"These answers are too few, or too noisy, to be told from guesses: {figures}. Go by the intervals."
    )


def _misfit(model: ScaleModel) -> str:
    misfit, names = model.misfit, model.entries.index
    if (circle := circle_in(misfit)) is not None:
        beaten = ", which beats ".join(map(str, names[[*circle[1:], circle[0]]]))
        return (
            f"One scale does not fit these answers, which run in circles: {names[circle[0]]} beats {beaten}."
        )
    if not len(misfit.codes):
        return (
            "One scale does not fit these answers: the shares of votes on repeated questions miss its predictions "
            f"by about {100 * misfit.spread:.0f} points more than chance explains."
        )
    worst, (votes, share, expected) = names[misfit.codes[0]], misfit.figures[0]
    what = "({}, {}) is called more alike than ({}, {})" if model.of_levels else "{} beats {}"
    return (
        f"One scale does not fit the answers to {counted(len(misfit.codes), 'question')}. For example, "
        f"{what.format(*worst)} in {share:.0%} of {votes:,.0f} answers, where the scale expects {expected:.0%}."
    )


def _falling(model: ScaleModel) -> str | None:
    if not model.of_levels or model.signal.verdict != "yes":
        return None
    falls = (np.bincount(model.parts, model.scores) < 0)[model.parts] & (model.ends[1] < 0)
    if not falls.any():
        return None
    return (
        f"The scale falls below its zero at {name_some(model.entries.index[falls])}: the answers call levels more "
        "alike the farther apart they are. If the choice names the pair that differs more, swap `choice_values=`."
    )
