"""Answers computed on demand."""

from dcomp.data.oracles.active import Active, BudgetExceededError
from dcomp.data.oracles.distances import Distances
from dcomp.data.oracles.points import Points
from dcomp.data.oracles.ratings import Ratings

__all__ = ["Active", "BudgetExceededError", "Distances", "Points", "Ratings"]

# Pickles of earlier releases name modules below this one. See `dcomp.migrations`.
__path__: list[str] = []
