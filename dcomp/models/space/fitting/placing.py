"""Adding items and answers to a model whose axes, prior and link stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.lanes import widened
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after, question_columns
from dcomp.data.table.ids import codes_of
from dcomp.data.table.question_sample import id_hashes
from dcomp.models.space.features import FeatureTable
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import Dataset
from dcomp.models.space.fitting.recipes import placing_recipe
from dcomp.models.space.fitting.state import FEATURED, PLAIN, State, precisions_of
from dcomp.models.space.fitting.training import training
from dcomp.models.space.model import Model


def with_items(model: Model, items: pd.Index, features: Sequence[FeatureTable]) -> Model:
    """The model for more items. Those without answers are at their prior, which their features set."""
    old = codes_of(items, model.items)
    means = np.tile(model.centre, (len(items), 1))
    variances = np.tile(model.spreads[PLAIN].astype(np.float32), (len(items), 1))
    counts = np.zeros((len(items), 2))
    means[old], variances[old], counts[old] = model.means, model.variances, model.counts
    if features and model.regression is not None:
        unanswered = np.flatnonzero(counts[:, 0] == 0)
        has, predicted = model.regression.predict(features, items[unanswered])
        means[unanswered[has]] = np.maximum(predicted, 0) if model.nonnegative else predicted
        variances[unanswered[has]] = model.spreads[FEATURED]
    terms = None if model.terms is None else model.terms.recoded(old)
    return replace(model, items=items, means=means, variances=variances, counts=counts, terms=terms)


def about(table: Comparisons, wanted: NDArray[np.bool_]) -> Comparisons:
    """The rows that name one of the wanted codes. A trial's rows must stay together, so such a table stays whole."""
    return table if question_columns(table) else after(table, partial(_naming, np.packbits(wanted)))


def _naming(packed: NDArray[np.uint8], block: Block) -> Block:
    wanted = np.unpackbits(packed).view(bool)
    return block.take(np.logical_or.reduce([wanted[column] for column in block.codes]))


def updated(
    model: Model, dataset: Dataset, items: pd.Index, seed: int, checkpoint: FitCheckpoint, *, only_new: bool
) -> Model:
    """The posterior after more answers, with the model's posterior as the prior. `items` are those of their table.

    With `only_new`, items that had answers stay where they are. Their doubt still counts. A new item's path then
    depends on its id and its own rows alone, and not on what else is placed.
    """
    rows = codes_of(model.items, items[dataset.answered])
    fixed = model.counts[rows, 0] > 0 if only_new else np.zeros(len(rows), bool)
    order, n_fixed = np.argsort(~fixed, kind="stable"), int(fixed.sum())
    dataset, rows = replace(dataset.reordered(order), whole_rounds=only_new), rows[order]
    counts = model.counts.copy()
    counts[rows[n_fixed:]] += dataset.counts[n_fixed:]
    if n_fixed == len(rows) or not model.posterior.found_signal:
        return replace(model, counts=counts)

    link = model.link
    lapses = (
        [model.lapse]
        if dataset.raters is None
        else [*model.posterior.lapses_of(dataset.raters.index), model.lapse]
    )
    recipe = placing_recipe(model.posterior, dataset.size)
    common, start = recipe.start_at(model.means[rows], model.spreads, link, np.array(lapses))
    start = start._replace(prior_means=widened(model.means[rows]))
    context = dataset.context(seed)._replace(
        prior_precisions=precisions_of(model.variances[rows]),
        n_fixed=n_fixed,
        keys=(id_hashes(model.items[rows]) >> np.uint64(1)).astype(np.int64),
    )
    with training(dataset, context, checkpoint) as trainer:
        (fit,) = trainer.follow("Placing items", [(recipe, trainer.placed(State(common, start)), None)])
        placed = compute(trainer.fitted(fit))

    means, variances = model.means.copy(), model.variances.copy()
    means[rows[n_fixed:]], variances[rows[n_fixed:]] = placed.means[n_fixed:], placed.variances[n_fixed:]
    return replace(model, means=means, variances=variances, counts=counts)
