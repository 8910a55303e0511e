"""An ordinal embedding, and how many answers it predicts."""

from typing import NamedTuple

import pandas as pd

from dcomp.data.io.writers import write_frame
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.embedding.estimator import Embedding, check_starts
from dcomp.models.evaluation.front import evaluate


class Embedded(NamedTuple):
    """The model, and the rows of `dcomp.evaluate` for the answers that it was fitted to and for those held out."""

    model: Embedding
    fitted: pd.Series
    held_out: pd.Series | None


def embed(
    source: AnswerSource,
    *,
    out: str,
    method: str = "tste",
    dim: int = 2,
    starts: int | None = None,
    max_iter: int = 1000,
    holdout: float | None = None,
    seed: int = 0,
) -> Embedded:
    """Fit coordinates to all but the share `holdout` of the questions, and write them."""
    check_starts(starts)
    check_outputs(reads=source.urls, tables=[out], storage_options=source.storage_options)
    table = source.open_table()
    training, held_out = (table, None) if holdout is None else table.split(holdout, random_state=seed)
    if held_out is not None and not (training.n_rows and held_out.n_rows):
        raise InputError(
            f"The table has too few questions to hold out a share of {holdout}. Leave out `holdout=`."
        )
    model = Embedding(method, dim, n_init=starts, max_iter=max_iter, random_state=seed).fit(training)
    write_frame(model.embedding_.reset_index(), out, storage_options=source.storage_options)
    fitted = evaluate(model, training).iloc[0]
    return Embedded(model, fitted, None if held_out is None else evaluate(model, held_out).iloc[0])
