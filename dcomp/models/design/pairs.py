"""Which preferences to ask for: pairs of close items, most often those whose place is in doubt.

An answer tells most about two items whose scores are close. So a batch first shares its answers out among the items,
and then pairs each with a neighbour on the scale. A pair may be asked again, since every answer adds evidence.
"""

import logging

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.kinds import PREFERENCE, possible_questions
from dcomp.data.table.purposes import CHOSEN, RANDOM, SHARED
from dcomp.errors import InputError, check_count
from dcomp.models.design.balanced import balanced
from dcomp.models.design.questions import Questions, Random, levelled
from dcomp.models.design.study import Study
from dcomp.models.design.trial_lists import Budget, QuestionGroup
from dcomp.models.scales.fitting import Settings, fit_scale

log = logging.getLogger("dcomp")

#: What one answer on a close pair tells about each of its items, at most a quarter.
_INFORMATION = 0.2
#: Partners are neighbours after this much noise on the scores, so that the pairs link all items in few steps.
_JITTER = 0.3
#: The doubt about whether an item is among the top is taken as wider than it is, since its score may be unlucky.
_CAUTION = 1.3


def pair_groups(
    study: Study, budget: Budget, top: int | None, random_share: float, random: Random
) -> list[QuestionGroup]:
    n_items = len(study.items)
    check_count("`top=`", top, optional=True)
    if top is not None and top >= n_items:
        raise InputError(f"`top=` must be below the number of items, which is {n_items:,}.")
    groups, n_chosen = [], budget.single - round(random_share * budget.single)
    if study.table is not None and study.table.n_rows and n_chosen:
        model = fit_scale(study.table, Settings())
        if model.signal.verdict == "no":
            log.info("The answers show no order yet, so this batch is drawn at random too.")
        else:
            variances = 1 / (
                model.prior + (model.answers > 0) / np.maximum(model.covariance.variances, 1e-12)
            )
            groups.append(QuestionGroup(CHOSEN, _chosen(model.scores, variances, top, n_chosen, random)))
    counts = {RANDOM: budget.single - n_chosen * len(groups), SHARED: budget.shared}
    return [
        *(QuestionGroup(name, _at_random(n_items, count, random)) for name, count in counts.items()),
        *groups,
    ]


def _at_random(n_items: int, count: int, random: Random) -> Questions:
    """No pair comes again before all have."""
    rounds, rest = divmod(count, possible_questions(PREFERENCE, n_items))
    every = np.tile(np.column_stack(np.triu_indices(n_items if rounds else 0, 1)), (rounds, 1))
    return np.vstack([every, *([balanced(PREFERENCE, n_items, rest, random)] if rest else [])]).astype(
        np.int32
    )


def _chosen(scores: Doubles, variances: Doubles, top: int | None, count: int, random: Random) -> Questions:
    """The shares minimise the sum of the items' variances, each weighted by its density at the edge of the top."""
    errors, weights = np.sqrt(variances), np.ones(len(scores))
    if top is not None:
        spreads = _CAUTION * errors
        weights = np.exp(-np.square((scores - _edge(scores, errors, top)) / spreads) / 2) / spreads
    need = np.sqrt(np.maximum(weights / weights.max(), 1e-12))
    slots = np.arange(len(scores)).repeat(levelled(1 / (_INFORMATION * variances), need, 2 * count, random))
    noisy = scores[slots] + random.normal(size=len(slots)) * (errors[slots] + _JITTER)
    pairs = slots[np.argsort(noisy)].reshape(count, 2)
    # An item that met itself takes one of its two neighbours on the scale.
    order, alone = np.argsort(scores + random.normal(size=len(scores)) * errors), pairs[:, 0] == pairs[:, 1]
    places = np.argsort(order)[pairs[alone, 0]]
    steps = np.select([places == 0, places == len(order) - 1], [1, -1], random.choice([-1, 1], len(places)))
    pairs[alone, 1] = order[places + steps]
    return np.asarray(pairs, np.int32)


def _edge(scores: Doubles, errors: Doubles, top: int) -> float:
    """The score above which `top` items are expected to lie."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    low, high = (scores - 10 * errors).min(), (scores + 10 * errors).max()
    return float(brentq(lambda edge: ndtr((scores - edge) / errors).sum() - top, low, high))
