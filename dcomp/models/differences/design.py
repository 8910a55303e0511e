"""What the table's raters and values allow to be exchanged, and whether there is enough to compare."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from dcomp.data.table.block import Codes
from dcomp.errors import InputError, counted, name_some, warn
from dcomp.models.differences import tuning
from dcomp.models.space.terms import Units

BETWEEN, WITHIN, RATERS, ANSWERS = "between", "within", "raters", "answers"
LEVEL = 0.05


class Design(NamedTuple):
    """Labels are exchanged only within a stratum.

    Attributes:
        strata: by unit.
        owners: by unit, what a sample keeps whole. A unit that the test leaves out has -1.
        can_tell: whether there are enough ways to exchange labels for a p-value to reach `LEVEL`.
    """

    name: str
    strata: Codes
    owners: Codes
    can_tell: bool = True


def design_of(units: Units) -> Design:
    column, has_raters = units.naming.values.column, units.naming.raters is not None
    if units.blank_answers:
        warn(f'Left out {counted(round(units.blank_answers), "answer")} with a blank in "{column}".')
    if not has_raters:
        _check_groups(units, units.answers)
        warn(
            "These answers name no raters, so the test takes each to come from another person. If people gave "
            "several, their own differences can pass for those of the groups. Read the table with `rater=`."
        )
        return Design(ANSWERS, units.raters, units.values)

    named = units.raters < units.naming.n_raters - 1
    if not named.all():
        warn(f"The test leaves out {counted(round(units.answers[~named].sum()), 'answer')} with no rater.")
    if np.bincount(units.values[named]).max(initial=0) == 1:
        _check_raters(units, units.answers[named])
        return Design(RATERS, units.raters, np.where(named, units.values, -1))

    _check_groups(units, units.answers * named)
    # Raters with one value exchange it with each other, and the others among their own.
    several = (np.bincount(units.raters)[units.raters] > 1) & named
    strata, owners = np.where(several, units.raters + 1, 0), np.where(named, units.raters, -1)
    ways = _log_ways(units.values[named], strata[named])
    if units.answers[several].sum() > units.answers[named].sum() / 2:
        enough = ways >= math.log(tuning.FEWEST_WAYS)
        return Design(WITHIN, strata, owners) if enough else Design(ANSWERS, units.raters, owners)
    return Design(BETWEEN, strata, owners, ways >= -math.log(LEVEL) - 1e-9)


def _log_ways(values: Codes, strata: Codes) -> float:
    """The logarithm of the number of ways to deal out the labels. To swap two equal groups' names is no new way."""
    alone = np.bincount(values[strata == 0])
    ways = gammaln(np.bincount(strata) + 1).sum() - gammaln(alone + 1).sum()
    sizes = np.bincount(values)
    return float(ways - gammaln(np.bincount(sizes[sizes > 0]) + 1).sum())


def _check_groups(units: Units, answers: np.ndarray) -> None:
    labels, counts = units.naming.values, units.by_value(answers)
    few = np.flatnonzero((counts < tuning.FEWEST_OF_A_GROUP) & (units.by_value(units.answers) > 0))
    if len(few):
        listed = name_some([f"{labels.index[code]} ({counts[code]:.0f})" for code in few])
        raise InputError(
            f'Too few answers to compare for these values of "{labels.column}": {listed}. Each needs at least '
            f"{tuning.FEWEST_OF_A_GROUP}. Merge them with others, or leave them out with `where=`."
        )


def _check_raters(units: Units, answers: np.ndarray) -> None:
    if (answers >= tuning.FEWEST_OF_A_RATER).sum() < 2:
        raise InputError(
            f'Too few answers to compare by "{units.naming.values.column}": at least two of its values need '
            f"{tuning.FEWEST_OF_A_RATER} answers each."
        )
