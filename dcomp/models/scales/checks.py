"""Whether a scale predicts answers that it has not seen, and where the answers do not fit any one scale."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.accuracy import beats_chance
from dcomp.base.statistics.intervals import wilson
from dcomp.data.table.block import Codes, frozen
from dcomp.models.evidence.signal import USEFUL_GAIN, Signal
from dcomp.models.scales import kernels, tuning
from dcomp.models.scales.cells import Sums
from dcomp.models.scales.information import SIDE, Information
from dcomp.models.scales.kernels import FIRST, TIED, Cells, Parameters
from dcomp.models.scales.solver import GUESSER, Fit

MOST_MISFITS = 1000
# Scores that differ by rounding alone pick no winner.
_EQUAL = 1e-9
_LEAST_CHANCE = 1e-12


class HeldOut(NamedTuple):
    """Sums over held-out votes.

    Attributes:
        decided, right: the votes that are no ties, and those in which the higher score won.
        loss: the log loss, in which a tie is half a win for each item.
    """

    votes: float
    decided: float
    right: float
    loss: float

    def signal(self, weight: float, *, is_fair: bool) -> Signal:
        """`weight` is what a vote counts for. Only questions drawn at random are `fair` grounds for a no."""
        if not self.decided:
            return Signal("unclear", None, None, None, 0.5, None, None, 0, None)
        accuracy, trials = float(self.right / self.decided), self.decided * weight
        (low,), (high,) = wilson(accuracy, trials)
        verdict = "no" if is_fair and high < 0.5 + USEFUL_GAIN else "unclear"
        verdict = "yes" if beats_chance(accuracy - 0.5, 0.5 / math.sqrt(trials)) else verdict
        return Signal(
            verdict, accuracy, float(low), float(high), 0.5, None, None, round(self.decided), "a scale"
        )


def earned(cells: Cells) -> Doubles:
    """The first item's share of each cell's votes."""
    return 1 - cells.outcome / 2


def credit_and_loss(cells: Cells, at: Parameters) -> tuple[Doubles, Doubles]:
    """For one vote of each cell: whether the higher score won, whatever the side, and the log loss."""
    gaps, share = kernels.gaps(cells.codes, at.scores), earned(cells)
    expected = np.clip(kernels.expectations(cells, at)[0], _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    right = np.where(np.abs(gaps) < _EQUAL, 0.5, (gaps > 0) == (cells.outcome == FIRST))
    return right, -share * np.log(expected) - (1 - share) * np.log1p(-expected)


def judge_fold(pieces: Iterable[Cells], at: Parameters, fold: int) -> tuple[float, ...]:
    """The fields of `HeldOut`."""
    sums = np.zeros(len(HeldOut._fields))
    for cells in pieces:
        held = cells.take(np.flatnonzero(cells.fold == fold))
        (right, loss), decided = credit_and_loss(held, at), held.votes * (held.outcome != TIED)
        sums += held.votes.sum(), decided.sum(), decided @ right, held.votes @ loss
    return tuple(sums)


def guesses_agree(fit: Fit, at: Information) -> bool:
    """A score test (Rao) of whether the presumed guessers have a scale of their own, and so hold another view.

    Each rater counts by the probability of always guessing. If they do guess, an item's wins balance its losses.
    """
    from scipy.special import chdtri

    if not at.terms.lapses:
        return False
    weights = np.zeros_like(fit.beliefs)
    weights[:, 0] = fit.beliefs[:, GUESSER]
    arrays = np.zeros(at.sums.n_items), weights, 1 - weights[:, 0]
    scores, beliefs, lapses = (frozen(each, np.float64) for each in arrays)
    flat = fit.parameters._replace(scores=scores, bias=0.0, beliefs=beliefs, lapses=lapses)
    guessed = Information.of(at.sums, at.terms, flat, at.left_out)
    met = guessed.diagonal[:SIDE] > 0
    slopes, information = guessed.slopes[:SIDE][met], guessed.diagonal[:SIDE][met]
    by_chance = chdtri(max(len(slopes), 1), tuning.FALSE_VIEWS)
    return bool(np.sum(slopes**2 / information) > by_chance + tuning.LEAST_VIEW**2 * information.sum())


class Misfit(NamedTuple):
    """How the questions with several answers depart from the scale.

    Attributes:
        spread: the root mean square of their shares' gaps beyond chance, or 0 if chance explains those.
        codes: the questions that depart by more than chance, all questions considered, and the worst first.
        figures: for each, its votes, and the first option's observed and expected share.
    """

    spread: float
    codes: Codes
    figures: Doubles

    @classmethod
    def none(cls, width: int) -> "Misfit":
        return cls(0.0, np.zeros((0, width), np.int32), np.zeros((0, 3)))

    @property
    def is_found(self) -> bool:
        return self.spread >= tuning.LEAST_MISFIT or bool(len(self.codes))


def find_misfit(sums: Sums, at: Parameters, design_effects: Doubles) -> Misfit:
    from scipy.special import ndtri

    totals, codes, figures = sums.total("check-pairs", _by_question, at, design_effects, combine=_joined)
    n_questions, excess, variance, repeats = totals
    spread = math.sqrt(excess / repeats) if repeats and beats_chance(excess, math.sqrt(variance)) else 0.0
    sure = figures[:, -1] > -ndtri(tuning.FALSE_MISFITS / 2 / max(n_questions, 1))
    return Misfit(spread, codes[sure], figures[sure, :-1])


_Found = tuple[Doubles, Codes, Doubles]


def _by_question(pieces: Iterable[Cells], at: Parameters, design_effects: Doubles) -> _Found:
    """Under the model, the residuals of two votes on a question are unrelated, so their products sum to about 0."""
    from scipy.special import rel_entr

    found = []
    for cells in pieces:
        is_new = np.ones(len(cells.votes) + 1, bool)
        is_new[1:-1] = np.logical_or.reduce([each[1:] != each[:-1] for each in cells.codes.T])
        repeated = np.flatnonzero(~(is_new[:-1] & is_new[1:]) | (cells.votes > 1))
        cells, starts = cells.take(repeated), np.flatnonzero(is_new[repeated])
        means, variances = kernels.expectations(cells, at)
        residuals, codes = earned(cells) - means, cells.codes[starts]
        votes, expected, variance, residual, squares = (
            np.add.reduceat(cells.votes * each, starts)
            for each in (1.0, means, variances, residuals, residuals**2)
        )
        # A rater who repeats a taste is no circle.
        effects = design_effects[codes].mean(axis=1)
        excess = (residual**2 - squares - (effects - 1) * variance) / votes
        spread = 2 * (effects * variance / votes) ** 2 * (1 - 1 / votes)
        totals = np.array([len(votes), excess.sum(), spread.sum(), (votes - 1).sum()])

        share, due = np.clip((expected + residual) / votes, 0, 1), np.clip(expected / votes, 1e-9, 1 - 1e-9)
        deviance = 2 * votes * (rel_entr(share, due) + rel_entr(1 - share, 1 - due))
        # Ties vary less than wins and losses do.
        z = np.sqrt(np.maximum(deviance, 0) * votes * due * (1 - due) / np.maximum(variance * effects, 1e-9))
        large = (z > 2) & (np.abs(share - due) >= tuning.LEAST_MISFIT)
        found.append((totals, codes[large], np.column_stack([votes, share, due, z])[large]))
    return _joined(found)


def _joined(found: list[_Found]) -> _Found:
    totals, codes, figures = zip(*found, strict=True)
    all_codes, all_figures = np.concatenate(codes), np.concatenate(figures)
    worst = np.argsort(-all_figures[:, -1], kind="stable")[:MOST_MISFITS]
    return np.sum(totals, axis=0), all_codes[worst], all_figures[worst]


def circle_in(misfit: Misfit) -> NDArray[np.intp] | None:
    """The shortest circle among the misfit pairs, if they form one: each item beats the next more often than not."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    shares = misfit.figures[:, 1]
    clear = np.abs(shares - 0.5) >= tuning.LEAST_MISFIT
    if misfit.codes.shape[1] != 2 or clear.sum() < 3:
        return None
    items, pairs = np.unique(misfit.codes[clear].ravel(), return_inverse=True)
    pairs = pairs.reshape(-1, 2).astype(np.int32)
    winners, losers = np.where(shares[clear, None] > 0.5, pairs, pairs[:, ::-1]).T
    graph = csr_array((np.ones(len(pairs)), (winners, losers)), shape=(len(items),) * 2)
    steps, before = shortest_path(graph, unweighted=True, return_predecessors=True)
    closing = steps[losers, winners].argmin()
    if np.isinf(steps[losers[closing], winners[closing]]):
        return None
    path = [winners[closing]]
    while path[-1] != losers[closing]:
        path.append(before[losers[closing], path[-1]])
    return np.asarray(items[np.roll(path[::-1], 1)], np.intp)
