"""When a rater's figures raise a concern, and how to say what was seen."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.errors import InputError, check_type, counted

# Programs match these phrases.
CATCHES, DISAGREES = "fails catch trials", "disagrees with others"
ONE_POSITION, FAST = "prefers one position", "answers very fast"
GUESSING, OPPOSITE, MINORITY = "guessing", "opposite", "minority"
# One failed catch trial can be a slip, and the mean of a few times says little.
_FEWEST_FAILED, _FEWEST_TIMED = 2, 10


class Thresholds(NamedTuple):
    """A figure must pass its own threshold, and by `errors` standard errors, so that few answers raise no concern."""

    catches: float = 0.2
    attention: float = 0.5
    agreement: float = 0.1
    position: float = 0.2
    time: float = 0.33
    errors: float = 3.0

    @classmethod
    def of(cls, given: Mapping[str, float] | None) -> "Thresholds":
        given = {} if given is None else given
        check_type(given, Mapping, 'a dict of thresholds, such as {"attention": 0.3}')
        for name, value in given.items():
            if name not in cls._fields:
                raise InputError(f'Unknown threshold "{name}". The thresholds are: {", ".join(cls._fields)}.')
            most = 100 if name == "errors" else 1
            if not isinstance(value, Real) or not 0 <= float(value) <= most:
                raise InputError(f'The threshold "{name}" must be a number from 0 to {most}, not {value!r}.')
        return cls(**given)


def by_counts(
    frame: pd.DataFrame, placed: NDArray[Any], timed: NDArray[Any], options: int, limits: Thresholds
) -> pd.DataFrame:
    """The concerns that need no space. `placed` and `timed` are the votes with a known position, and time."""

    def stands_out(gap: pd.Series, least: float, trials: Any) -> pd.Series:
        # A share's standard deviation is at most a half.
        return (gap >= least) & (gap * np.sqrt(trials) >= limits.errors / 2)

    failed, usual = frame["failed_catch_trials"], _medians(frame)
    return pd.DataFrame(
        {
            CATCHES: (failed >= _FEWEST_FAILED) & (failed >= limits.catches * frame["catch_trials"]),
            DISAGREES: stands_out(
                usual["agreement"] - frame["agreement"], limits.agreement, frame["compared"]
            ),
            ONE_POSITION: stands_out(frame["position_share"] - 1 / options, limits.position, placed),
            FAST: (frame["time"] < limits.time * usual["time"]) & (timed >= _FEWEST_TIMED),
        }
    )


def in_words(
    frame: pd.DataFrame,
    raised: pd.DataFrame,
    by_peers: NDArray[np.float64],
    usual_accuracy: float,
    options: int,
) -> list[str]:
    """For each rater, a sentence for their `pattern` and one for each of the concerns `by_counts`."""
    usual, said = _medians(frame), [""] * len(frame)
    noted = np.flatnonzero(raised.any(axis=1) | frame["pattern"].ne(""))
    rows = zip(noted, frame.iloc[noted].itertuples(), raised.iloc[noted].to_dict("records"), strict=True)
    for at, row, own in rows:
        sentences = [_pattern(row, by_peers[at], usual_accuracy, options)] if row.pattern else []
        if own[CATCHES]:
            sentences.append(f"Failed {row.failed_catch_trials:,} of {row.catch_trials:,} catch trials.")
        if own[DISAGREES]:
            sentences.append(
                f"On {counted(row.compared, 'shared answer')}, {row.agreement:.0%} of the others picked the same, "
                f"against {usual['agreement']:.0%} for the median rater."
            )
        if own[ONE_POSITION]:
            sentences.append(
                f"Picked option {row.position} of {options} in {row.position_share:.0%} of the trials."
            )
        if own[FAST]:
            sentences.append(
                f"Typical response time {_rounded(row.time)}, against {_rounded(usual['time'])} for the median rater."
            )
        said[at] = " ".join(sentences)
    return said


def _pattern(row: Any, by_peers: float, usual_accuracy: float, options: int) -> str:
    figures = (
        f"the others' space predicts {row.accuracy:.0%} of {counted(row.predicted, 'answer')}, against "
        f"{usual_accuracy:.0%} for the rest and {1 / options:.0%} by chance"
    )
    if row.pattern == MINORITY:
        return (
            f"Consistent, but different: {figures}; their own or their peers' space predicts {by_peers:.0%}."
        )
    if row.pattern == OPPOSITE:
        return f"Seems to answer the opposite question: {figures}."
    often = row.accuracy_low > 1 / options and row.lapse_high < 1
    how_often = f" in {row.lapse_low:.0%} to {row.lapse_high:.0%} of the trials" if often else ""
    return f"Seems to guess{how_often}: {figures}."


def _medians(frame: pd.DataFrame) -> dict[str, float]:
    return {name: frame[name].dropna().median() for name in ("agreement", "time")}


def _rounded(time: float) -> str:
    return f"{time:,.{max(2 - math.floor(math.log10(time)), 0)}f}"
