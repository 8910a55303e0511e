"""The questions that teach most about groups: is an item at a border more like its own group, or like the next?"""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.data.table.block import Codes
from dcomp.errors import InputError
from dcomp.models.design import tuning
from dcomp.models.design.asked import AskedQuestions, Slots
from dcomp.models.design.questions import Questions, Random, is_sound, levelled, uniform, width
from dcomp.models.space.posterior import Posterior

_MOST_CLUSTERED, _ROWS_AT_ONCE = 20_000, 8192
# Later attempts reach further, since the questions between two small groups run out.
_RIVALS_BY_ATTEMPT = (1, 2, 4)


def at_borders(posterior: Posterior, n_clusters: int, count: int, asked_before: AskedQuestions) -> Questions:
    """Each anchor is among the items nearest to a border between k-means groups, or has yet to be placed.

    The groups are drawn anew for each batch, so the questions reach every border that is in doubt.
    """
    kind, random, placed = asked_before.kind, asked_before.random, np.flatnonzero(posterior.placed)
    if n_clusters >= len(placed):
        raise InputError(
            f"`n_clusters=` must be below the number of items that are placed, which is {len(placed):,}."
        )
    ranked, margins = _nearest_groups(posterior, placed, n_clusters, random)
    members = placed[np.argsort(ranked[placed, 0], kind="stable")]
    sizes = np.bincount(ranked[placed, 0], minlength=n_clusters)
    starts = np.cumsum(sizes) - sizes
    is_near = margins <= np.quantile(margins[placed], tuning.BORDER_SHARE)
    near = np.flatnonzero(is_near | ~posterior.placed)
    anchors = near.repeat(levelled(np.zeros(len(near)), np.ones(len(near)), count, random))

    def member_of(groups: NDArray[np.integer]) -> NDArray[np.intp]:
        places = starts[groups] + (random.random(len(groups)) * sizes[groups]).astype(np.intp)
        return np.asarray(members[places.clip(max=len(members) - 1)])

    def propose(slots: Slots, attempt: int) -> Questions:
        questions = np.zeros((len(slots), width(kind)), np.int32)
        for _ in range(tuning.BORDER_DRAWS):
            rows = np.flatnonzero(~is_sound(questions, kind))
            own = anchors[slots[rows]]
            rivals = ranked[
                own, 1 + random.integers(min(_RIVALS_BY_ATTEMPT[attempt], n_clusters - 1), size=len(own))
            ]
            shown = [own, member_of(ranked[own, 0]), *[own] * (kind == "quadruplet"), member_of(rivals)]
            questions[rows] = np.column_stack(shown)
        rows = np.flatnonzero(~is_sound(questions, kind))  # An item that is alone in its group.
        questions[rows] = uniform(kind, asked_before.n_items, len(rows), random, (0, anchors[slots[rows]]))
        return questions

    return asked_before.fill(count, propose)


def _nearest_groups(
    posterior: Posterior, placed: NDArray[np.intp], n_clusters: int, random: Random
) -> tuple[Codes, NDArray[np.float64]]:
    """Each item's nearest groups in order, and how much nearer the first is than the second."""
    from sklearn.cluster import KMeans

    points = posterior.means[:, : tuning.BORDER_AXES]
    sample = random.permutation(placed)[: max(_MOST_CLUSTERED, 4 * n_clusters)]
    n_ranked = min(max(_RIVALS_BY_ATTEMPT) + 1, n_clusters)
    ranked, margins = np.empty((len(points), n_ranked), np.int32), np.empty(len(points))
    # With more threads, k-means rounds its sums by their number.
    with threadpool_limits(1):
        groups = KMeans(n_clusters, n_init=1, random_state=int(random.integers(2**31))).fit(points[sample])
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            squares = np.square(groups.transform(points[rows]))
            ranked[rows] = np.argsort(squares, axis=1, kind="stable")[:, :n_ranked]
            margins[rows] = np.diff(np.take_along_axis(squares, ranked[rows, :2], axis=1))[:, 0]
    # An item about which nothing is known could be in any group.
    unknown = np.flatnonzero(~posterior.placed)
    ranked[unknown] = (random.integers(n_clusters, size=(len(unknown), 1)) + np.arange(n_ranked)) % n_clusters
    return ranked, margins
