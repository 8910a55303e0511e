"""The likelihood's derivatives at one point, and solving with its information matrix.

A point has a row for each item's score, and then two more: the side bias, and the log-odds of a tie. The matrix is
never built for many items. Conjugate gradients need only its product with a vector, which is one pass.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.hashing import derived_seed
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import frozen
from dcomp.errors import DcompError
from dcomp.models.scales import kernels, tuning
from dcomp.models.scales.cells import Sums
from dcomp.models.scales.kernels import NO_FOLD, Cells, Parameters

SIDE, TIES = -2, -1
_MOST_STEPS, _STEPS_BEFORE_A_BAND, _LARGEST_BAND = 20_000, 100, 2**25
_NO_SUMS = np.zeros((0, 0))

Preconditioner = Callable[[Doubles], Doubles]


class Terms(NamedTuple):
    """Which terms a model has beside its scores.

    Attributes:
        prior: the precision of the scores' prior, or None to learn it.
        weight: what one vote counts for. The pairs of a larger trial count for less than one each.
        highest_lapses: each rater's bound, without which another view would pass for guessing.
    """

    side: bool = False
    ties: bool = False
    lapses: bool = False
    prior: float | None = None
    weight: float = 1.0
    highest_lapses: Doubles | float = 1.0


@dataclass(frozen=True)
class Information:
    """The derivatives of the log-likelihood of all cells outside a fold.

    Attributes:
        log_likelihoods: by rater and type of rater.
        diagonal, border: the diagonal of the Fisher information, and its last two columns without their diagonal.
            A term that is not fitted has no slope and no information.
        by_cell: each cell's information, if the cells are local.
    """

    sums: Sums
    terms: Terms
    at: Parameters
    left_out: int
    log_likelihoods: Doubles
    slopes: Doubles
    diagonal: Doubles
    border: Doubles
    by_cell: Doubles | None

    @classmethod
    def of(cls, sums: Sums, terms: Terms, at: Parameters, left_out: int = NO_FOLD) -> "Information":
        kept: list[Doubles] = []
        keep = [kept.append] if sums.local is not None else []
        log_likelihoods, by_item, across = (
            terms.weight * each
            for each in sums.total("differentiate-scale", _derivatives, at, left_out, *keep)
        )
        fitted = np.array([terms.side, terms.ties])
        slopes, diagonal = (np.append(by_item[:, column], across[column] * fitted) for column in (0, 1))
        border = np.vstack([by_item[:, 2:], (1 - np.eye(2)) * across[2, 0] * fitted.all()]) * fitted
        return cls(
            sums, terms, at, left_out, log_likelihoods, slopes, diagonal, border, next(iter(kept), None)
        )

    def precisions(self, of_scores: float | Doubles) -> Doubles:
        """A prior for every row of a point."""
        scores = np.broadcast_to(of_scores, self.sums.n_items)
        return np.append(scores, [tuning.SIDE_PRECISION, tuning.TIE_PRECISION])

    @property
    def no_prior(self) -> Doubles:
        """Just enough of one to keep the matrix from being singular."""
        return self.precisions(1e-9 + 1e-13 * self.diagonal[:SIDE])

    def pull(self, prior: float, point: Doubles, parts: NDArray[np.integer]) -> Doubles:
        """The slopes that the prior balances at the optimum, as a column. Items without information get none."""
        pulled = self.diagonal[:SIDE] >= tuning.LEAST_INFORMATION
        return np.append(centred(prior * point[:SIDE], parts, pulled) * pulled, [0, 0])[:, None]

    def times(self, vectors: Doubles) -> Doubles:
        scores, others = np.ascontiguousarray(vectors[:SIDE]), vectors[SIDE:]
        product = self.border @ others
        product[:SIDE] += self._pass("multiply-information", _product, scores) * self.terms.weight
        product[SIDE:] += self.border[:SIDE].T @ scores + self.diagonal[SIDE:, None] * others
        return product

    def matrix(self) -> Doubles:
        n_items = self.sums.n_items
        matrix = np.diag(self.diagonal)
        matrix[:SIDE, :SIDE] = self._pass("sum-information", _matrix, n_items) * self.terms.weight
        matrix[:, SIDE:] += self.border
        matrix[SIDE:, :SIDE] = self.border[:SIDE].T
        return matrix

    def noise(self, count: int, seed: int) -> Doubles:
        """Random columns with this matrix as their covariance, but for the ties' row, which is 0."""
        noise = self._pass("draw-probes", _noise, (self.sums.n_items + 2, count), seed)
        noise[SIDE] *= self.terms.side
        return noise * math.sqrt(self.terms.weight)

    def solve(self, precisions: Doubles, targets: Doubles, tolerance: float, *, ties: bool = True) -> Doubles:
        """Solve (matrix + precisions) x = targets for each column, by preconditioned conjugate gradients."""
        scales = (1 / (self.diagonal + precisions))[:, None]
        scales[TIES] *= ties
        iterate = partial(self._conjugate_gradients, precisions, targets, tolerance)
        by_diagonal = partial(np.multiply, scales)
        if self.by_cell is not None and (found := iterate(by_diagonal, _STEPS_BEFORE_A_BAND)) is not None:
            return found
        if (found := iterate(self._by_band(precisions, scales) or by_diagonal, _MOST_STEPS)) is not None:
            return found
        raise DcompError(
            f"The scale has not converged after {_MOST_STEPS:,} steps, because the answers link the items only "
            "through very long chains. Add some answers on pairs drawn at random."
        )

    def _conjugate_gradients(
        self, precisions: Doubles, targets: Doubles, tolerance: float, scaled: Preconditioner, most_steps: int
    ) -> Doubles | None:
        solution, residuals = np.zeros_like(targets), targets.copy()
        directions = scaled(residuals)
        sizes = _dots(residuals, directions)
        enough = tolerance**2 * sizes
        for _ in range(most_steps):
            if not (going := sizes > enough).any():
                return solution
            products = self.times(directions)
            products += precisions[:, None] * directions
            lengths = _ratios(sizes, _dots(directions, products), going)
            solution += lengths * directions
            residuals -= lengths * products
            steepest, before = scaled(residuals), sizes
            sizes = _dots(residuals, steepest) * (lengths > 0)
            directions = steepest + _ratios(sizes, before, going) * directions
        return None

    def _by_band(self, precisions: Doubles, scales: Doubles) -> Preconditioner | None:
        """A chain takes a step for each link. But its items can be put in an order that makes the matrix a band."""
        from scipy.linalg import cho_solve_banded, cholesky_banded
        from scipy.sparse import csr_array, diags_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        if self.sums.local is None or self.by_cell is None:
            return None
        codes, n_items = self.sums.local.codes, self.sums.n_items
        values = np.sqrt(self.by_cell * self.terms.weight)[:, None] * kernels.SIGNS[: codes.shape[1]]
        starts = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
        design = csr_array((values.ravel(), codes.flatten(), starts), shape=(len(codes), n_items))
        matrix = csr_array(design.T @ design + diags_array(precisions[:SIDE]))
        order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        entries = matrix[order][:, order].tocoo()
        below = entries.row - entries.col
        if (int(below.max()) + 1) * n_items > _LARGEST_BAND:
            return None
        band = np.zeros((below.max() + 1, n_items))
        band[below[below >= 0], entries.col[below >= 0]] = entries.data[below >= 0]
        root = cholesky_banded(band, lower=True)

        def scaled(residuals: Doubles) -> Doubles:
            solved = scales * residuals
            solved[order] = cho_solve_banded((root, True), residuals[order])
            return solved

        return scaled

    @cached_property
    def _shared(self) -> Shared:
        return Shared((self.at, self.left_out), "scores")

    def _pass(self, name: str, function: Callable[..., Doubles], *args: object) -> Doubles:
        if self.by_cell is not None:
            return function([(self.sums.local, self.by_cell)], *args)
        found: Doubles = self.sums.total(name, _with_information, self._shared, function, *args, combine=sum)
        return found


