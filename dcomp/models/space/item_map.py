"""A map of a space: two coordinates for each item, with its most similar items beside it.

The plane in which the items spread most keeps their distances, and is the map wherever it also keeps their neighbours.
Otherwise the map is t-SNE (van der Maaten and Hinton, 2008) of a sample, among which the other items are placed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.errors import InputError
from dcomp.models.space.posterior import Posterior

Codes = NDArray[np.intp]

#: t-SNE takes about five seconds for so many items, and a little more than twice as long for twice as many.
MOST_SAMPLED = 3000
# A small perplexity keeps the nearest neighbours best. More iterations or a finer angle keep hardly any more.
_TSNE = {"perplexity": 15, "max_iter": 400, "angle": 0.8}
# t-SNE keeps about 80% of the neighbours even of points in a plane. Near that, true distances are worth more.
# The gain is a ratio, because any map of very many items keeps few of their ten nearest.
_FLAT_ENOUGH, _LEAST_GAIN = 0.7, 1.1
# Each run of t-SNE has a fixed cost, so only the largest parts get one.
_MOST_BENT_PARTS, _FEWEST_BENT = 8, 50
_NEIGHBOURS, _PLACING_NEIGHBOURS, _CHECKED = 10, 6, 500
_GAP, _SMALLEST_PART = 0.14, 0.2


class ItemMap(NamedTuple):
    """Each array has a row for each item.

    Attributes:
        points: NaN for an item without a place.
        method: "plane", "t-SNE", or "given" for a user's own coordinates.
        deviations: in a plane, the standard deviation of each coordinate.
        boxes: if there are several connected parts, the left, bottom and side of a square around each.
        kept: the share of the `n_neighbours` most similar items that are also among the nearest on the map.
        share: the share of the space's variance that a plane shows.
    """

    points: Doubles
    method: str = "given"
    deviations: Doubles | None = None
    boxes: Doubles = np.zeros((0, 3))
    kept: float = math.nan
    n_neighbours: int = _NEIGHBOURS
    share: float = 1.0

    @property
    def caption(self) -> str:
        """What its distances mean."""
        words = "Similar items lie near each other, and the axes have no meaning of their own."
        if self.method == "t-SNE":
            words = (
                "Items that lie side by side are similar. Longer distances, the sizes of the islands and the gaps "
                "between them mean little, because the map (t-SNE) bends the space to keep neighbours together."
            )
        elif self.share < 0.995:
            words += f" The map is the widest view of the space, and shows {self.share:.0%} of its spread."
        if self.kept < 0.995:
            words += f" It keeps {self.kept:.0%} of each item's {self.n_neighbours} nearest neighbours."
        if len(self.boxes):
            words += (
                " Each box is a map of its own: the answers do not say how the items of one box relate to those "
                "of another."
            )
        return words


def item_map(posterior: Posterior, seed: int = 0) -> ItemMap:
    placed = posterior.placed
    if not (posterior.n_components and placed.any()):
        raise InputError("This space found nothing in its answers, so it has no map.")
    members, ranks = _members(posterior.parts, placed), np.random.default_rng(seed).permutation(len(placed))

    def shuffled(codes: Codes) -> Codes:
        return codes[np.argsort(ranks[codes])]

    # Each part's well answered items, which decide its layout, in a random order.
    guides = [each[sure] if (sure := posterior.well_answered[each]).sum() > 1 else each for each in members]
    guides = [shuffled(each) for each in guides]
    variances = posterior.calibrated_variances()
    planes = [_plane(posterior, variances, *each) for each in zip(members, guides, strict=True)]
    checker = _checker(posterior, shuffled(np.concatenate(guides)))
    boxes, margin = _boxes([len(each) for each in members])

    def joined(layouts: list[Doubles], method: str) -> ItemMap:
        points, deviations = np.full((2, len(placed), 2), np.nan)
        for at, (codes, layout) in enumerate(zip(members, layouts, strict=True)):
            points[codes], scale = _fitted(layout, boxes[at], margin) if len(boxes) else (layout, 1.0)
            deviations[codes] = scale * planes[at].deviations
        known = deviations if method == "plane" else None
        return ItemMap(points, method, known, boxes, *checker(points), planes[0].share)

    flat = joined([plane.points for plane in planes], "plane")
    if posterior.n_components <= 2 or not flat.kept < _FLAT_ENOUGH or len(guides[0]) < _FEWEST_BENT:
        return flat
    layouts, share = (
        [plane.points for plane in planes],
        MOST_SAMPLED / sum(map(len, guides[:_MOST_BENT_PARTS])),
    )
    for at, own in enumerate(guides[:_MOST_BENT_PARTS]):
        if len(own) >= _FEWEST_BENT:
            sample = np.sort(own[: max(int(share * len(own)), _FEWEST_BENT)])
            layouts[at] = _bent(posterior, members[at], sample, layouts[at])
    bent = joined(layouts, "t-SNE")
    return bent if bent.kept >= _LEAST_GAIN * flat.kept else flat


def _members(parts: NDArray[np.int32], placed: NDArray[np.bool_]) -> list[Codes]:
    """The codes of each part, from the largest."""
    codes = np.flatnonzero(placed)
    codes = codes[np.argsort(parts[codes], kind="stable")]
    return sorted(np.split(codes, np.flatnonzero(np.diff(parts[codes])) + 1), key=len, reverse=True)


class _Plane(NamedTuple):
    points: Doubles
    deviations: Doubles
    share: float


def _plane(posterior: Posterior, variances: Floats, codes: Codes, guides: Codes) -> _Plane:
    """The two directions in which the guides spread the most."""
    spread = posterior.means[np.sort(guides[: 10 * MOST_SAMPLED])].astype(float)
    centre = spread.mean(axis=0)
    _, widths, axes = np.linalg.svd(spread - centre, full_matrices=False)
    axes = axes[:2].T
    # An axis and its opposite are equally good, and rounding must not choose between them.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    axes = np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))
    narrow = axes.astype(np.float32)
    points = posterior.means[codes] @ narrow - centre @ axes
    share = np.square(widths[:2]).sum() / (np.square(widths).sum() or 1)
    return _Plane(points, np.sqrt(variances[codes] @ np.square(narrow), dtype=float), float(share))


def _bent(posterior: Posterior, codes: Codes, sample: Codes, plane: Doubles) -> Doubles:
    """t-SNE of the sample. It starts from the plane, so that a similar space gets a similar map."""
    from scipy.sparse import csr_array
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    rows, n = codes.searchsorted(sample), len(sample)
    nearest, distances = _nearest(posterior, sample, sample, 3 * int(_TSNE["perplexity"]) + 1)
    # scikit-learn expects each item among its own neighbours.
    columns, values = np.column_stack([np.arange(n), nearest]), np.pad(distances, ((0, 0), (1, 0)))
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    graph = csr_array((values.ravel(), columns.ravel().astype(np.int32), starts), shape=(n, n))
    start = 1e-4 * plane[rows] / (plane[rows, 0].std() or 1)
    # Threads would round its sums by their number.
    with threadpool_limits(1, "openmp"):
        mapped = TSNE(metric="precomputed", init=start, random_state=0, **_TSNE).fit_transform(graph)
    points, rest = np.empty((len(codes), 2)), np.setdiff1d(np.arange(len(codes)), rows)
    points[rows] = mapped
    if len(rest):
        nearest, distances = _nearest(posterior, codes[rest], sample, _PLACING_NEIGHBOURS)
        points[rest] = _among(mapped[nearest].astype(float), distances)
    return points


def _nearest(posterior: Posterior, queries: Codes, candidates: Codes, top: int) -> tuple[Codes, Doubles]:
    """The places of each query's neighbours among the sorted candidates, and their distances in rising order."""
    codes, distances = posterior.nearest(queries, candidates, top)
    return candidates.searchsorted(codes), distances


