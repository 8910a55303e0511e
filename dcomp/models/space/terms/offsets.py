"""Offsets: where a value sees an item, beyond what its weights explain. Most items get none."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning
from dcomp.models.space.terms.kernels import FIRST_WEIGHT
from dcomp.models.space.terms.model import Keys, cell_keys, values_and_items
from dcomp.models.space.terms.residuals import Residuals

# The lengths that an item's offsets may have. A typical distance between items is 1.
_LENGTHS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8])
_MIXTURE_STEPS = 100
_LONGEST_STEP = 0.2


class Offsets(NamedTuple):
    """`keys` pair an owner with an item."""

    keys: Keys
    offsets: Floats


def learn_offsets(residuals: Residuals, logs: Doubles, owners: Codes) -> tuple[Offsets, Doubles]:
    """The offsets, and their prior variance by item, which is 0 unless the item more likely moves than not."""
    n_items, n_axes = len(residuals.means), logs.shape[1] - FIRST_WEIGHT
    keys, cells, n_rows = _cells(owners, residuals.choices.codes, np.ones(n_items, bool), 1)
    still, items = np.zeros((len(keys), n_axes), np.float32), values_and_items(keys)[1]
    plain = residuals.offset_sums(logs, owners, cells, still)
    score, information, squares = residuals.blurred(tuning.OFFSET_BLUR).offset_sums(
        logs, owners, cells, still
    )
    # What pulls an item the same way for all is the common prior's doing, and no difference between values.
    totals = _by_item(items, information, n_items) + 1e-12
    drift = _by_item(items, score, n_items) / totals
    drifts = drift, _by_item(items, plain[0], n_items) / (_by_item(items, plain[1], n_items) + 1e-12)

    enough = n_rows >= tuning.ROWS_FOR_AN_OFFSET
    items, score, information, squares = items[enough], score[enough], information[enough], squares[enough]
    freedom = 1 - information / totals[items]
    # Only the products of different rows' scores are evidence. Their squares depend on the calibration.
    evidence = np.square(score - information * drift[items]) - freedom * (squares - information)
    variances, fits = np.square(_LENGTHS) / n_axes, np.zeros((n_items, len(_LENGTHS)))
    for at, variance in enumerate(variances.tolist()):
        gains = evidence * variance / (1 + information * variance) - freedom * np.log1p(
            information * variance
        )
        fits[:, at] = np.bincount(items, gains.sum(axis=1) / 2, n_items)
    by_item, judged = np.zeros(n_items), np.unique(items)
    memberships = _memberships(fits[judged])
    by_item[judged] = (memberships @ variances) * (memberships[:, 0] < 0.5)
    return fit_offsets(residuals, logs, owners, by_item, drifts), by_item


def fit_offsets(
    residuals: Residuals,
    logs: Doubles,
    owners: Codes,
    variances: Doubles,
    drifts: tuple[Floats, Floats] | None = None,
) -> Offsets:
    """The most probable offsets under each item's prior variance."""
    n_axes = logs.shape[1] - FIRST_WEIGHT
    if not variances.any():
        return Offsets(np.zeros(0, np.uint64), np.zeros((0, n_axes), np.float32))
    keys, cells, _ = _cells(owners, residuals.choices.codes, variances > 0, tuning.ROWS_FOR_AN_OFFSET)
    offsets, items = np.zeros((len(keys), n_axes), np.float32), values_and_items(keys)[1]
    precisions = (1 / variances[items, None]).astype(np.float32)
    for stage, seen in enumerate([residuals.blurred(tuning.OFFSET_BLUR), residuals] if len(keys) else []):
        for rate in tuning.OFFSET_RATES[stage]:
            score, information, _ = seen.offset_sums(logs, owners, cells, offsets)
            pull = offsets * precisions + (0 if drifts is None else information * drifts[stage][items])
            offsets += np.clip(
                (score - pull) / (information / rate + precisions), -_LONGEST_STEP, _LONGEST_STEP
            )
    return Offsets(keys, offsets)


def _cells(owners: Codes, codes: Codes, movable: np.ndarray, fewest: int) -> tuple[Keys, Codes, np.ndarray]:
    """The keys with so many rows, each code's position among them from 1 or else 0, and their rows."""
    wanted = movable[codes] & (codes >= 0)
    keys, places, n_rows = np.unique(
        cell_keys(owners[:, None], codes)[wanted], return_inverse=True, return_counts=True
    )
    enough, cells = n_rows >= fewest, np.zeros(codes.shape, np.int32)
    cells[wanted] = (np.cumsum(enough) * enough)[places]
    return keys[enough], cells, n_rows[enough]


def _by_item(items: np.ndarray, values: Floats, n_items: int) -> Floats:
    return np.column_stack([np.bincount(items, column, n_items) for column in values.T]).astype(np.float32)


def _memberships(fits: Doubles) -> Doubles:
    """Each item's probability of each length, from its log likelihoods, under the best mixture of lengths."""
    still = np.eye(fits.shape[1])[0]
    shares, best = np.full(len(still), 1 / len(still)), fits.max(axis=1, keepdims=True)
    likelihoods = np.exp(fits - best)
    for _ in range(_MIXTURE_STEPS):
        memberships = likelihoods * shares
        memberships /= memberships.sum(axis=1, keepdims=True)
        shares = (memberships.sum(axis=0) + tuning.STILL_ITEMS * still) / (len(fits) + tuning.STILL_ITEMS)
    gain = np.sum(np.log(likelihoods @ shares) + best[:, 0])
    return memberships if gain > tuning.OFFSET_PRICE else np.tile(still, (len(fits), 1))
