"""Ridge regression from features to coordinates, as sums over blocks of items.

The design is given by its orthonormal vectors, which makes every penalty cheap. Each dimension gets the penalty
with the highest marginal likelihood.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats

_PENALTIES = np.geomspace(1e-3, 1e3, 25)


class RidgeSolution(NamedTuple):
    """`spectrum` has each vector's coefficient in each dimension, and `penalty` the number of each one's penalty."""

    intercept: Floats
    spectrum: Floats
    penalty: NDArray[np.intp]


class Ridge(NamedTuple):
    """The design for some items. `roots`, `vectors` and `leverage` have a row for each that `has` features.

    Attributes:
        roots: the roots of the items' weights, as a column.
        n_rows, weight, along: over all items, their number, their weight, and the vectors' sums with the roots.
    """

    has: NDArray[np.bool_]
    roots: Floats
    vectors: Floats
    leverage: Floats
    shrinkage: Floats
    log_volumes: Doubles
    n_rows: int
    weight: float
    along: Floats

    @classmethod
    def of(cls, has: NDArray[np.bool_], roots: Floats, vectors: Floats, strengths: Floats) -> Self:
        """`vectors` and `strengths` are the eigenvectors and eigenvalues of the weighted items' kernel."""
        penalties = _PENALTIES * strengths.sum() / len(vectors)
        shrinkage = (strengths[:, None] / (strengths[:, None] + penalties)).astype(np.float32)
        log_volumes = np.log1p(strengths[:, None] / penalties).sum(axis=0)
        leverage = np.minimum(np.square(vectors) @ shrinkage, 0.9999)
        weight = float(np.square(roots).sum(dtype=float))
        return cls(
            has, roots, vectors, leverage, shrinkage, log_volumes, len(vectors), weight, vectors.T @ roots
        )

    def block(self, start: int, stop: int) -> Self:
        rows = slice(int(self.has[:start].sum()), int(self.has[:stop].sum()))
        return self._replace(
            has=self.has[start:stop],
            roots=self.roots[rows],
            vectors=self.vectors[rows],
            leverage=self.leverage[rows],
        )

    def sums(self, targets: Floats) -> Doubles:
        """What `solve` needs of these items. Those of blocks add up."""
        weighted = targets * self.roots
        plain = [
            (weighted * self.roots).sum(axis=0, dtype=float),
            np.square(weighted).sum(axis=0, dtype=float),
        ]
        return np.vstack([*plain, self.vectors.T @ weighted])

    def solve(self, sums: Doubles) -> RidgeSolution:
        intercept = sums[0] / self.weight
        squares, spectrum = sums[1] - intercept * sums[0], sums[2:] - self.along * intercept
        unexplained = np.maximum(
            squares - self.shrinkage.T @ np.square(spectrum), 1e-6 * np.abs(squares) + 1e-30
        )
        penalty = (self.n_rows * np.log(unexplained) + self.log_volumes[:, None]).argmin(axis=0)
        shrunk: Any = spectrum * self.shrinkage[:, penalty]
        return RidgeSolution(intercept.astype(np.float32), shrunk.astype(np.float32), penalty)

    def left_out(self, targets: Floats, solution: RidgeSolution | None = None) -> Floats:
        """Each item's targets as the other items predict them. With its own, it would be its own prior.

        A block needs the `solution` for all items.
        """
        intercept, spectrum, penalty = solution or self.solve(self.sums(targets))
        residuals = (targets - intercept - self.vectors @ spectrum / self.roots) / (
            1 - self.leverage[:, penalty]
        )
        return np.asarray(targets - residuals)
