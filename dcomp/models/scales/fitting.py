"""From a table to a `ScaleModel`: sum by pair, fit with answers held out, fit to all, and find the doubt."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.base import fact
from dcomp.data.table.block import frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import by_columns, find_labels
from dcomp.data.table.kinds import BASIC_KINDS, CHOICES, PREFERENCE, RATER
from dcomp.data.table.purposes import lacks_random_share
from dcomp.data.table.shuffle import shuffled
from dcomp.data.table.ties import decided
from dcomp.errors import InputError
from dcomp.models.scales import tuning
from dcomp.models.scales.cells import Sums, Tallying, sum_by_pair
from dcomp.models.scales.checks import HeldOut, Misfit, find_misfit, guesses_agree, judge_fold
from dcomp.models.scales.covariance import Zero, covariance_of, zeroed_scores
from dcomp.models.scales.entries import Entries, in_order
from dcomp.models.scales.information import SIDE, Information, Terms
from dcomp.models.scales.links import Census, open_ends, take_census
from dcomp.models.scales.model import ScaleModel
from dcomp.models.scales.solver import Fit, fit_scores, for_predicting, has_own_side_bias
from dcomp.models.scales.trials import sum_trials
from dcomp.models.space.guessing import guessing_in


class Settings(NamedTuple):
    """The arguments of `Scale`, which explains them."""

    order: Any = None
    by: Any = None
    ties: bool = True
    side_bias: bool = True
    lapses: bool = True
    prior_weight: float | None = None
    random_state: int = 0


def as_scaled(table: Comparisons) -> Comparisons:
    """Preferences, or else quadruplets of levels."""
    if table.kind == PREFERENCE:
        return table
    if table.asked not in BASIC_KINDS:
        asked = '"pick k of n"' if table.asked == CHOICES else table.asked
        raise InputError(
            f"A scale needs preferences, or triplets or quadruplets of ordered levels. These are {asked} answers. "
            "Fit a space to them."
        )
    return table.to_kind("quadruplet")


def fit_scale(answers: Comparisons, settings: Settings) -> ScaleModel:
    """A table's default scale is fitted once, whoever asks for it."""
    if settings.order is None and settings == Settings():
        return fact(answers, "scale", partial(_fitted, answers, settings))
    return _fitted(answers, settings)


def _fitted(answers: Comparisons, settings: Settings) -> ScaleModel:
    table, n_rows, of_levels = as_scaled(answers), answers.n_rows, answers.kind != PREFERENCE
    if settings.order is not None and not of_levels:
        raise InputError(
            "`order=` is for triplets or quadruplets of levels. Preferences tell their own order."
        )
    if not n_rows:
        raise InputError("The table holds no answers, so there is nothing to scale.")
    items = in_order(table.items, settings.order) if of_levels else table.items
    entries = Entries.of(table, items, by_columns(table, settings.by))
    raters = compute(find_labels(table, RATER), "Listing raters") if RATER in table.carried else None
    is_fair, is_small = not lacks_random_share(answers), n_rows <= tuning.MOST_ROWS_FOR_FOLDS
    folds = tuning.FOLDS if is_small else tuning.LARGE_FOLDS
    tallying = Tallying(table.kind, len(entries), folds, settings.random_state, not is_fair)
    coded, whole = entries.coded(table), entries.coded(shuffled(table)) if table.has_trials else None
    trials = whole and sum_trials(whole, raters, np.zeros(len(entries)))
    n_held_out = len(folds) if is_small else 1

    # BLAS threads would round their sums by their number.
    with (
        sum_by_pair(coded, n_rows, tallying, raters) as sums,
        threadpool_limits(1, "blas"),
        progress("Fitting the scale", n_held_out + 2) as advance,
    ):
        census = take_census(sums)
        if not census.answers.any():
            raise InputError("The table holds no votes, so there is nothing to scale.")
        terms = _terms(sums, census, settings, of_levels)._replace(weight=trials.weight if trials else 1.0)
        if terms.lapses:
            terms = terms._replace(highest_lapses=guessing_in(decided(answers)).highest_lapses)
        judged = np.zeros(len(HeldOut._fields))
        for fold in range(n_held_out):
            fit, at = fit_scores(sums, terms, census.parts, fold)
            # Raters with few answers each show another view only together.
            if fold == 0 and guesses_agree(fit, at):
                terms = terms._replace(highest_lapses=0.0)
                fit, at = fit_scores(sums, terms, census.parts, fold)
            judged += sums.total("predict-held-out", judge_fold, for_predicting(fit, at).parameters, fold)
            advance(1)
        fit, at = fit_scores(sums, terms, census.parts, start=fit)
        advance(1)
        if trials := whole and sum_trials(whole, raters, fit.point[:SIDE]):
            at = Information.of(sums, terms._replace(weight=trials.weight), fit.parameters)
        ends = np.tile(at.diagonal[:SIDE] < tuning.LEAST_INFORMATION, (2, 1))
        ends = ends if of_levels else ends | open_ends(sums, census)
        zero = Zero(census.parts, ~(ends[0] | ends[1]), of_levels)
        covariance, design_effects = covariance_of(fit, at, zero, settings.random_state)
        scores = zeroed_scores(fit, zero)
        # The prior's pull is no misfit. Nor is that of a best-worst pair, which depends on its trial's other items.
        unpulled = fit.parameters._replace(
            scores=frozen(np.where(zero.placed, covariance.centres, scores), np.float64)
        )
        misfit = Misfit.none(2) if trials else find_misfit(sums, unpulled, design_effects)

    held_out = HeldOut(*judged)
    if of_levels:  # The zero is exact.
        ends[:, (scores == 0) & (census.answers > 0)] = False
    return ScaleModel(
        of_levels=of_levels,
        entries=entries,
        scores=scores,
        covariance=covariance,
        answers=trials.by_item if trials else census.answers.astype(float),
        parts=census.parts,
        open_ends=ends,
        raters=raters.index if raters else pd.Index([]),
        by_rater=_by_rater(for_predicting(fit, at), trials.by_rater if trials else census.by_rater),
        guesses=fit.parameters.lapses[:-1],
        bias=float(fit.point[SIDE]) if terms.side else None,
        prior=fit.prior,
        signal=held_out.signal(at.terms.weight, is_fair=is_fair),
        log_loss=float(held_out.loss / held_out.votes) if held_out.votes else None,
        misfit=misfit,
    )


def _terms(sums: Sums, census: Census, settings: Settings, of_levels: bool) -> Terms:
    if of_levels:
        return Terms(prior=settings.prior_weight or 0.0)
    # Many files put the winner first, whatever was shown.
    sides_vary = census.by_side[0] > 0 and census.by_side[-1] > 0
    return Terms(
        side=bool(settings.side_bias and sides_vary and has_own_side_bias(sums)),
        ties=bool(settings.ties and census.ties),
        # One rater's lapses cannot be told from a shorter scale.
        lapses=bool(settings.lapses and np.count_nonzero(census.by_rater) > 1),
        prior=settings.prior_weight,
    )


def _by_rater(fit: Fit, answers: Any) -> Doubles:
    """The `RATER_FIGURES`. A rater whom the scale has not met gets those of the usual one."""
    usual = replace(
        fit,
        beliefs=np.vstack([fit.beliefs[:-1], np.average(fit.beliefs, axis=0, weights=answers)]),
        tie_shares=np.append(fit.tie_shares[:-2], fit.tie_shares[[-1, -1]]),
    )
    at = usual.parameters
    return np.column_stack([answers, at.lapses, at.guessed_ties, at.tie_odds])
