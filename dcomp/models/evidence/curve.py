"""The learning curve: how held-out accuracy grows with the number of questions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dcomp.base.statistics.accuracy import Accuracy
from dcomp.data.table.comparisons import Comparisons
from dcomp.models.evidence.signal import by_space, fit_quickly

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

SHARES = (0.25, 0.5)
# Three noisy points cannot also tell the exponent.
_EXPONENT = 0.7


class Curve(NamedTuple):
    """The held-out accuracy of spaces that were fitted to these shares of a table's questions.

    Beyond them it is extended as `limit - gap * share ** -0.7`.
    """

    shares: tuple[float, ...]
    accuracies: tuple[Accuracy, ...]

    @property
    def limit_and_gap(self) -> tuple[float, float]:
        values = [each.value for each in self.accuracies]
        weights = [1 / max(each.error, 1e-3) for each in self.accuracies]
        gap = max(-np.polyfit(np.power(self.shares, -_EXPONENT), values, 1, w=weights)[0], 0.0)
        # Through the last point, which is the table as it is.
        scale = self.shares[-1] ** -_EXPONENT
        limit = min(values[-1] + gap * scale, 1.0)
        return limit, (limit - values[-1]) / scale

    def at(self, share: float) -> float:
        limit, gap = self.limit_and_gap
        return float(limit - gap * share**-_EXPONENT)

    def share_for(self, accuracy: float) -> float:
        """The multiple of the table's questions that reaches an accuracy. Infinite if none does."""
        limit, gap = self.limit_and_gap
        return float((gap / (limit - accuracy)) ** (1 / _EXPONENT)) if accuracy < limit else np.inf


def learning_curve(
    table: Comparisons, space: "Space | None" = None, shares: Sequence[float] = SHARES, of_all: float = 1.0
) -> Curve | None:
    """Fit spaces to nested samples of the questions. None if those are too small to hold any out.

    Args:
        space: one that was fitted to the whole table, if there is one. The others take its similarity.
        of_all: the share of a larger table that this one is, to which the curve's shares then refer.
    """
    space = fit_quickly(table) if space is None else space
    settings = {"similarity": space.similarity_, "n_components": space.n_components_ or None}
    found = [by_space(fit_quickly(table.sample(share), **settings)) for share in shares] + [by_space(space)]
    accuracies = tuple(each for each in found if each is not None)
    if len(accuracies) < len(found):
        return None
    return Curve(tuple(share * of_all for share in (*shares, 1.0)), accuracies)
