"""Whatever can predict answers, in the one form that the tasks of an evaluation take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.oracles.active import Active
from dcomp.data.oracles.base import MetricOracle, Oracle, as_matrix, refuse_cells
from dcomp.data.oracles.points import Points, distances_of_pairs
from dcomp.data.table.alignment import check_alignment, indexed_by_item, numbering_of
from dcomp.data.table.base import Table
from dcomp.data.table.block import Codes
from dcomp.data.table.ids import codes_of, index_for
from dcomp.data.table.kinds import PREFERENCE
from dcomp.data.table.question_sample import QuestionSample
from dcomp.errors import InputError, name_some
from dcomp.models.embedding.estimator import Embedding
from dcomp.models.evaluation.scales import ScalePredictor, given_scores, minus_scores
from dcomp.models.hierarchy.estimator import Hierarchy
from dcomp.models.hierarchy.kernels.ancestors import Ancestors
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.scales.estimator import Scale
from dcomp.models.scales.estimator import model_of as scale_model_of
from dcomp.models.scales.prediction import check_kind
from dcomp.models.space.estimator import PersonalPredictor, Space, model_of, personal_predictor, posterior_of

Floats = NDArray[np.float64]

REWEIGHTED = "reweighted"


@dataclass(frozen=True)
class Candidate:
    """Codes are those of the table to predict. Each function takes `Trials.first` and `Trials.second`.

    Attributes:
        judged_by: what decides its predictions, in a word.
        known: by code, whether it has the item.
        distances: for each option, a number that is lower for a nearer pair. None for a space.
        probabilities: a space's chance that each option is picked as the nearest, or as the `farthest`.
        fitted_to: the questions that a space was fitted to.
        features: by code, the features as they were given.
        for_table: for a space, gives what predicts a table with its terms, or None.
        personal: that result. It takes the place of `probabilities`.
    """

    judged_by: str
    known: NDArray[np.bool_]
    distances: Callable[[Codes, Codes], NDArray[Any]] | None = None
    probabilities: Callable[..., Floats] | None = None
    fitted_to: QuestionSample | None = None
    features: Floats | None = None
    for_table: Callable[[Table], PersonalPredictor | None] | None = None
    personal: PersonalPredictor | None = None

    def only_predicting(self) -> "Candidate":
        """What the workers need, without the terms of a column's values."""
        return replace(self, features=None, for_table=None)

    def preferences(self, first: Codes, second: Codes, *, farthest: bool) -> Floats:
        """For each option, a signed distance or a log-probability. It picks the highest."""
        if self.distances is not None:
            return self.distances(first, second).astype(np.float64) * (1 if farthest else -1)
        assert self.probabilities is not None
        chances = guessing_where_unknown(self.probabilities, first, second, farthest=farthest)
        return np.log(np.maximum(chances, np.finfo(np.float64).tiny))


def guessing_where_unknown(probabilities: Callable[..., Floats], *pairs: Codes, **options: Any) -> Floats:
    """A space has no probabilities for items that no answers connect. There it scores chance."""
    chances = probabilities(*pairs, **options)
    return np.where(np.isnan(chances).any(axis=1, keepdims=True), 1 / chances.shape[1], chances)


def name_for(given: object) -> str:
    """For a candidate that was given without one."""
    if isinstance(given, pd.Series):
        return str(given.name or "scores")
    return "features" if isinstance(given, pd.DataFrame) else type(given).__name__.lower()


def as_candidate(name: object, given: Any, items: pd.Index, kind: str = "triplet") -> Candidate:
    """`items` and `kind` are those of the table, as it was asked."""
    try:
        is_scaled = kind == PREFERENCE or isinstance(given, Scale)
        candidate = _from_scale(given, items, kind) if is_scaled else _candidate(given, items)
    except InputError as error:
        raise InputError(f'Cannot evaluate "{name}". {error}') from error
    if len(items) and not candidate.known.any():
        raise InputError(
            f'"{name}" has none of the items of the answers ({name_some(items)}). Use the same ids in both.'
        )
    return candidate


