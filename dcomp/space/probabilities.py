"""The probability of each row of a table, as a lazy Dask Series."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcomp.errors import InputError, name_some, warn
from dcomp.runtime.tasks import in_one_graph
from dcomp.space.likelihood import Doubles, choices_of
from dcomp.space.model import Model
from dcomp.space.prediction import Predictor
from dcomp.storage.shared import Shared
from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.graph import map_blocks
from dcomp.table.ids import codes_of
from dcomp.table.kinds import RATER

if TYPE_CHECKING:
    import dask.dataframe as dd

_ROWS_AT_ONCE = 2**16
_NAME = "probability"


def row_probabilities(model: Model, table: Comparisons) -> "dd.Series":
    import dask.dataframe as dd

    predictor = model.predictor(table.items)
    if len(table.items) and not predictor.known.any():
        raise InputError(
            f"The space knows none of these items: {name_some(table.items, 3)}. "
            f"It has {name_some(model.items, 3)}. Check that the ids match."
        )
    if not predictor.known.all():
        warn(
            f"Answers about items that the space does not know get no probability: "
            f"{name_some(table.items[~predictor.known])}. `extend` adds items."
        )
    carried = [RATER] if RATER in table.carried and len(model.raters) else []
    shared = Shared((predictor, model.raters, np.append(model.rater_counts[:, 1], model.lapse)))
    parts = map_blocks(table, "predict-answers", _of_block, table.kind, shared.node(), carried=carried)
    series: dd.Series = dd.from_delayed(
        in_one_graph(parts), meta=pd.Series(name=_NAME, dtype=float), verify_meta=False
    )
    return series


def _of_block(block: Block, kind: str, shared: tuple[Predictor, pd.Index, Doubles]) -> pd.Series:
    predictor, raters, rates = shared
    lapses = None
    if RATER in block.carried:
        names = block.carried[RATER].dictionary_encode(null_encoding="encode")
        lapses = rates[codes_of(raters, names.dictionary)][np.asarray(names.indices)]
    choices = choices_of(kind, np.column_stack(block.codes), np.zeros(0, np.float32))
    own = np.empty(len(block))
    for start in range(0, len(block), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        first, second = (choices.codes[rows][:, columns] for columns in choices.pairs.T)
        some = None if lapses is None else lapses[rows]
        own[rows] = predictor.probabilities(first, second, farthest=choices.sign < 0, lapses=some)[:, 0]
    return pd.Series(own, name=_NAME)
