"""Score vectors for the permutation test: gradients of the log likelihood by each item's place, and by the metric.

They are taken at the common space, and what a rater's own sharpness and lapse rate explain is removed. Nothing here
depends on which label a block of answers has, so it is computed once for all permutations.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import padded
from dcomp.data.table.block import Codes, frozen
from dcomp.models.differences import tuning
from dcomp.models.differences.design import ANSWERS, RATERS, Design
from dcomp.models.differences.kernels import Moves, Segments, add_move_likelihoods
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.terms import (
    FIRST_WEIGHT,
    Odds,
    Prior,
    Residuals,
    Rows,
    fit_terms,
    numbered,
    pair_values,
    pooled_terms,
    residuals_of,
)

# Wide enough for a guesser, so that little of a rater's carelessness is left in the scores.
_NUISANCE_VARIANCES = np.array([0.25, 2.0])


class NullModel(NamedTuple):
    """The common space and the design. The arrays are by unit."""

    common: Posterior
    design: Design
    values: Codes
    raters: Codes
    lapses: Doubles
    has_trials: bool


class Blocks(NamedTuple):
    """Score vectors of the blocks of answers whose labels are exchanged. `order` sorts their strata.

    `steps` has their log likelihoods after each step of an item, less their share of the best for all blocks.
    """

    items: Segments
    metric: Segments
    steps: Segments
    labels: Codes
    strata: Codes
    order: Codes


class Picks(NamedTuple):
    """The score vector of each option of each row, and its probability by option and row."""

    items: Segments
    metric: Segments
    values: Codes
    questions: Codes
    chances: Floats


def score_vectors_of(rows: Rows, null: NullModel) -> Blocks | Picks:
    common, design = null.common, null.design
    if design.name == ANSWERS and not null.raters.any() and not null.has_trials:
        rows = _single_votes(rows)
    residuals = residuals_of(common, rows, null.lapses)
    judges = null.raters[rows.units] if design.name == ANSWERS else rows.units
    present, owners = numbered(judges)
    nuisance = fit_terms(
        residuals, owners, len(present), Prior(pooled_terms(residuals, FIRST_WEIGHT), _NUISANCE_VARIANCES)
    )
    odds = residuals.odds(nuisance, residuals.spaces(nuisance, owners))
    n_axes, codes, simulated = common.n_components, rows.choices.codes, design.name == RATERS
    chances = odds.chances.T if simulated else np.ones((len(codes), 1), np.float32)

    lenient, plain = (
        residuals_of(common, rows, np.minimum(null.lapses, tuning.MOST_LAPSE)),
        np.zeros((1, FIRST_WEIGHT)),
    )
    spaces = lenient.spaces(plain, 0 * owners)
    near, far = (
        lenient.blurred(length).odds(plain, spaces) for length in (tuning.ITEM_BLUR, tuning.METRIC_BLUR)
    )
    by_item = _centred(
        partial(lenient.item_scores, near, n_axes=min(n_axes, tuning.ITEM_AXES)), odds, simulated
    )
    by_metric = _centred(
        partial(lenient.metric_scores, far, n_axes=min(n_axes, tuning.METRIC_AXES)), odds, simulated
    )
    # One dimension's weight is the same thing as sharpness.
    by_metric = _without_nuisance(by_metric, odds, rows.choices.weights, chances) * (n_axes > 1)
    sizes = rows.choices.weights * np.square(1 - near.lapses)

    places = np.flatnonzero(codes >= 0)
    places = places[np.argsort(codes.ravel()[places], kind="stable")]
    own, starts = (
        places // codes.shape[1],
        codes.ravel()[places].searchsorted(np.arange(len(common.items) + 1)),
    )
    items = Segments(
        starts, own.astype(np.int32), by_item.reshape(-1, *by_item.shape[2:])[places], sizes[own]
    )
    items = _whitened(items, chances[own])
    metric = Segments(np.array([0, len(codes)]), np.arange(len(codes), dtype=np.int32), by_metric, sizes)
    if simulated:
        return Picks(items, _whitened(metric, chances), null.values[rows.units], rows.questions, odds.chances)

    new = _changes(rows.units, rows.questions) if design.name == ANSWERS else _changes(rows.units)
    blocks, units = (np.cumsum(new) - 1).astype(np.int32), rows.units[new]
    (items, entries), metric = _by_block(items, blocks), _by_block(metric, blocks)[0]
    cells, strata = np.zeros(codes.shape, np.int32), design.strata[units].astype(np.int32)
    cells.ravel()[places] = entries
    return Blocks(
        items,
        # Raters differ more in some dimensions than in others, so the metric is whitened by block.
        _whitened(metric, np.ones((len(metric.sizes), 1), np.float32)),
        _after_steps(items, cells, residuals.blurred(tuning.STEP_BLUR), nuisance, owners, common),
        null.values[units],
        strata,
        np.argsort(strata, kind="stable").astype(np.int32),
    )


def _centred(scores_for: Callable[[int], Floats], odds: Odds, every_option: bool) -> Floats:
    """The scores for the pick, or for every option, less those that the rater's own probabilities lead one to expect.

    The options are on the last axis but one.
    """
    kept, expected = [], np.float32(0)
    for option, chances in enumerate(odds.chances):
        scores = scores_for(option)
        kept += [scores] * (every_option or option == 0)
        expected = expected + (scores.T * chances).T
    return np.stack([scores - expected for scores in kept], axis=-2)


def _single_votes(rows: Rows) -> Rows:
    """Votes of unnamed people are exchanged one by one, so each becomes a row with a question of its own."""
    rows = rows.take(np.arange(len(rows.units)).repeat(np.ceil(rows.choices.weights).astype(int)))
    weights = frozen(rows.choices.weights / np.ceil(rows.choices.weights), np.float32)
    return Rows(rows.choices._replace(weights=weights), rows.units, np.arange(len(weights), dtype=np.int32))


def _changes(*columns: np.ndarray) -> NDArray[np.bool_]:
    return np.asarray(np.logical_or.reduce([np.diff(each, prepend=each[:1] - 1) != 0 for each in columns]))


def _without_nuisance(scores: Floats, odds: Odds, votes: Floats, chances: Floats) -> Floats:
    """What is left of the scores after a regression on those for sharpness and for the lapse rate."""
    sharper = (1 - odds.lapses) * odds.attentive * (odds.scores - (odds.attentive * odds.scores).sum(axis=0))
    lapsing = (1 - odds.lapses) * (odds.chances - odds.attentive)
    nuisance = np.stack([sharper, lapsing], axis=2) * (votes / np.maximum(odds.chances, 1e-30))[:, :, None]
    nuisance = nuisance[: scores.shape[1]].swapaxes(0, 1).reshape(-1, 2)
    flat, weighted = scores.reshape(len(nuisance), -1), nuisance * chances.reshape(-1, 1)
    slopes = np.linalg.lstsq(weighted.T @ nuisance, weighted.T @ flat, rcond=1e-5)[0]
    return np.asarray((flat - nuisance @ slopes).reshape(scores.shape))


def _by_block(segments: Segments, blocks: Codes) -> tuple[Segments, NDArray[np.intp]]:
    """Each block's sum in each segment, less its share of the segment's sum. Also, where each entry went."""
    numbers = _numbers(segments)
    new = _changes(numbers, blocks[segments.sources])
    firsts = np.flatnonzero(new)
    scores, sizes = (np.add.reduceat(each, firsts) for each in (segments.scores, segments.sizes))
    summed = Segments(firsts.searchsorted(segments.starts), blocks[segments.sources[firsts]], scores, sizes)
    scores[:, 0] -= _shares(summed)[:, None] * _totals(summed)[numbers[firsts]]
    return summed, np.cumsum(new) - 1


def _after_steps(
    items: Segments, cells: Codes, residuals: Residuals, nuisance: Doubles, owners: Codes, common: Posterior
) -> Segments:
    n_axes = min(common.n_components, tuning.ITEM_AXES)
    steps = np.random.default_rng(0).normal(size=(n_axes, tuning.N_STEPS // 2))
    steps *= tuning.STEP_SIZE * common.means[common.answers > 0, :n_axes].std(axis=0)[:, None]
    both_ways = np.hstack([steps, -steps]).astype(np.float32)
    both_ways[:, 0] = 0
    choices, spaces, link = residuals.choices, residuals.spaces(nuisance, owners), common.link
    values = pair_values(choices.codes, choices.pairs, spaces)
    moves = Moves(
        both_ways,
        residuals.means,
        link.dot,
        link.power,
        values,
        *residuals.scales_and_lapses(nuisance, owners),
    )
    sums = np.zeros((len(items.sizes), tuning.N_STEPS), np.float32)
    add_move_likelihoods(choices, moves, cells, sums)
    sums -= sums[:, :1].copy()
    found = items._replace(scores=sums[:, None])
    sums -= (_shares(found) * _totals(found).max(axis=1)[_numbers(found)])[:, None]
    return found


def _numbers(segments: Segments) -> NDArray[np.intp]:
    return np.arange(len(segments.starts) - 1).repeat(np.diff(segments.starts))


def _shares(segments: Segments) -> Doubles:
    numbers = _numbers(segments)
    return np.asarray(segments.sizes / np.bincount(numbers, segments.sizes)[numbers])


def _totals(segments: Segments) -> Floats:
    filled = np.diff(segments.starts) > 0
    totals = np.zeros((len(filled), segments.scores.shape[2]), np.float32)
    totals[filled] = np.add.reduceat(segments.scores[:, 0], segments.starts[:-1][filled])
    return totals


def _whitened(segments: Segments, chances: Floats) -> Segments:
    """Within each segment, all directions get about the same variance. Few entries can correct only a little."""
    starts, _, scores, sizes = segments
    n_axes = scores.shape[2]
    white = np.zeros((*scores.shape[:2], padded(n_axes)), np.float32)
    for segment in np.flatnonzero(np.diff(starts) > 1):
        own = slice(starts[segment], starts[segment + 1])
        flat = scores[own].reshape(-1, n_axes)
        variances, axes = np.linalg.eigh((flat.T @ (flat * chances[own].reshape(-1, 1))).astype(float))
        variances = np.maximum(variances, 0) / sizes[own].sum()
        if ridge := variances.mean() * max(n_axes / len(sizes[own]), tuning.LEAST_RIDGE):
            whitening = (axes / np.sqrt(variances + ridge)).astype(np.float32)
            white[own, :, :n_axes] = (flat @ whitening).reshape(scores[own].shape)
    return segments._replace(scores=white)