def centred(values: Doubles, parts: NDArray[np.integer], counted: NDArray[np.bool_] | None = None) -> Doubles:
    """Each part's rows minus their mean, or that of the `counted` ones."""
    from scipy.sparse import csr_array

    weights = np.ones(len(parts)) if counted is None else counted.astype(float)
    weights /= np.maximum(np.bincount(parts, weights), 1)[parts]
    if not parts.any():
        return np.asarray(values - weights @ values)
    return np.asarray(values - (csr_array((weights, (parts, np.arange(len(parts))))) @ values)[parts])


Weighted = Iterable[tuple[Cells, Doubles]]


def _with_information(
    pieces: Iterable[Cells], point: tuple[Parameters, int], function: Callable[..., Doubles], *args: object
) -> Doubles:
    """Working the information out again costs less than keeping it for every cell on the workers."""
    at, left_out = point
    if len(at.rates) > 1:  # It needs only each rater's mean lapse rate.
        at = at._replace(rates=at.rates[:0])
    return function(
        ((each, kernels.differentiate(each, at, left_out, _NO_SUMS)[0][1]) for each in pieces), *args
    )


def _derivatives(
    pieces: Iterable[Cells], at: Parameters, left_out: int, keep: Callable[[Doubles], object] = len
) -> tuple[Doubles, ...]:
    log_likelihoods, by_item, across = (
        np.zeros(at.beliefs.shape),
        np.zeros((len(at.scores), 4)),
        np.zeros((3, 2)),
    )
    for cells in pieces:
        by_cell, tie_slope, tie_information = kernels.differentiate(cells, at, left_out, log_likelihoods)
        kernels.add_by_item(cells.codes, cells.side, by_cell, by_item)
        across[:, TIES] += tie_slope, tie_information, 0
        if cells.side.any():
            sides = cells.side.astype(float)
            across[:, SIDE] += by_cell[0] @ sides, by_cell[1] @ np.abs(sides), by_cell[2] @ sides
        keep(by_cell[1])
    return log_likelihoods, by_item, across


def _product(pieces: Weighted, vectors: Doubles) -> Doubles:
    vectors, sums = frozen(vectors, np.float64), np.zeros(vectors.shape)
    for cells, information in pieces:
        kernels.add_product(cells.codes, information, vectors, sums)
    return sums


def _matrix(pieces: Weighted, n_items: int) -> Doubles:
    matrix = np.zeros((n_items, n_items))
    for cells, information in pieces:
        kernels.add_matrix(cells.codes, information, matrix)
    return matrix


def _noise(pieces: Weighted, shape: tuple[int, int], seed: int) -> Doubles:
    sums = np.zeros(shape)
    for cells, information in pieces:
        # No two pieces begin with the same question.
        own = hash(tuple(cells.codes[:1].ravel().tolist())) % 2**62
        kernels.add_noise(cells, information, derived_seed(seed, own), sums)
    return sums


def _dots(one: Doubles, two: Doubles) -> Doubles:
    return np.asarray(np.einsum("ij,ij->j", one, two))


def _ratios(above: Doubles, below: Doubles, wanted: NDArray[np.bool_]) -> Doubles:
    return np.asarray(np.divide(above, below, out=np.zeros(len(above)), where=wanted & (below > 0)))
