"""Central and outlier scores from plain triplets, which need two answers about one triangle."""

import itertools

import numpy as np

from dcomp.data.table.block import Block, Codes
from dcomp.data.table.item_sums import Cells, ItemSums
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, tally


def triangle_ballots(block: Block, groups: Codes | None) -> Columns:
    """Ballots on the triangle, with six options: which corner was the anchor, and which other was nearer."""
    columns = ballots(block, "most-central", groups)
    _, near, far = block.codes
    return columns | {"option": 2 * columns["option"] + (near > far)}


def triangle_sums(columns: Columns, n_items: int, n_groups: int) -> ItemSums:
    """For each corner x whose two others were both anchors, with shares p and q for x: pq and (1-p)(1-q)."""
    triangles = tally(columns, 6)
    votes = triangles.votes.reshape(-1, 3, 2)
    asked = votes[:, :, 0] + votes[:, :, 1]
    corners = []
    for corner in range(3):
        others = [other for other in range(3) if other != corner]
        rows = np.flatnonzero((asked[:, others[0]] > 0) & (asked[:, others[1]] > 0))
        # An anchor's first option is the lower of its two others.
        p, q = (
            votes[rows, anchor, int(corner > third)] / asked[rows, anchor]
            for anchor, third in itertools.permutations(others)
        )
        corners.append((rows, triangles.items[corner][rows], p * q, (1 - p) * (1 - q)))
    rows, items, central, outlier = (np.concatenate(parts) for parts in zip(*corners, strict=True))
    cells = Cells([items], n_items, None if triangles.labels is None else triangles.labels[rows], n_groups)
    return cells.holding(triangles=cells.sum(0), central=cells.sum(0, central), outlier=cells.sum(0, outlier))
