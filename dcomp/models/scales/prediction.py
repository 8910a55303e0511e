"""What a fitted scale expects of the rows of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import Labels, find_labels
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import BASIC_KINDS, PREFERENCE, RATER
from dcomp.data.table.questions import questions_of
from dcomp.errors import InputError, name_some
from dcomp.models.scales import kernels
from dcomp.models.scales.cells import Tallying, as_arrays, as_cells, used_columns
from dcomp.models.scales.fitting import as_scaled
from dcomp.models.scales.kernels import Cells, Parameters
from dcomp.models.scales.model import ScaleModel


class Predictor(NamedTuple):
    """A scale, as tasks need it for one table.

    Attributes:
        raters, rater_rows: the table's raters, and the scale's row for each.
        parts: by entry, and last -1 for an unknown one or one without answers.
    """

    kind: str
    at: Parameters
    parts: Codes
    raters: Labels | None
    rater_rows: Codes
    carried: Sequence[str]

    @classmethod
    def of(cls, model: ScaleModel, answers: Comparisons) -> "Predictor":
        """It takes the blocks of `model.entries.coded(as_scaled(answers))`."""
        check_kind(model, answers.asked)
        if len(answers.items) and (codes_of(model.entries.items, answers.items) < 0).all():
            raise InputError(
                f"The scale knows none of these items: {name_some(answers.items, 3)}. "
                f"It has {name_some(model.entries.items, 3)}. Check that the ids match."
            )
        table, anyone, raters = as_scaled(answers), len(model.raters), None
        rows = np.array([anyone], np.int32)
        if anyone and RATER in table.carried:
            raters = compute(find_labels(table, RATER), "Listing raters")
            rows = np.append(codes_of(model.raters, raters.index) % (anyone + 1), rows).astype(np.int32)
        parts = np.append(np.where(model.answers > 0, model.parts, -1), -1).astype(np.int32)
        return cls(table.kind, model.parameters, parts, raters, rows, used_columns(table))

    def cells(self, block: Block) -> tuple[Cells, NDArray[np.bool_]]:
        """A cell for each row, and whether the scale compares its items."""
        parts = [self.parts[column] for column in block.codes]
        known = np.logical_and.reduce([(each == parts[0]) & (each >= 0) for each in parts])
        columns = Tallying(self.kind, len(self.parts)).rows(_within(block), self.raters)
        rater = self.rater_rows[columns.get("rater", np.zeros(len(block), np.intp))]
        return as_cells(as_arrays(columns | {"votes": block.votes, "rater": rater})), known

    def probabilities(self, block: Block) -> Doubles:
        """Of each row's own winner, or nearer pair. A tie counts as half."""
        cells, known = self.cells(block)
        first, winner = kernels.expectations(cells, self.at)[0], questions_of(_within(block), self.kind)[1]
        return np.where(known, np.where(winner == 0, first, 1 - first), np.nan)


def check_kind(model: ScaleModel, asked: str) -> None:
    if asked not in (BASIC_KINDS if model.of_levels else (PREFERENCE,)):
        fitted = "triplets or quadruplets of levels" if model.of_levels else "preferences"
        raise InputError(f"This scale was fitted to {fitted}, and cannot predict {asked} answers.")


def _within(block: Block) -> Block:
    """Unknown items stand in as the first, so that no kernel reads outside the scores."""
    return block.with_codes(*(frozen(np.maximum(column, 0), np.int32) for column in block.codes))
