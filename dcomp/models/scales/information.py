"""The likelihood's derivatives at one point, and solving with its information matrix.

A point has a row for each item's score, and then two more: the side bias, and the log-odds of a tie. The matrix is
never built for many items. Conjugate gradients need only its product with a vector, which is one pass.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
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
_MOST_STEPS = 50_000
_NO_SUMS = np.zeros((0, 0))


class Terms(NamedTuple):
    """Which terms a model has beside its scores.

    Attributes:
        prior: the precision of the scores' prior, or None to learn it.
        weight: what one vote counts for. The pairs of a larger trial count for less than one each.
    """

    side: bool = False
    ties: bool = False
    lapses: bool = False
    prior: float | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class Information:
    """The derivatives of the log-likelihood of all cells outside a fold.

    Attributes:
        log_likelihoods: by rater and lapse rate.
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
        """Solve (matrix + precisions) x = targets for each column, by conjugate gradients scaled by the diagonal."""
        scales = (1 / (self.diagonal + precisions))[:, None]
        scales[TIES] *= ties
        solution, residuals = np.zeros_like(targets), targets.copy()
        directions = scales * residuals
        sizes = _dots(residuals, directions)
        enough = tolerance**2 * sizes
        for _ in range(_MOST_STEPS):
            if not (going := sizes > enough).any():
                return solution
            products = self.times(directions)
            products += precisions[:, None] * directions
            lengths = _ratios(sizes, _dots(directions, products), going)
            solution += lengths * directions
            residuals -= lengths * products
            scaled, before = scales * residuals, sizes
            sizes = _dots(residuals, scaled) * (lengths > 0)
            directions = scaled + _ratios(sizes, before, going) * directions
        raise DcompError(
            f"The scale has not converged after {_MOST_STEPS:,} steps, because the answers link the items only "
            "through very long chains. Add some answers on pairs drawn at random."
        )

    @cached_property
    def _shared(self) -> Shared:
        return Shared((self.at, self.left_out))

    def _pass(self, name: str, function: Callable[..., Doubles], *args: object) -> Doubles:
        if self.by_cell is not None:
            return function([(self.sums.local, self.by_cell)], *args)
        found: Doubles = self.sums.total(name, _with_information, self._shared, function, *args, combine=sum)
        return found


Weighted = Iterable[tuple[Cells, Doubles]]


def _with_information(
    pieces: Iterable[Cells], point: tuple[Parameters, int], function: Callable[..., Doubles], *args: object
) -> Doubles:
    """Working the information out again costs less than keeping it for every cell on the workers."""
    return function(((each, kernels.differentiate(each, *point, _NO_SUMS)[0][1]) for each in pieces), *args)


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
