"""The embedding estimator."""

from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, check_count, name_some, warn
from dcomp.migrations import Pickled
from dcomp.models.embedding import graph
from dcomp.models.embedding.kernels import LOSSES
from dcomp.models.embedding.solver import SolverSettings, principal_axes
from dcomp.models.evidence.facts import Evidence
from dcomp.models.hierarchy.tree import Tree

# L-BFGS keeps about 40 numbers for each coordinate, and average linkage two for each pair of items.
_MOST_COORDINATES = 20_000_000
_MOST_TREE_ITEMS = 30_000
_MOST_STARTS = 1000


def check_starts(n_starts: object) -> None:
    check_count("The number of starts", n_starts, most=_MOST_STARTS, optional=True)


@plain_numbers
class Embedding(Pickled, BaseEstimator):  # type: ignore[misc]
    """Coordinates for the items whose distances agree with as many answers as possible.

    The result depends on the answers and the seed, not on row order, partitions or workers.

    Args:
        method: "tste" (van der Maaten and Weinberger, 2012), "forte" (Jain, Jamieson and Nowak, 2016)
            or "soe" (Terada and von Luxburg, 2014).
        n_components: the number of dimensions, which must be below the number of items.
        n_init: the number of random starts. The one with the lowest loss is kept. By default
            3, and up to 30 on a small table.
        max_iter: the most L-BFGS iterations in one descent.
        tol: a descent stops when an iteration lowers the loss per vote by less.
        random_state: the seed of the starts. None takes a fresh one.

    Attributes:
        embedding_: a frame indexed by item, with columns x1, x2, ... It is centred, and x1 is its widest
            axis. An item without answers has missing coordinates.
        loss_: the method's loss per vote.
        n_iter_: the iterations of the last descent.
    """

    _public_name = "dcomp:Embedding"

    def __init__(
        self,
        method: str = defaults.EMBEDDING_METHOD,
        n_components: int = defaults.EMBEDDING_DIMENSIONS,
        *,
        n_init: int | None = None,
        max_iter: int = defaults.EMBEDDING_ITERATIONS,
        tol: float = 1e-6,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, answers: Comparisons, y: None = None) -> Self:
        """Fit a table of any kind. Every row counts as often as its votes."""
        evidence = Evidence(_checked(answers))
        answers = evidence.answers
        table = answers.to_kind("quadruplet")
        settings = self._settings(len(table.items))
        evidence.warn()
        # BLAS threads would spin beside Dask's, and round the optimiser's dot products by their number.
        with threadpool_limits(1, "blas"):
            solution, counts = graph.fit(table, settings, self.n_init)
            compared = counts.item_votes > 0
            points = np.full(solution.points.shape, np.nan)
            points[compared] = principal_axes(solution.points[compared])
        columns = [f"x{axis + 1}" for axis in range(self.n_components)]
        self.embedding_ = pd.DataFrame(points, index=table.items.copy(), columns=columns)
        self.loss_ = solution.loss
        self.n_iter_ = solution.iterations
        _warn_about(counts, table.items, len(np.unique(evidence.parts.roots[compared])), self.n_components)
        if not solution.converged:
            warn(f"The embedding was still improving after {self.max_iter:,} iterations. Allow more.")
        return self

    def fit_transform(self, answers: Comparisons, y: None = None) -> pd.DataFrame:
        """Fit, and return `embedding_`."""
        return self.fit(answers).embedding_.copy()

    def fit_tree(self, answers: Comparisons, *, metric: str = "euclidean") -> Tree:
        """Fit, then cluster the coordinates by average linkage: the baseline of the clustering papers.

        `metric` is "euclidean", or "cosine" for the angle at the centre, as Mandal et al. (2023) use.
        An item without answers counts as lying at the centre.
        """
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import pdist

        if metric not in ("euclidean", "cosine"):
            raise InputError(f'The metric must be "euclidean" or "cosine", not {metric!r}.')
        items = _checked(answers).items
        if len(items) > _MOST_TREE_ITEMS:
            raise InputError(
                f"Average linkage takes at most {_MOST_TREE_ITEMS:,} items, not {len(items):,}. "
                "Cluster the coordinates from fit_transform with k-means or the like."
            )
        distances = pdist(self.fit(answers).embedding_.fillna(0).to_numpy(), metric)
        # The centre has no angle, and counts as square to everything.
        merges = linkage(np.nan_to_num(distances, copy=False, nan=1.0), method="average")
        # As in every fitted tree. Distances can tie, and a cut must give exactly the clusters asked for.
        merges[:, 2] = np.arange(1, len(items))
        return Tree(merges, items)

    def score(self, answers: Comparisons, y: None = None) -> float:
        """The share of answers that the embedding predicts, trial by trial. A tie counts as wrong.

        An odd-one-out or most-central answer is right only if the very item is predicted, so chance is 1/3.
        `dcomp.evaluate` gives chance and an interval too. Items are matched by id. Answers about items without
        coordinates are left out, with a warning.
        """
        check_is_fitted(self)
        table = _checked(answers)
        rows = codes_of(self.embedding_.index, table.items)
        points = np.where(rows[:, None] < 0, np.nan, self.embedding_.to_numpy()[rows])
        agreed, judged = graph.agreement(table, points)
        if judged == 0:
            raise InputError("None of these answers is about embedded items only. Check that the ids match.")
        if len(unplaced := table.items[np.isnan(points[:, 0])]):
            warn(f"The score leaves out any answers about items with no coordinates: {name_some(unplaced)}.")
        return agreed / judged

    def _settings(self, n_items: int) -> SolverSettings:
        if not isinstance(self.method, str) or self.method not in LOSSES:
            raise InputError(f'Unknown method "{self.method}". The methods are: {", ".join(LOSSES)}.')
        check_count("The number of dimensions", self.n_components)
        check_starts(self.n_init)
        check_count("The number of iterations", self.max_iter)
        if not isinstance(self.tol, Real) or not self.tol >= 0:
            raise InputError(f"tol must be a number from 0 up, not {self.tol!r}.")
        graph.check_dimension(n_items, self.n_components)
        if n_items * self.n_components > _MOST_COORDINATES:
            raise InputError(
                f"{n_items:,} items in {self.n_components:,} dimensions exceed the limit of "
                f"{_MOST_COORDINATES:,} coordinates. Ask for fewer dimensions."
            )
        return SolverSettings(
            self.method,
            int(self.n_components),
            int(self.max_iter),
            float(self.tol),
            seed_from(self.random_state),
        )


def _checked(answers: Comparisons) -> Comparisons:
    if not isinstance(answers, Comparisons):
        raise InputError(
            f"An embedding needs a table of comparisons, not {type(answers).__name__}. Make one with "
            "dcomp.read, Comparisons.from_array or from_frame, or an oracle's sample."
        )
    return answers


def _warn_about(counts: graph.TableCounts, items: pd.Index, n_parts: int, n_components: int) -> None:
    unasked = items[counts.item_votes == 0]
    if len(unasked):
        warn(f"These items have no answers, and so no coordinates: {name_some(unasked)}.")
    if n_parts > 1:
        warn(
            f"The items fall into {n_parts:,} groups that no answer connects. "
            "Where the groups lie relative to each other is arbitrary."
        )
    coordinates = (len(items) - len(unasked)) * n_components
    if counts.distinct_rows is not None and counts.distinct_rows < coordinates:
        warn(
            f"{counts.distinct_rows:,} distinct answers cannot fix {coordinates:,} coordinates, so the "
            "embedding is largely arbitrary. Collect more answers, or ask for fewer dimensions."
        )
