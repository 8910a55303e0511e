"""Probabilities that depend on who answers: on a rater's lapse rate, and on the terms of a column's value."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import widened
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import RATER, fold
from dcomp.errors import warn
from dcomp.models.space.likelihood import Choices
from dcomp.models.space.model import Model
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.terms.model import Terms, cells_of, values_and_items
from dcomp.models.space.terms.residuals import Residuals
from dcomp.models.space.terms.units import numbered

# The columns of `judges`.
VALUE, WHO = range(2)


@dataclass(frozen=True)
class PersonalPredictor:
    """For the codes of one table. Strangers get the common terms and lapse rate, which are in the last rows.

    Attributes:
        columns: the table's column of values and that of raters. Each may be None.
        offsets: they begin with a row of zeros.
    """

    common: Posterior
    columns: tuple[str | None, str | None]
    names: tuple[pd.Index, pd.Index]
    lapses: Doubles
    logs: Doubles | None = None
    keys: NDArray[np.uint64] | None = None
    offsets: Floats | None = None

    @classmethod
    def by_lapses(cls, model: Model, table: Table) -> Self:
        raters = RATER if RATER in table.carried and len(model.raters) else None
        lapses = np.append(model.rater_counts[:, 1], model.lapse)
        return cls(
            model.posterior.for_items(table.items), (None, raters), (model.raters[:0], model.raters), lapses
        )

    @classmethod
    def of(cls, model: Model, table: Table) -> Self | None:
        """None if the model has no terms, or the table lacks their column."""
        if (terms := model.terms) is None or not model.found_signal:
            return None
        alike = [name for name in table.carried if fold(name) == fold(terms.column)]
        if not alike:
            warn(
                f'The space has terms for "{terms.column}", but these answers carry no such column. They are '
                "predicted by the common space. To use the terms, read them with `keep=` or `rater=`."
            )
            return None
        plain = cls.by_lapses(model, table)
        terms = terms.recoded(codes_of(table.items, model.items))
        return cls(
            plain.common,
            (terms.column if terms.column in alike else alike[0], plain.columns[WHO]),
            (terms.values, model.raters),
            plain.lapses,
            np.pad(terms.logs, [(0, 1), (0, 0)]).astype(float),
            terms.keys,
            widened(np.pad(terms.offsets, [(1, 0), (0, 0)])),
        )

    @property
    def carried(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.columns)))

    def judges(self, block: Block) -> Codes:
        """For each row of a block that has the `carried` columns, the codes of its value and rater, or -1."""
        judges = np.full((len(block), 2), -1, np.int32)
        for at, (column, names) in enumerate(zip(self.columns, self.names, strict=True)):
            if column is not None:
                cells = block.carried[column].dictionary_encode(null_encoding="encode")
                judges[:, at] = codes_of(names, cells.dictionary)[np.asarray(cells.indices)]
        return judges

    def probabilities(
        self, first: NDArray[Any], second: NDArray[Any], *, farthest: bool = False, judges: Codes
    ) -> Doubles:
        """As `Posterior.probabilities`, for each row's judge."""
        lapses = self.lapses[judges[:, WHO]]
        found = self.common.probabilities(first, second, farthest=farthest, lapses=lapses)
        known = ~np.isnan(found[:, 0]) & ~self.common.across_parts(*first.T, *second.T)
        own = np.flatnonzero((judges[:, VALUE] >= 0) & known)
        if self.logs is None or self.keys is None or not len(own):
            return found
        codes, pairs = self.common.codes_and_pairs(first[own], second[own])
        choices = Choices(
            codes, np.zeros(0, np.float32), np.zeros(0, np.int32), pairs, -1.0 if farthest else 1.0
        )
        residuals, values = Residuals(choices, self.common, lapses[own]), judges[own, VALUE]
        present, owners = numbered(values)
        spaces = residuals.spaces(
            self.logs[present], owners, cells_of(self.keys, values, codes), self.offsets
        )
        found[own] = residuals.odds(self.logs[present], spaces).chances.T
        return found


def points_of(means: Floats, terms: Terms, value: int, shares: Doubles) -> Doubles:
    """The coordinates that the value with this code sees. `shares` of the variance are by dimension."""
    points, (values, items) = means.astype(float), values_and_items(terms.keys)
    points[items[values == value]] += terms.offsets[values == value]
    return np.asarray(points * np.sqrt(terms.weights(shares)[value]))
