"""The learning curve of a pilot study, and where it may go from there.

The logarithm of the error rate nears its limit as a power of the number of answers. The exponent is near 1 once all
dimensions are found, and near 0 while more answers keep revealing more. A pilot tells it only roughly, so the
forecast averages over all exponents: by how well each fits, and by whether the pilot's dimensions still grow.
"""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.statistics.accuracy import Accuracy
from dcomp.base.statistics.intervals import Z
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.purposes import random_share
from dcomp.data.table.resampling import hold_out
from dcomp.errors import DcompWarning
from dcomp.models.evaluation.front import evaluate
from dcomp.models.evidence.curve import Curve
from dcomp.models.evidence.signal import by_space, fit_quickly

Doubles = NDArray[np.float64]

_SHARES = (0.125, 0.25, 0.5, 0.75)
# A space's own figure comes from fits that each left out a tenth.
_CROSS_VALIDATED_SHARE = 0.9
_EXPONENTS = np.linspace(0.02, 1.2, 60)
_N_DRAWS = 4000
# The prior of the exponent while dimensions grow is exponential, with this mean.
_GROWING_EXPONENT = 0.12
# A curve leaves chance in a steep start, which says nothing of its tail. It ends at this share of the pilot's gain.
_START = 0.7
# Another sample of the same size, or another start, gives a fit that is about this much better or worse.
_FIT_ERROR = 0.003


class Pilot(NamedTuple):
    """`best` is the accuracy that the raters' guesses leave room for."""

    curve: Curve
    dimensions_grow: bool
    best: float = 1.0


def measured(table: Comparisons, seed: int) -> Pilot | None:
    """Spaces are fitted to shares of the questions, and judged on the others. None if the whole shows nothing."""
    whole = fit_quickly(table, random_state=seed)
    if not whole.found_signal_ or (own := by_space(whole)) is None:
        return None
    points, dimensions = {_CROSS_VALIDATED_SHARE: own}, [whole.n_components_]
    for share in reversed(_SHARES):
        fitted, rest = hold_out(table, 1 - share, seed)
        space = fit_quickly(fitted, similarity=whole.similarity_, random_state=seed)
        dimensions.append(space.n_components_)
        if not space.found_signal_:
            # The curve rises from chance somewhere after this point.
            points[share] = own._replace(
                value=own.chance, error=(own.value - own.chance) / 4, beats_chance=False
            )
            break
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DcompWarning)  # A small share may lack some items.
            if not random_share(rest).n_rows:
                continue
            row = evaluate(space, rest).iloc[0]
        error = (row["accuracy_high"] - row["accuracy_low"]) / (2 * Z)
        points[share] = Accuracy(own.model, row["accuracy"], error, own.chance, int(row["answers"]), True)
    shares = sorted(points)
    grow = len(dimensions) < 4 or sum(dimensions[:2]) > sum(dimensions[2:4])
    best = max(1 - whole.lapse_ * (1 - own.chance), own.value + 2 * own.error)
    return Pilot(Curve(tuple(shares), tuple(points[share] for share in shares)), grow, best)


def forecasts(pilot: Pilot, multiples: Doubles, seed: int) -> Doubles:
    """Plausible curves, one a row: the accuracy from these multiples of the pilot."""
    random, chance = np.random.default_rng(seed), pilot.curve.accuracies[-1].chance
    points = np.array([(share, each.value, each.error) for share, each in zip(*pilot.curve, strict=True)])
    is_start = points[:, 1] - chance < _START * (points[-1, 1] - chance)
    is_start[-3:] = False
    shares, accuracies, errors = points[~is_start].T
    wrong = np.maximum(1 - accuracies, _FIT_ERROR)
    values, weights = -np.log(wrong), wrong / np.hypot(errors, _FIT_ERROR)
    # Each exponent has a level and a slope at the whole pilot. A wide prior keeps them finite.
    designs = (
        np.stack(np.broadcast_arrays(1.0, _gain(shares, _EXPONENTS[:, None])), axis=2) * weights[:, None]
    )
    covariances = np.linalg.inv(designs.transpose(0, 2, 1) @ designs + np.diag([0, 1]))
    fits = np.einsum("eij,epj,p->ei", covariances, designs, values * weights)
    misfits = np.square(np.einsum("epi,ei->ep", designs, fits) - values * weights).sum(axis=1)
    # Where even the best exponent fits worse than the errors allow, the errors were too small.
    excess = max(misfits.min() / max(len(shares) - 3, 1), 1.0)
    odds = np.exp(
        (misfits.min() - misfits) / excess / 2 - pilot.dimensions_grow * _EXPONENTS / _GROWING_EXPONENT
    )
    drawn = random.choice(len(_EXPONENTS), _N_DRAWS, p=odds / odds.sum())
    noise = np.linalg.cholesky(excess * covariances)[drawn] @ random.normal(size=(_N_DRAWS, 2, 1))
    level, slope = (fits[drawn] + noise[:, :, 0]).T[:, :, None]
    curves = level + np.maximum(slope, 0) * _gain(multiples, _EXPONENTS[drawn, None])
    return np.asarray(np.clip(1 - np.exp(-curves), chance, min(pilot.best, 1)))


def _gain(multiples: Doubles, exponent: Doubles) -> Doubles:
    """0 at the whole pilot, where it rises as the logarithm does."""
    return np.asarray((1 - multiples**-exponent) / exponent)
