"""Groups that hold still: they go on from earlier ones, and change only on clear evidence."""

from __future__ import annotations

import math

import numpy as np

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import Labels, NeighbourGraph, Rows, numbered
from dcomp.models.hierarchy.kernels.pairs import Floats
from dcomp.models.hierarchy.mixture import free_fit

_ROWS_AT_ONCE = 2**16


def overlaps(first: Labels, second: Labels) -> Labels:
    """How many rows have each pair of labels. Those with -1 in either do not count."""
    both, shape = (first >= 0) & (second >= 0), (int(first.max()) + 1, int(second.max()) + 1)
    counts = np.bincount(first[both].astype(np.int64) * shape[1] + second[both], minlength=math.prod(shape))
    return counts.reshape(shape)


def counterparts(labels: Labels, others: Labels) -> Labels:
    """For each label, the one of `others` that it is paired with, so that most rows keep theirs. -1 for none."""
    from scipy.optimize import linear_sum_assignment

    shared = overlaps(labels, others)
    rows, columns = linear_sum_assignment(shared, maximize=True)
    paired = np.full(len(shared), -1)
    paired[rows] = np.where(shared[rows, columns] > 0, columns, -1)
    return paired


def renumbered(labels: Labels, earlier: Labels, first_free: int) -> Labels:
    """With the earlier groups' numbers. A new group gets one from `first_free` on."""
    known, codes = np.unique(np.append(earlier, -1), return_inverse=True)
    numbers = known[counterparts(labels, codes[:-1] - 1) + 1]
    numbers[numbers < 0] = first_free + np.arange((numbers < 0).sum())
    return np.asarray(np.append(numbers, -1)[labels])


def held(
    points: Floats, sample: Rows, graph: NeighbourGraph, fresh: Labels, earlier: Labels, count: int | None
) -> Labels | None:
    """The earlier groups, changed as far as the fresh ones clearly show. None if those should replace them.

    Args:
        graph: that of the `sample`.
        earlier: each point's earlier group, or -1.
        count: the number of groups, if it is given.
    """
    if 2 * (earlier[sample] >= 0).sum() < len(sample):
        return None
    earlier = numbered(np.append(earlier, -1))[:-1] - 1
    labels = numbered(_moved(points, sample[earlier[sample] >= 0], earlier, fresh))
    if count is None:
        changed = _regrouped(graph, sample, labels, fresh, tuning.NEW_GAP, tuning.LOST_GAP)
        if len(sample) <= tuning.FEW_ITEMS:
            # Likely clouds of few items come from fainter gaps, which must have as far to fall.
            lost = tuning.LOST_GAP + tuning.FAINTEST_GAP
            kept = _regrouped(graph, sample, labels, fresh, tuning.NEW_GAP, lost)
            changed = max(changed, kept, key=lambda each: free_fit(graph.points, numbered(each[sample])))
        if np.mean(counterparts(fresh, changed)[fresh] == changed) >= tuning.DECISIVE:
            return changed
        # A search that also differs elsewhere chose among close rivals, and would choose otherwise next time.
        return _regrouped(graph, sample, labels, fresh, tuning.CLEAR_GAP, 2 * tuning.LOST_GAP)
    gain = graph.separation(fresh[sample]) - graph.separation(labels[sample])
    return labels if labels.max() + 1 == count and gain <= tuning.BETTER_GAPS * math.sqrt(count - 1) else None


def _moved(points: Floats, voters: Rows, earlier: Labels, fresh: Labels) -> Labels:
    """A point joins its neighbours' group if it is new, or if both they and the fresh groups put it elsewhere."""
    from sklearn.neighbors import NearestNeighbors

    labels, in_earlier = earlier.copy(), counterparts(fresh, earlier)[fresh]
    doubtful = np.flatnonzero((in_earlier != earlier) | (earlier < 0))
    index = NearestNeighbors(n_neighbors=min(tuning.HOLDING_NEIGHBOURS + 1, len(voters))).fit(points[voters])
    for first in range(0, len(doubtful), _ROWS_AT_ONCE):
        rows = doubtful[first : first + _ROWS_AT_ONCE]
        nearest = voters[index.kneighbors(points[rows], return_distance=False)]
        votes, counts = earlier[nearest], nearest != rows[:, None]
        own = ((votes == earlier[rows, None]) & counts).sum(axis=1)
        backing = ((votes[:, :, None] == votes[:, None]) & counts[:, None]).sum(axis=2)
        favourite = votes[np.arange(len(rows)), backing.argmax(axis=1)]
        # A group of a few members cannot fill a neighbourhood.
        possible = np.minimum(
            counts.sum(axis=1), np.bincount(earlier[voters], minlength=earlier.max() + 1)[earlier[rows]] - 1
        )
        leaves = (earlier[rows] < 0) | (own < tuning.HOLDING_SHARE * possible)
        labels[rows[leaves]] = favourite[leaves]
    return labels


def _regrouped(
    graph: NeighbourGraph, sample: Rows, labels: Labels, fresh: Labels, new: float, lost: float
) -> Labels:
    """Where the fresh groups agree: split at gaps with more evidence than `new`, and merged below `lost`."""
    labels = _split(graph, sample, labels, fresh, new)
    return np.asarray(_merged(graph, sample, labels, overlaps(labels, fresh).argmax(axis=1), lost)[labels])


def _split(graph: NeighbourGraph, sample: Rows, labels: Labels, fresh: Labels, enough: float) -> Labels:
    """Where fresh groups divide a group, and a clear gap parts the pieces."""
    shared = overlaps(labels[sample], fresh[sample])
    shared = np.pad(shared, [(0, labels.max() + 1 - len(shared)), (0, fresh.max() + 1 - shared.shape[1])])
    # A few members on the other side of a border are no piece.
    is_piece = (shared >= tuning.HOLDING_NEIGHBOURS) & (2 * shared >= shared.sum(axis=0))
    sides = np.where(is_piece[labels, fresh], fresh, shared.argmax(axis=1)[labels])
    keys, pieces = np.unique(labels * shared.shape[1] + sides, return_inverse=True)
    return _merged(graph, sample, pieces, keys // shared.shape[1], enough)[pieces]


def _merged(graph: NeighbourGraph, sample: Rows, labels: Labels, within: Labels, enough: float) -> Labels:
    """For each label, its group. One that the sample lacks stays as it is."""
    present, codes = np.unique(labels[sample], return_inverse=True)
    groups = len(within) + np.arange(len(within))
    groups[present] = graph.merged(codes, enough=enough, within=within[present])
    return numbered(groups)