def _candidate(given: Any, items: pd.Index) -> Candidate:
    if isinstance(given, Space):
        _fitted(given, "found_signal_")
        posterior, questions = posterior_of(given).for_items(items), model_of(given).questions
        for_table = partial(personal_predictor, given)
        return Candidate(
            "probability", posterior.known, None, posterior.probabilities, questions, for_table=for_table
        )
    if isinstance(given, Embedding):
        coordinates = _fitted(given, "embedding_")
        return _from_points("distance", coordinates.to_numpy(), codes_of(coordinates.index, items))
    if isinstance(given, pd.DataFrame):
        return _from_features(given, items)
    if isinstance(given, Tree | Hierarchy):
        tree = given if isinstance(given, Tree) else _fitted(given, "tree_")
        leaves, ancestors = codes_of(tree.items, items), Ancestors.of(tree._children, tree._sizes)
        return Candidate(
            "tree", leaves >= 0, ancestors._replace(places=ancestors.places[leaves]).leaves_under
        )
    if isinstance(given, Active):
        raise InputError(
            "An active oracle would be asked every question of the table. Give its source instead."
        )
    if isinstance(given, Points):
        confirm = "name their items with `ids=`"
        check_alignment(given.items, given._numbering, items, "The points", confirm=confirm)
    if isinstance(given, Oracle):
        codes = codes_of(given.items, items)
        if isinstance(given, MetricOracle):
            return Candidate("distance", codes >= 0, partial(_metric_distances, given, codes))
        return Candidate("comparison", codes >= 0, partial(_comparisons_lost, given, codes))
    raise InputError(
        "It must be a Space, an Embedding, a dataframe of features indexed by item, a Tree, a Hierarchy or an "
        f"oracle, not {type(given).__name__}. An array of features becomes one with pd.DataFrame(array, index=ids)."
    )


def _from_scale(given: Any, items: pd.Index, kind: str) -> Candidate:
    if not isinstance(given, Scale):
        scores = given_scores(given, items)
        return Candidate("score", ~np.isnan(scores), partial(minus_scores, scores))
    _fitted(given, "scores_")
    check_kind(model := scale_model_of(given), kind)
    predictor = ScalePredictor(model, codes_of(model.entries.items, items))
    for_table = cast(Callable[[Table], PersonalPredictor | None], predictor.for_table)
    return Candidate("probability", predictor.known, None, predictor.probabilities, for_table=for_table)


def _fitted(estimator: Any, attribute: str) -> Any:
    if not hasattr(estimator, attribute):
        raise InputError(f"This {type(estimator).__name__} is not fitted yet. Call its fit method first.")
    return getattr(estimator, attribute)


def _from_features(features: pd.DataFrame, items: pd.Index) -> Candidate:
    features = indexed_by_item(features)
    values = as_matrix(features, "features")[1]
    if not values.size:
        raise InputError(f"The features are empty: their shape is {values.shape}.")
    index_for(features.index, len(values))
    check_alignment(features.index, numbering_of(features), items, "The features")
    refuse_cells(~np.isfinite(values), values, "features")
    rows = codes_of(features.index, items)
    if values.shape[1] == 1:  # Its cosine would be only its sign.
        return replace(_from_points("distance", values, rows), features=values[rows])
    # Scaled in two steps, so that no square overflows. A row of zeros has no angle, and becomes NaN.
    with np.errstate(invalid="ignore"):
        scaled = values / np.abs(values).max(axis=1, keepdims=True)
    directions = scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
    # Between vectors of length 1, a smaller distance is a larger cosine.
    return replace(_from_points("cosine", directions, rows), features=values[rows])


def _from_points(judged_by: str, points: Floats, rows: Codes) -> Candidate:
    own = np.ascontiguousarray(points[rows], np.float64)
    return Candidate(judged_by, (rows >= 0) & ~np.isnan(own[:, 0]), partial(distances_of_pairs, own))


def _metric_distances(oracle: MetricOracle, codes: Codes, first: Codes, second: Codes) -> Floats:
    return oracle._paired(codes[first.ravel()], codes[second.ravel()]).reshape(first.shape)


def _comparisons_lost(oracle: Oracle, codes: Codes, first: Codes, second: Codes) -> Floats:
    """An oracle without distances compares each option with each other one."""
    first, second, lost = codes[first.T], codes[second.T], np.zeros(first.T.shape)
    for one, other in zip(*np.triu_indices(len(first), 1), strict=True):
        nearer = oracle.compare(first[one], second[one], first[other], second[other])
        lost[one] -= nearer
        lost[other] += nearer
    return lost.T


def describe_unknown(candidates: dict[Any, Candidate], items: pd.Index) -> str:
    """Which candidate lacks which of the table's items."""
    return "; ".join(
        f'"{name}" lacks {name_some(items[~candidate.known])}'
        for name, candidate in candidates.items()
        if not candidate.known.all()
    )
