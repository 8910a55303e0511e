"""From an item's components to its coordinates."""

import math
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Floats
from dcomp.models.space.geometry.reduction import Reduced

#: It gives the geometry a summed variance of a half, so that a typical distance is 1, as in every space.
RADIUS = math.sqrt(0.5)


class Shape(NamedTuple):
    """How components are compared: each times its stretch, and then by their distance, or on the unit sphere."""

    stretches: Floats
    spherical: bool

    @classmethod
    def own(cls, reduced: Reduced) -> "Shape":
        return cls(np.ones(len(reduced.sets), np.float32), reduced.is_embedding)

    def points(self, values: Floats, changes: Floats | None = None) -> Floats:
        points = values * self.stretches
        if self.spherical:
            points = on_sphere(points)
        if changes is not None:
            points += changes
            points = on_sphere(points) if self.spherical else points
        return points


def on_sphere(points: Floats) -> Floats:
    return np.asarray(points / np.sqrt(np.einsum("ij,ij->i", points, points) + 1e-12)[:, None])


class Geometry(NamedTuple):
    """An item's coordinates are its learnt ones and its point, side by side, times `turn`, plus `shift`."""

    shape: Shape
    turn: Floats
    shift: Floats

    @property
    def n_learnt(self) -> int:
        return len(self.turn) - len(self.shape.stretches)

    def coordinates(self, values: Floats, predicted: Floats) -> Floats:
        """`predicted` has the learnt coordinates, and then the changes of the points."""
        learnt, changes = np.split(predicted, [self.n_learnt], axis=1)
        return np.asarray(np.hstack([learnt, self.shape.points(values, changes)]) @ self.turn + self.shift)
