"""The matrices of similarity between items that the linkages work on."""

from __future__ import annotations

import numpy as np
import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.tasks import compute
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError, warn
from dcomp.models.evidence.via import PairDensity
from dcomp.models.hierarchy import landmarks
from dcomp.models.hierarchy.limits import check_size
from dcomp.models.hierarchy.pair_votes import sum_pair_votes
from dcomp.models.hierarchy.passive import gram, warn_if_sparse
from dcomp.models.hierarchy.sources import as_table, budget_for, checked_source, need_oracle
from dcomp.models.hierarchy.start import Start

METHODS = ("adds", "4kal", "4kal-active")


@plain_numbers
def pair_similarity(
    source: Comparisons | Oracle,
    method: str | None = None,
    *,
    distance: bool = False,
    n_landmarks: int | None = None,
    n_references: int | None = None,
    budget: int | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """A symmetric matrix of whole numbers, high for similar items, with the ids on both axes.

    These are the published counts behind the linkages, which need several votes for each pair of items. For how alike
    the items are, use `Space().fit(answers).similarity_matrix()`.

    Args:
        source: a table of answers, or an oracle.
        method: "adds", the default, is the votes that a pair is the nearer one, minus the votes against, with a zero
            diagonal (Perrot et al., 2020). "4kal" and "4kal-active" are positive semi-definite kernels
            (Ghoshdastidar et al., 2019), for `kernel="precomputed"`.
        distance: subtract from the largest similarity of two items and clear the diagonal, which is
            what `metric="precomputed"` takes.
        n_landmarks, n_references, budget, random_state: for oracles, as in `Hierarchy`.
    """
    from scipy.spatial.distance import squareform

    given, is_named, method = checked_source(source), method is not None, "adds" if method is None else method
    if method not in METHODS:
        raise InputError(f'Unknown method "{method}". The pair similarities are: {", ".join(METHODS)}.')
    budget, start = budget_for(given, budget), Start.of(given.items)
    check_size(start.n_clusters, bytes_per_cell=12, here=True, can_group=False)
    if method == "4kal-active":
        oracle = need_oracle(given)
        chosen = landmarks.plan(oracle, n_landmarks, n_references, budget, random_state)
        matrix, diagonal, _ = landmarks.active_kernel(oracle, start, chosen)
    else:
        check_size(start.n_clusters, can_group=False)
        quadruplets = as_table(given, budget, random_state)[0].to_kind("quadruplet")
        sums = compute(sum_pair_votes(quadruplets, start, -1 if method == "adds" else 0), "Counting votes")
        counts = sums.counts()
        matrix, diagonal = sums.matrix, np.zeros(start.n_clusters, np.int64)
        if not is_named and PairDensity(int(counts.votes), start.n_clusters).way.name == "space":
            warn(
                "These are counts of votes, and most pairs of items have too few to show how alike they are. For "
                'that, use Space().fit(answers).similarity_matrix(). To get the counts, pass `method="adds"`.'
            )
        if method == "4kal":
            kernel = compute(gram(quadruplets, start, counts.rows), "Multiplying votes").checked()
            matrix, diagonal = kernel.matrix, kernel.diagonal
            warn_if_sparse(int(np.count_nonzero(matrix)), len(matrix))
    square = squareform(matrix)
    np.fill_diagonal(square, diagonal)
    if distance:
        np.subtract(matrix.max(), square, out=square)
        np.fill_diagonal(square, 0)
    return pd.DataFrame(square, index=start.items, columns=start.items, copy=False)