def _among(neighbours: Doubles, distances: Doubles) -> Doubles:
    """A weighted mean of the neighbours' places. One on another island hardly counts, so none lands in a gap."""
    excess = np.square(distances) - np.square(distances[:, :1])
    weights = np.exp(-2 * excess / np.maximum(excess[:, -1:], np.finfo(float).tiny))
    # In t-SNE's own units, where neighbours lie about 1 apart.
    affinities = 1 / (1 + np.square(neighbours[:, :, None] - neighbours[:, None]).sum(axis=3) / 4)
    centre = np.einsum("ijk,ik->ij", affinities, weights).argmax(axis=1)
    weights *= affinities[np.arange(len(centre)), centre]
    return np.asarray(np.einsum("ij,ijk->ik", weights, neighbours) / weights.sum(axis=1, keepdims=True))


def _checker(posterior: Posterior, guides: Codes) -> Callable[[Doubles], tuple[float, int]]:
    """Measures a map by some guides, inside and outside the sample."""
    from scipy.spatial import KDTree

    # Any map would keep ten neighbours of a dozen items.
    top = min(_NEIGHBOURS, len(guides) // 4)
    queries, candidates = guides[:: math.ceil(len(guides) / _CHECKED)], np.sort(guides)
    if not top:
        return lambda _: (math.nan, top)
    similar = posterior.neighbours(queries, candidates, top)

    def check(points: Doubles) -> tuple[float, int]:
        near = candidates[KDTree(points[candidates]).query(points[queries], top + 1)[1]]
        return float(
            (similar[:, :, None] == near[:, None]).any(axis=2).sum() / max((similar >= 0).sum(), 1)
        ), top

    return check


def _boxes(sizes: list[int]) -> tuple[Doubles, float]:
    """A square for each part, in rows from the top left, and its margin. An area follows the number of items."""
    if len(sizes) == 1:
        return np.zeros((0, 3)), 0.0
    sides = np.maximum(np.sqrt(np.array(sizes) / sizes[0]), _SMALLEST_PART)
    gap = _GAP * math.sqrt(sides.min())
    width = max(math.sqrt(1.5 * np.square(sides + gap).sum()), sides[:2].sum() + 2 * gap)
    boxes, x, top, height = [], 0.0, 0.0, sides[0]
    for side in sides.tolist():
        if x + side > width:
            x, top, height = 0.0, top - height - gap, side
        boxes.append((x, top - side, side))
        x += side + gap
    return np.array(boxes), gap / 2


def _fitted(layout: Doubles, box: Doubles, margin: float) -> tuple[Doubles, float]:
    """The layout in the middle of its box, and the factor by which it was scaled."""
    low, high = layout.min(axis=0), layout.max(axis=0)
    scale = (box[2] - 2 * margin) / ((high - low).max() or 1)
    return box[:2] + box[2] / 2 + scale * (layout - (low + high) / 2), scale
