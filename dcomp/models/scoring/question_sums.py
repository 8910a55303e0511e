"""Sums by item that need all of a question's votes together: those of repeats, and those of triangles.

Plain triplets give central and outlier scores only from two answers about one triangle.

An item whose distinct questions have w1, w2, ... votes has the evidence of (sum w)^2 / sum w^2 independent
answers (Kish's effective sample size). So its votes are divided by the inflation sum w^2 / sum w.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.table.block import Block, Codes
from dcomp.data.table.item_sums import Cells, ItemSums
from dcomp.data.table.kinds import KINDS
from dcomp.data.table.questions import question_hashes
from dcomp.data.table.repeats import votes_by_question
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import Tally, ballots, number_groups, tally
from dcomp.models.scoring import tuning

_FEW_REPEATS = 2**12


def repeat_sums(columns: Columns, kind: str, n_items: int, n_groups: int) -> ItemSums:
    """For each item, its number of distinct questions, their votes, and their squared votes."""
    questions = _distinct_questions(columns, kind)
    votes = questions.votes[:, 0].astype(np.float64)
    # A triplet is no evidence about its anchor.
    cells = Cells(questions.items[KINDS[kind].anchors :], n_items, questions.labels, n_groups)
    return cells.holding(
        questions=cells.sum_all(), votes=cells.sum_all(votes), squares=cells.sum_all(votes**2)
    )


def _distinct_questions(columns: Columns, kind: str) -> Tally:
    """Many tables repeat next to nothing. Sorting hashes shows that in a fifth of the time that a tally takes."""
    items = [columns[f"item{position}"] for position in range(3)]
    hashes = question_hashes(Block(items), kind)
    in_order = np.sort(hashes)
    again = in_order[1:][in_order[1:] == in_order[:-1]]
    if len(again) > _FEW_REPEATS:
        return votes_by_question(columns)
    # Each repeated question's votes go to one of its rows.
    (rows,) = np.nonzero(pd.Index(hashes).isin(again))
    group, first = number_groups([each[rows] for each in (*items, columns.get("label")) if each is not None])
    votes = columns["votes"].astype(np.int64)
    totals = np.zeros(len(first), np.int64)
    np.add.at(totals, group, votes[rows])
    votes[rows] = -1
    votes[rows[first]] = totals
    kept = votes >= 0 if len(rows) else slice(None)
    labels = columns["label"][kept] if "label" in columns else None
    return Tally([column[kept] for column in items], labels, votes[kept, None])


def inflation(
    sampled: ItemSums,
    share: float,
    exact: ItemSums | None,
    keys: NDArray[np.int64] | None,
    votes: NDArray[Any],
) -> Any:
    """The factor by which each cell's votes overstate its evidence.

    `exact` has all of some questions, the much repeated among them, and `sampled` a share of the others.
    """
    estimate = _from_sample(sampled, keys, len(votes), share)
    if exact is None:
        return estimate
    known = exact.at(keys, len(votes))
    with np.errstate(invalid="ignore"):
        return (known["squares"] + (votes - known["votes"]) * estimate) / votes


def _from_sample(repeats: ItemSums, keys: NDArray[np.int64] | None, size: int, share: float) -> Any:
    questions, votes, squares = (repeats.sums[name].sum() for name in ("questions", "votes", "squares"))
    if squares == votes:
        return 1.0
    own = repeats.at(keys, size)
    # Weighted by the share not seen, so that a full search is exact.
    prior = tuning.PRIOR_QUESTIONS * (1 - share) / questions
    with np.errstate(invalid="ignore"):
        return (own["squares"] + prior * squares) / (own["votes"] + prior * votes)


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
