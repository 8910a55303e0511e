"""Finding the optimum: Fisher scoring for the scores, while the lapse rates and the prior settle around them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.accuracy import beats_chance
from dcomp.data.table.block import frozen
from dcomp.errors import DcompError
from dcomp.models.scales import tuning
from dcomp.models.scales.cells import Sums
from dcomp.models.scales.information import SIDE, TIES, Information, Terms, centred
from dcomp.models.scales.kernels import NO_FOLD, TIED, Cells, Parameters

_MOST_ROUNDS, _MOST_HALVINGS = 500, 30
# The last step, in standard errors, and the share of its residual that conjugate gradients may leave. A pass over
# cached cells is dear. A fit that only predicts held-out answers needs few digits.
_LOCAL, _CACHED, _ROUGH = (1e-4, 1e-3), (3e-3, 0.05), (0.1, 0.1)
# The types of rater: one for each lapse rate up to the guesser's, and then guessers who keep to a side.
GUESSER = len(tuning.LAPSE_RATES) - 1
_RATES = np.array([*tuning.LAPSE_RATES, 1, 1])
_LEANS = np.append(np.zeros(GUESSER + 1), [tuning.LEAN, -tuning.LEAN])
_IMAGINED = np.append(tuning.IMAGINED_RATERS, [tuning.IMAGINED_LEANERS] * 2)


@dataclass(frozen=True)
class Fit:
    """The parameters as they stand.

    Attributes:
        point: the scores, the side bias and the log-odds of a tie.
        tie_shares: each rater's, and then everyone's.
        beliefs: by rater, the probability of each type. `mix` is the share of raters of each.
    """

    point: Doubles
    prior: float
    tie_shares: Doubles
    beliefs: Doubles
    mix: Doubles

    @property
    def parameters(self) -> Parameters:
        rates, leans = _RATES[: len(self.mix)], _LEANS[: len(self.mix)]
        odds = self.tie_shares / (1 - self.tie_shares)
        tie_odds = np.exp(self.point[TIES]) * odds[:-1] / (odds[-1] or 1)
        arrays = (
            self.point[:SIDE],
            tie_odds,
            self.tie_shares[:-1],
            rates,
            leans,
            self.beliefs,
            self.beliefs @ rates,
        )
        scores, *by_rater = (frozen(each, np.float64) for each in arrays)
        return Parameters(scores, float(self.point[SIDE]), *by_rater)


def first_guess(sums: Sums, terms: Terms, left_out: int = NO_FOLD) -> Fit:
    point, shares = np.zeros(sums.n_items + 2), np.zeros(sums.n_raters + 1)
    if terms.ties:
        votes, ties = sums.total("count-ties", _ties_by_rater, sums.n_raters, left_out)
        usual, imagined = (ties.sum() + 0.5) / (votes.sum() + 1), tuning.IMAGINED_ANSWERS
        own = (ties + imagined * usual) / (votes + imagined)
        shares = np.append(own if sums.n_raters > 1 else usual, usual)
        point[TIES] = np.log(2 * usual / (1 - usual))
    prior = tuning.USUAL_SPREAD**-2 if terms.prior is None else terms.prior or tuning.NO_PRIOR
    n_types = len(_RATES) if terms.side else GUESSER + 1
    mix = np.eye(n_types if terms.lapses else 1)[0]
    return Fit(point, prior, shares, np.tile(mix, (sums.n_raters, 1)), mix)


def fit_scores(
    sums: Sums, terms: Terms, parts: NDArray[np.integer], left_out: int = NO_FOLD, start: Fit | None = None
) -> tuple[Fit, Information]:
    """The optimum for the cells outside a fold, and the derivatives next to it. It converges, or raises."""
    last_step, residual = _ROUGH if left_out != NO_FOLD else _CACHED if sums.local is None else _LOCAL
    fit = first_guess(sums, terms, left_out)
    fit = fit if start is None else replace(start, tie_shares=fit.tie_shares)
    at, is_settled = Information.of(sums, terms, fit.parameters, left_out), False
    for number in range(_MOST_ROUNDS):
        if not is_settled and (number or start):
            before, fit = fit, _tuned(fit, at, int(parts.max()) + 1)
            is_settled = number >= tuning.MOST_SETTLING_ROUNDS or _are_close(before, fit)
            at = Information.of(sums, terms, fit.parameters, left_out) if terms.lapses else at
        precisions = at.precisions(fit.prior)
        slopes = at.slopes - precisions * fit.point
        step = at.solve(precisions, slopes[:, None], residual)[:, 0]
        step[:SIDE] = centred(step[:SIDE], parts)
        # Along a chain, rounding alone moves all scores together. Newton's decrement knows how little that means.
        size = min(np.max(np.abs(step) * np.sqrt(at.diagonal + precisions)), np.sqrt(abs(step @ slopes)))
        if size < last_step and is_settled:
            fit = replace(fit, point=fit.point + step)
            if (weaker := _weaker_prior(fit, at, parts)) is None:
                return fit, at
            return fit_scores(sums, terms._replace(prior=weaker), parts, left_out)
        # What has settled while the scores still move far may move again.
        is_settled &= bool(size < 1) or number >= tuning.MOST_SETTLING_ROUNDS
        fit, at = _stepped(fit, at, step)
    raise DcompError(
        f"The scale has not converged after {_MOST_ROUNDS} rounds. Give it a larger `prior_weight=`."
    )


def for_predicting(fit: Fit, at: Information) -> Fit:
    """The same scores, with lapse rates that also take up a rater's own view, which the scores predict poorly."""
    return _with_lapses(fit, at, 1.0)


