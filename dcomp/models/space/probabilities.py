"""The probability of each row of a table, as a lazy Dask Series."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.operations.exports import lazy_rows, row_index
from dcomp.errors import InputError, name_some, warn
from dcomp.models.space.likelihood import choices_of
from dcomp.models.space.model import Model
from dcomp.models.space.personal import PersonalPredictor

if TYPE_CHECKING:
    import dask.dataframe as dd

_ROWS_AT_ONCE = 2**16
_NAME = "probability"


def row_probabilities(model: Model, table: Comparisons) -> "dd.Series":
    known = codes_of(model.items, table.items) >= 0
    if len(table.items) and not known.any():
        raise InputError(
            f"The space knows none of these items: {name_some(table.items, 3)}. "
            f"It has {name_some(model.items, 3)}. Check that the ids match."
        )
    if not known.all():
        warn(
            f"Answers about items that the space does not know get no probability: "
            f"{name_some(table.items[~known])}. `extend` adds items."
        )
    personal = PersonalPredictor.of(model, table) or PersonalPredictor.by_lapses(model, table)
    shared, meta = Shared(personal).node(), pd.Series(name=_NAME, dtype=float)
    series: dd.Series = lazy_rows(
        table, "predict-answers", _of_block, table.kind, shared, meta=meta, carried=personal.carried
    )
    return series


def _of_block(number: int, block: Block, kind: str, predictor: PersonalPredictor) -> pd.Series:
    judges = predictor.judges(block)
    choices = choices_of(kind, np.column_stack(block.codes), np.zeros(0, np.float32))
    own = np.empty(len(block))
    for start in range(0, len(block), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        first, second = (choices.codes[rows][:, columns] for columns in choices.pairs.T)
        own[rows] = predictor.probabilities(first, second, farthest=choices.sign < 0, judges=judges[rows])[
            :, 0
        ]
    return pd.Series(own, row_index(number, block), name=_NAME)
