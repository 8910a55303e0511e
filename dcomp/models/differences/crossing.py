"""How well each value's view predicts each value's answers, where neither the space nor the terms have seen them."""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.lanes import widened
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.statistics.accuracy import credit
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import RATER
from dcomp.data.table.purposes import lacks_random_share, random_share
from dcomp.models.differences.design import BETWEEN, Design
from dcomp.models.space.estimator import Model
from dcomp.models.space.fitting import refitted
from dcomp.models.space.terms import (
    Residuals,
    Rows,
    Units,
    cells_of,
    lapses_by_unit,
    numbered,
    residuals_of,
    with_terms,
)

MEASURES = ("common_accuracy", "own_accuracy", "common_log_loss", "own_log_loss")

_N_FOLDS = 4
_MOST_ROWS = 400_000
# Beyond this, one fold holds answers enough.
_LARGE_TABLE = 2_000_000


class Crossing(NamedTuple):
    """Means over held-out answers. They are NaN for a value that had none.

    Attributes:
        measures: by value, each of `MEASURES`.
        accuracy: for the shown values, of the row's view on the column's answers.
    """

    measures: Doubles
    accuracy: Doubles


def crossing(
    table: Comparisons, model: Model, units: Units, design: Design, shown: Codes, seed: int
) -> Crossing:
    """Between groups whole raters are held out, or a group would be credited with its own raters' habits."""
    by_rater = design.name == BETWEEN and design.can_tell
    folds = table.folds(_N_FOLDS, by=RATER if by_rater else None, random_state=seed)
    owners = units.values, np.where(np.isin(units.values, shown), units.values, -1)
    shares = np.maximum(*(units.sample(each, _MOST_ROWS, seed) for each in owners))
    lookup, sums = codes_of(model.items, table.items), []
    for train, test in folds[: 1 if table.n_rows > _LARGE_TABLE else None]:
        test = test if lacks_random_share(test) else random_share(test)
        fitted = with_terms(refitted(model, train, seed), train, units, seed)
        given = Shared(
            (fitted, units.values, lapses_by_unit(fitted.posterior, units), shown), "fitted"
        ).node()
        sums.append(compute(task("predict-values", _sums, units.gather(test, shares, lookup, seed), given)))
    answers, measures, right = (sum(parts) for parts in zip(*sums, strict=True))
    answers = np.where(answers > 0, answers, np.nan)
    return Crossing(measures / answers[:, None], right / answers[shown])


def _sums(rows: Rows, given: tuple[Model, Codes, Doubles, Codes]) -> tuple[Doubles, Doubles, Doubles]:
    model, unit_values, lapses, shown = given
    assert model.terms is not None
    terms, values, votes = model.terms, unit_values[rows.units], rows.choices.weights
    logs, offsets = (
        np.pad(terms.logs, [(0, 1), (0, 0)]).astype(float),
        widened(np.pad(terms.offsets, [(1, 0), (0, 0)])),
    )

    def total(amounts: Doubles | float, which: slice | np.ndarray = slice(None)) -> Doubles:
        return np.bincount(values[which], votes[which] * amounts, len(terms.values)).astype(float)

    def judged(residuals: Residuals, views: Codes) -> tuple[Doubles, Doubles]:
        """Each row's accuracy and log loss under its view. The view -1 is the common one."""
        present, owners = numbered(views)
        cells = cells_of(terms.keys, views, residuals.choices.codes)
        odds = residuals.odds(logs[present], residuals.spaces(logs[present], owners, cells, offsets))
        return credit(odds.attentive), -np.log(odds.chances[0])

    residuals, among = residuals_of(model.posterior, rows, lapses), np.flatnonzero(np.isin(values, shown))
    common, own = judged(residuals, np.full_like(values, -1)), judged(residuals, values)
    measures = np.column_stack([total(each) for each in (common[0], own[0], common[1], own[1])])
    residuals = residuals_of(model.posterior, rows.take(among), lapses)
    right = [total(judged(residuals, np.full(len(among), view))[0], among)[shown] for view in shown]
    return total(1.0), measures, np.array(right)