def has_own_side_bias(sums: Sums) -> bool:
    """Whether the answers tell a bias for one side from the scores. They cannot if each item keeps its side."""
    terms = Terms(side=True)
    at = Information.of(sums, terms, first_guess(sums, terms).parameters)
    across, precisions = at.border[:, :1], at.precisions(tuning.NO_PRIOR)
    # The scores alone, with the bias held still, explain this much of its information.
    explained = replace(at, border=np.zeros_like(at.border)).solve(precisions, across, 0.03)
    return bool((across * explained).sum() < (1 - tuning.SIDE_SHARE) * at.diagonal[SIDE])


def _stepped(fit: Fit, at: Information, step: Doubles) -> tuple[Fit, Information]:
    """The step, or the longest half of it, that does not lower the posterior."""
    precisions = at.precisions(fit.prior)

    def height(fit: Fit, at: Information) -> float:
        return float(np.sum(fit.beliefs * at.log_likelihoods) - precisions @ fit.point**2 / 2)

    least = height(fit, at)
    least -= 1e-11 * abs(least)  # Near the optimum, rounding is larger than the gain.
    for _ in range(_MOST_HALVINGS):
        moved = replace(fit, point=fit.point + step)
        there = Information.of(at.sums, at.terms, moved.parameters, at.left_out)
        if height(moved, there) >= least:
            return moved, there
        step = step / 2
    raise DcompError("The scale has not converged: no step improves it. Give it a larger `prior_weight=`.")


def _tuned(fit: Fit, at: Information, n_parts: int) -> Fit:
    """The prior by MacKay's rule, and the raters' lapse rates within their bounds."""
    if at.terms.prior is None:
        information, imagined = at.diagonal[:SIDE], tuning.IMAGINED_ITEMS
        # Each part spends one item on its zero, and an item without answers is a part.
        free = (len(information) - n_parts) / max(int(np.count_nonzero(information)), 1)
        learnt = min(free, 1) * np.sum(information / (information + fit.prior))
        spread = np.square(fit.point[:SIDE]).sum() + imagined * tuning.USUAL_SPREAD**2
        fit = replace(fit, prior=float((learnt + imagined) / spread))
    return _with_lapses(fit, at, at.terms.highest_lapses)


def _with_lapses(fit: Fit, at: Information, highest: Doubles | float) -> Fit:
    """The raters' lapse rates as a mixture, by expectation maximisation."""
    if not at.terms.lapses:
        return fit
    rates, imagined = _RATES[: len(fit.mix)], _IMAGINED[: len(fit.mix)]
    logs = np.where(np.reshape(highest, (-1, 1)) >= rates, at.log_likelihoods, -np.inf)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    answered, mix = (
        chances[at.log_likelihoods.any(axis=1)],
        fit.mix + (fit.mix == 0) * imagined / imagined.sum(),
    )
    for _ in range(20):
        mix = mix * (1 / (answered @ mix) @ answered) + imagined
        mix /= mix.sum()
    return replace(fit, beliefs=chances * mix / (chances @ mix)[:, None], mix=mix)


def _weaker_prior(fit: Fit, at: Information, parts: NDArray[np.integer]) -> float | None:
    """A precision to use in place of a learnt one that fights the answers.

    Scores drawn independently are no model for a chain, in which each item meets only its neighbours. Such a prior
    would flatten the chain. It shows in the deviance that it costs, which should be about the number of scores that
    it sets. Chains among cached cells could not be solved anyway.
    """
    if at.terms.prior is not None or at.by_cell is None:
        return None
    pull, information = at.pull(fit.prior, fit.point, parts), at.diagonal[:SIDE]
    freed = centred(at.solve(at.no_prior, pull, _LOCAL[1])[:SIDE, 0], parts)
    cost, expected = (
        pull[:SIDE, 0] @ freed,
        1 + np.sum((information > 0) * fit.prior / (information + fit.prior)),
    )
    is_costly = beats_chance(cost - tuning.MOST_PRIOR_COST * expected, np.sqrt(2 * expected))
    if not is_costly or information @ freed**2 < tuning.CHAIN_GAIN * cost:
        return None
    spread = np.mean(np.square(fit.point[:SIDE] + freed))
    is_flattened = spread > tuning.MOST_FLATTENING * np.mean(np.square(fit.point[:SIDE]))
    return float(min(tuning.WEAKER_PRIOR / spread, fit.prior)) if is_flattened else None


def _are_close(one: Fit, two: Fit) -> bool:
    moved = np.sqrt(np.mean(np.square((one.beliefs - two.beliefs) @ _RATES[: len(one.mix)])))
    return bool(abs(np.log(one.prior / two.prior)) < tuning.SETTLED_PRIOR and moved < tuning.SETTLED_LAPSE)


def _ties_by_rater(pieces: Iterable[Cells], n_raters: int, left_out: int) -> tuple[Doubles, Doubles]:
    votes, ties = np.zeros((2, n_raters))
    for cells in pieces:
        own = cells.votes * (cells.fold != left_out)
        for total, values in ((votes, own), (ties, own * (cells.outcome == TIED))):
            total += np.bincount(cells.rater, values, n_raters) if len(cells.rater) else values.sum()
    return votes, ties
