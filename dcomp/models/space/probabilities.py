"""What a space makes of a table: the probability of each row, and the share of its trials that it predicts."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, stored_columns
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import TRIAL, check_similarity
from dcomp.data.table.operations.exports import lazy_rows, row_index
from dcomp.data.table.purposes import random_share
from dcomp.data.table.questions import combined, trial_keys
from dcomp.data.table.shuffle import shuffled
from dcomp.data.table.trials import as_asked, share_predicted, trials_of
from dcomp.errors import InputError, name_some, warn
from dcomp.models.space.likelihood import choices_of
from dcomp.models.space.model import Model
from dcomp.models.space.personal import PersonalPredictor

if TYPE_CHECKING:
    import dask.dataframe as dd

_ROWS_AT_ONCE = 2**16
_NAME = "probability"


def _predictor(model: Model, table: Comparisons) -> PersonalPredictor:
    check_similarity(table.kind)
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
    return PersonalPredictor.of(model, table) or PersonalPredictor.by_lapses(model, table)


def row_probabilities(model: Model, table: Comparisons) -> "dd.Series":
    personal = _predictor(model, table)
    shared, meta = Shared(personal, "space").node(), pd.Series(name=_NAME, dtype=float)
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
    own[predictor.common.across_parts(*block.codes)] = np.nan
    return pd.Series(own, row_index(number, block), name=_NAME)


def accuracy_on(model: Model, table: Comparisons) -> float:
    """As `evaluate` counts it. Without its intervals, only the trials of "pick k of n" need a shuffle."""
    personal = _predictor(model, table)
    table = as_asked(random_share(table), personal.carried)
    table, shared = shuffled(table) if table.has_trials else table, Shared(personal, "space").node()
    parts = map_blocks(
        table, "predict-answers", _predicted, table.kind, shared, carried=stored_columns(table)
    )
    right, judged = compute(tree_reduce("sum-predictions", sum, parts), "Predicting")
    if not judged:
        raise InputError(
            "No answer is only about items that the space knows, so there is nothing to predict."
        )
    return float(right / judged)


def _predicted(block: Block, kind: str, predictor: PersonalPredictor) -> Doubles:
    """The answers that are predicted, and all that are about known items."""
    judges, sums = predictor.judges(block), np.zeros(2)
    if TRIAL in block.carried:
        keys = combined(trial_keys(block).view(np.uint64), *judges.T).view(np.int64)
        block = Block(block.codes, block.counts, {TRIAL: pa.array(keys)})
    for trials in (each.among(predictor.common.known) for each in trials_of(block, kind)):
        for start in range(0, len(trials.votes), _ROWS_AT_ONCE):
            some = trials.take(slice(start, start + _ROWS_AT_ONCE))
            chances = predictor.probabilities(
                some.first, some.second, farthest=some.farthest, judges=judges[some.rows]
            )
            sums += some.votes @ share_predicted(some._replace(farthest=False), chances), some.votes.sum()
    return sums
