"""Models that hold the features' geometry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dcomp.base.runtime.arrays import Floats
from dcomp.data.table.ids import codes_of
from dcomp.data.table.question_sample import QuestionSample
from dcomp.errors import InputError
from dcomp.models.space import tuning
from dcomp.models.space.features import Regression
from dcomp.models.space.fitting.recipes import SpaceSettings
from dcomp.models.space.geometry.blend import Halves, Mixture, blended
from dcomp.models.space.geometry.linear_map import linear_fit
from dcomp.models.space.geometry.reduction import Reduced, reduced
from dcomp.models.space.geometry.shape import Geometry, Shape
from dcomp.models.space.geometry.tables import FeatureTable, all_items, sampled
from dcomp.models.space.model import Model

_MOST_SAMPLED, _ROWS_AT_ONCE = 2**14, 8192


def of_features(tables: Sequence[FeatureTable], settings: SpaceSettings) -> Model:
    """The model before any answers."""
    if not tables or settings.nonnegative:
        needs = "Non-negative dimensions need answers" if tables else "A space needs answers or features"
        raise InputError(f"{needs}, and there are none.")
    source = reduced(tables)
    if not source.values.any():
        raise InputError("The features are the same for every item, so without answers they give no space.")
    shape, nothing = Shape.own(source), np.zeros((len(source.items), 0), np.float32)
    halves = Halves.of(nothing, nothing, shape.points(source.values), np.ones(len(nothing), bool))
    mixture = Mixture.guessed(halves, dot=shape.spherical if settings.dot is None else settings.dot)
    empty = Model(
        items=source.items[:0],
        means=nothing[:0],
        variances=nothing[:0],
        counts=np.zeros((0, 2)),
        link=mixture.link,
        nonnegative=False,
        prior_weight=tuning.USUAL_PRIOR_WEIGHT,
        centre=np.zeros(0, np.float32),
        spreads=np.zeros((2, 0)),
        lapse=mixture.lapse,
        raters=pd.Index([], dtype="int64"),
        rater_counts=np.zeros((0, 2)),
        judgement=None,
        searched_answers=0.0,
        questions=QuestionSample(np.zeros(0, np.uint64)),
    )
    return with_geometry(empty, source, shape, None, mixture, settings.n_components)


def with_geometry(
    learnt: Model,
    source: Reduced,
    shape: Shape,
    changes: Floats | None,
    mixture: Mixture,
    n_components: int | None,
) -> Model:
    """The model of all items that have answers or features.

    Args:
        learnt: of the items with answers. It may have no dimensions.
        changes: the kernel's coefficients for the change of the points, on the landmarks of `learnt`.
    """
    items, n_learnt = all_items([source.items, learnt.items]), learnt.n_components
    featured, answered = codes_of(items, source.items), codes_of(items, learnt.items)
    regression = _for_both(learnt, source, changes)
    means = np.zeros((len(items), n_learnt), np.float32)
    points, has = np.zeros((len(items), len(source.sets)), np.float32), np.zeros(len(items), bool)
    for start in range(0, len(featured), _ROWS_AT_ONCE):
        rows, values = featured[start : start + _ROWS_AT_ONCE], source.values[start : start + _ROWS_AT_ONCE]
        predicted = regression.of_components(values)
        means[rows], points[rows] = predicted[:, :n_learnt], shape.points(values, predicted[:, n_learnt:])
    has[featured], counts = True, np.zeros((len(items), 2))
    variances = np.tile(learnt.spreads[-1].astype(np.float32), (len(items), 1))
    means[answered], variances[answered], counts[answered] = learnt.means, learnt.variances, learnt.counts

    blend = blended(Halves.of(means, variances, points, has), mixture, n_components)
    some = sampled(len(items), _MOST_SAMPLED)
    featured_spread = learnt.spreads[-1] @ np.square(blend.turn[:n_learnt]) + blend.blur
    spread = blend.means[some].var(axis=0, dtype=float) + blend.variances[some].mean(axis=0, dtype=float)
    model = replace(
        learnt,
        items=items,
        means=blend.means,
        variances=blend.variances,
        counts=counts,
        link=mixture.link,
        centre=blend.means[some].mean(axis=0, dtype=float).astype(np.float32),
        spreads=np.array([np.maximum(spread, featured_spread), featured_spread]),
        regression=replace(regression, geometry=Geometry(shape, blend.turn, blend.shift)),
    )
    return with_linear_map(model, source)


def _for_both(learnt: Model, source: Reduced, changes: Floats | None) -> Regression:
    """One kernel for the learnt coordinates and for the change, which lacks landmarks if it has neither."""
    n_learnt, width = learnt.n_components, len(source.sets)
    if (own := learnt.regression) is None or (changes is None and not n_learnt):
        none = np.zeros((0, width), np.float32)
        return Regression.of(source, none, none, np.zeros(width, np.float32))
    changes = np.zeros((len(own.landmarks), width), np.float32) if changes is None else changes
    coefficients = np.hstack([own.coefficients[:, :n_learnt], changes]).astype(np.float32)
    intercept = np.pad(own.intercept[:n_learnt], (0, width)).astype(np.float32)
    return replace(own, coefficients=coefficients, intercept=intercept)


def with_linear_map(model: Model, source: Reduced) -> Model:
    if (regression := model.regression) is None:
        return model
    codes = codes_of(model.items, source.items)
    rows = np.flatnonzero(codes >= 0)
    rows = rows[sampled(len(rows), _MOST_SAMPLED)]
    linear = linear_fit(
        source.values[rows],
        regression.scales,
        model.means[codes[rows]],
        regression.geometry,
        dot=model.link.dot,
    )
    return replace(model, regression=replace(regression, linear=linear))
