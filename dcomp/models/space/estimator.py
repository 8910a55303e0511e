"""The similarity space's estimator, and the functions by which other packages reach what it has fitted."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.notebook import html_table
from dcomp.base.statistics.accuracy import accuracy_in_words
from dcomp.base.statistics.intervals import Estimate
from dcomp.base.storage.array_files import Pieces, write_pieces
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.oracles.base import CodeArray, MetricOracle
from dcomp.data.table.base import Table
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.provenance import Provenance, fingerprint, provenance
from dcomp.data.table.purposes import NO_RANDOM_SHARE, lacks_random_share, without_shared
from dcomp.errors import InputError, check_count, check_type, counted, name_some, warn
from dcomp.migrations import AsFile, Pickled
from dcomp.models.space import tuning
from dcomp.models.space.archive import SPACE
from dcomp.models.space.features import (
    FeatureTable,
    LinearMap,
    Regression,
    all_items,
    check_match,
    feature_tables,
)
from dcomp.models.space.fitting import front, placing
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import as_asked, prepared
from dcomp.models.space.fitting.recipes import SpaceSettings
from dcomp.models.space.fitting.rounds import MOST_DIMENSIONS
from dcomp.models.space.geometry.models import of_features
from dcomp.models.space.guessing import guessing_in
from dcomp.models.space.item_map import item_map
from dcomp.models.space.model import Model, model_pieces, parse_model
from dcomp.models.space.parts import fitted_parts, grown_parts, joins_parts, parts_in_words
from dcomp.models.space.personal import PersonalPredictor, points_of
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.probabilities import accuracy_on, row_probabilities
from dcomp.models.space.stability import stability_of
from dcomp.models.space.terms.fitting import units_by, with_terms
from dcomp.models.space.terms.model import values_and_items

if TYPE_CHECKING:
    import dask.dataframe as dd

__all__ = [
    "Model",
    "PersonalPredictor",
    "Space",
    "facts_of",
    "file_of",
    "from_file",
    "is_space_file",
    "model_of",
    "personal_predictor",
    "placed_rows",
    "posterior_of",
    "usual_space",
    "why_nothing",
    "with_model",
    "with_new_items",
]

AnySpace = TypeVar("AnySpace", bound="Space")

_SIMILARITIES = {"auto": None, "distance": False, "dot": True}
_WARM_STARTS = {
    "refitted": "fitted again to this table",
    "added": "these answers were added to the earlier ones",
}
_MOST_MATRIX_ITEMS, _MOST_LISTED = 16_000, 2**27
_MOST_ASKED_DIMENSIONS = MOST_DIMENSIONS - 8


@plain_numbers
class Space(Pickled, BaseEstimator, MetricOracle):  # type: ignore[misc]
    """A model of the answers that gives each item coordinates, with their doubt, and predicts unasked questions.

    What is left at None or "auto" is chosen by held-out questions. The result depends on the answers and the
    seed, not on row order, partitions or workers. A fitted space is an oracle.

    Args:
        n_components: the number of dimensions.
        similarity: "distance" if near items are similar, or "dot" for the dot product.
        nonnegative: fit sparse dimensions without negative values, which can be read one by one. They use the
            dot product, as in SPoSE (Hebart et al., 2020).
        prior_weight: the strength of the regularisation. 1 is plain variational Bayes.
        by: a carried column, such as "rater". Each of its values then gets terms of its own: weights on the
            dimensions, and offsets for items. They are shrunk toward the common space.
        warm_start: make `fit` go on from the fitted model. There may be new answers and new items.
        random_state: the seed. None takes a fresh one.

    Attributes:
        embedding_: a frame indexed by item, with columns x1, x2, ... from the widest to the narrowest.
        deviations_: the posterior's standard deviation of each of those coordinates.
        n_components_, similarity_, prior_weight_: the settings that were used.
        found_signal_: whether held-out answers were predicted better than by chance. If not, the space is the
            features' own geometry. Without features it predicts chance, and has no dimensions unless their number
            was given.
        held_out_: a dict of the accuracy with its 95% interval, the log loss, and both for chance.
        lapse_: the share of answers that are guesses.
        raters_: each rater's answers, and their lapse rate with its 95% interval, as `rater_quality` gives it. None
            if the table names no raters.
        n_answers_: the answers about each item that the fit used. A question counts at most 16 times.
        well_answered_: whether an item has enough of them to be called similar to another, or typical.
        parts_: each item's connected part. Nothing is known of how the items of different parts compare.
        provenance_: a dict of what made it: the build of dcomp, the options, the seed and a fingerprint of the
            answers. None for a space of an earlier release.
        dimensions_: each dimension's share of the variance, and for non-negative ones their stability.
        linear_map_: `weights` and `offset`, with which rows of `features @ weights + offset` are compared by their
            dot product. None without features.
        weights_: each value's weight on each dimension, where 1 is the common one. None without `by`.
        offsets_: by value and item, how far that value sees the item from its common place. It lists only those
            that the answers support. None without `by`.
    """

    _public_name = "dcomp:Space"
    _as_file = AsFile(
        "_fitted", "space file", lambda model: model_pieces(model, {}), lambda *file: parse_model(*file)[0]
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        similarity: str = "auto",
        nonnegative: bool = False,
        prior_weight: float | None = None,
        by: str | None = None,
        warm_start: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.similarity = similarity
        self.nonnegative = nonnegative
        self.prior_weight = prior_weight
        self.by = by
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        answers: Comparisons | None = None,
        features: Any = None,
        *,
        checkpoint: Url | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Fit a table of any kind. If it carries a column `rater`, each rater gets a lapse rate.

        Args:
            answers: the table. A warm start takes all answers so far, or only the new ones. With features, it may
                be None.
            features: numbers by item, such as embeddings: a frame or matrix of pandas, NumPy or Dask, a file, or a
                list or dict of those. Each may cover only some items. The space starts at their geometry, and
                moves as far as held-out answers justify.
            checkpoint: a path or URL where the fit keeps its progress. The same call resumes from it.
            storage_options: for the checkpoint's file system.
        """
        settings, seed = self._settings(), seed_from(self.random_state)
        if checkpoint is not None and self.random_state is None:
            raise InputError("A fit can resume only with the same seed. Give `random_state=` a number.")
        if features is not None and (answers is None or not as_asked(answers).n_rows):
            if self.warm_start and self.__sklearn_is_fitted__() and self._model.searched_answers:
                raise InputError("A warm start needs answers. To add items by their features, use `extend`.")
            with threadpool_limits(1, "blas"):
                model = of_features(feature_tables(features), settings)
            made = provenance(options=_parameters(self) | {"features": True}, seed=seed)
            self._fitted = replace(model, provenance=made)
            return self
        if answers is None:
            raise InputError("A space needs a table of answers, or `features=`, or both.")
        table = without_shared(as_asked(answers))
        tables = feature_tables(features, table.items)
        check_match(tables, table.items)
        earlier = self._model if self.warm_start and self.__sklearn_is_fitted__() else None
        earlier = earlier if earlier is not None and earlier.searched_answers else None
        units = None if self.by is None else units_by(table, self.by)
        # BLAS threads would spin beside Dask's, and round their sums by their number.
        with threadpool_limits(1, "blas"):
            model = front.fit(
                table,
                tables,
                settings,
                seed,
                earlier and _start_from(earlier, table),
                checkpoint,
                storage_options,
                for_terms=units is not None,
            )
            model = model if units is None else with_terms(model, table, units, seed)
            if earlier is not None and model.start == "added":
                model = replace(model, searched_answers=earlier.searched_answers)
                parts = grown_parts(earlier, model, table, tables)
            else:
                parts = fitted_parts(model, table, tables)
                if model.nonnegative and model.found_signal:
                    model = replace(model, stability=stability_of(model.posterior, table, seed))
        if len(model.raters) and model.start != "added":
            model = replace(model, guesses=guessing_in(answers).lapses_of(model.raters))
        made = provenance(answers, options=_parameters(self) | {"features": bool(tables)}, seed=seed)
        if earlier is not None and earlier.provenance and model.start != "searched":
            made["earlier_answers"] = earlier.provenance.get("answers")
        self._fitted = replace(model, parts=parts, provenance=made)
        self._warn_of_parts(
            "The space says nothing of how they compare. `ask` gives questions that connect them."
        )
        if lacks_random_share(table):
            warn(NO_RANDOM_SHARE)
        if not self.found_signal_ and model.geometry is not None:
            warn(f"The answers left the features' geometry as it was: {why_nothing(self)}.")
        elif not self.found_signal_:
            warn(f"The space found nothing: {why_nothing(self)}. It predicts chance for every question.")
        return self

    def fit_transform(self, answers: Comparisons | None = None, features: Any = None) -> pd.DataFrame:
        """Fit, and return `embedding_`."""
        return self.fit(answers, features).embedding_

    def transform(self, answers: Comparisons | None = None, features: Any = None) -> pd.DataFrame:
        """The coordinates of new items, from answers that compare them with known items, from features, or both.

        Every row of the features comes back. Without answers, each is placed by its features alone, whatever its id.
        With answers, an item that the fit had answers about keeps its place. The space does not change.
        """
        tables = feature_tables(features, self.items)
        if answers is None and tables:
            items, regression = all_items([each.items for each in tables]), _regression(self._model)
            with threadpool_limits(1, "blas"):
                places = (
                    np.zeros((len(items), 0)) if regression is None else regression.predict(tables, items)[1]
                )
            places = np.maximum(places, 0 if self._model.nonnegative else -np.inf, dtype=float)
            return pd.DataFrame(places, items, self._dimension_names)
        return placed_rows(*with_new_items(self, answers, tables), tables)

    def extend(self, answers: Comparisons | None = None, features: Any = None) -> Self:
        """A space that also holds the new items, placed as by `transform`. The others stay where they are."""
        return with_new_items(self, answers, features)[0]

    def predict_proba(self, answers: Comparisons) -> "dd.Series":
        """The probability of each row's own answer, as a lazy Dask Series in the rows' order.

        A rater whom the space knows gets their own lapse rate, and a value of `by` its own terms. A row with an
        unknown item, or with items of different parts, gets NaN.
        """
        check_type(answers, Comparisons, "a table of comparisons")
        return row_probabilities(self._model, answers)

    def score(self, answers: Comparisons, y: None = None) -> float:
        """The share of answers that the space predicts, trial by trial. `dcomp.evaluate` adds chance and an interval.

        Give answers that it was not fitted to. Those about unknown items are left out, and those across parts count
        as guesses.
        """
        check_type(answers, Comparisons, "a table of comparisons")
        return accuracy_on(self._model, answers)

    def embedding_for(self, value: Any) -> pd.DataFrame:
        """The coordinates as one value of `by` sees them: with its offsets, times the roots of its weights."""
        if (terms := self._model.terms) is None:
            raise InputError("This space is the same for everyone. Fit one with `by=`.")
        (code,) = codes_of(terms.values, [value])
        if code < 0:
            raise InputError(f'The space knows no {terms.column} "{value}", only {name_some(terms.values)}.')
        points = points_of(self._model.means, terms, code, self.dimensions_["share"].to_numpy())
        return pd.DataFrame(points, self.items, self._dimension_names)

    def similar(
        self, items: Any = None, top: int = defaults.NEIGHBORS, *, min_answers: float | None = None
    ) -> pd.DataFrame:
        """The items nearest to each of `items`, by default to every item: those that it would be confused with.

        The frame has the columns item, rank (from 1), neighbor and similarity. That is minus the distance, averaged
        over the posterior, also in a space of dot products. A neighbor must be of the item's part, and be
        `well_answered_` or have `min_answers`.
        """
        check_count("`top`", top)
        queries, candidates = self._codes(items), np.flatnonzero(self._eligible(min_answers))
        if len(queries) * min(int(top), len(candidates)) > _MOST_LISTED:
            raise InputError(
                f"{top:,} neighbors for each of {len(queries):,} items are more than {_MOST_LISTED:,} rows. "
                "Lower `top=`, or name fewer `items=`."
            )
        self._warn_of_gaps("Each item's neighbors are of its own part.")
        found = self._posterior.nearest(queries, candidates, int(top))
        rows, ranks = np.nonzero(found.codes >= 0)
        asked, neighbors = self.items[queries[rows]], self.items[found.codes[rows, ranks]]
        columns = {"item": asked, "rank": ranks + 1, "neighbor": neighbors}
        return pd.DataFrame(columns | {"similarity": -found.distances[rows, ranks]}, copy=False)

    def closest_pairs(self, top: int = 100, *, min_answers: float | None = None) -> pd.DataFrame:
        """The nearest pairs of items, such as duplicates: item, other and similarity. See `similar`."""
        check_count("`top`", top, most=_MOST_LISTED // 8)
        among = np.flatnonzero(self._eligible(min_answers))
        self._warn_of_gaps("Each pair lies within one part.")
        first, second, distances = self._posterior.closest_pairs(among, int(top))
        return pd.DataFrame(
            {"item": self.items[first], "other": self.items[second], "similarity": -distances}
        )

    def similarity_matrix(self, items: Any = None) -> pd.DataFrame:
        """How alike people find each two of `items`, by default of all. The ids are on both axes.

        It holds what the space predicts answers by: minus the distances, or the dot products, as `similarity_` says.
        A cell is NaN if its items lie in different parts, or if nothing is known of one.
        """
        codes = self._codes(items)
        if len(codes) > _MOST_MATRIX_ITEMS:
            raise InputError(
                f"A similarity matrix takes up to {_MOST_MATRIX_ITEMS:,} items, not {len(codes):,}. Name some with "
                "`items=`, or list each item's neighbors with `similar`."
            )
        self._warn_of_gaps("Similarities between parts are missing.")
        ids = self.items[codes]
        return pd.DataFrame(self._posterior.similarities(codes), ids, ids.rename(None), copy=False)

    def map(self, *, random_state: int | None = 0) -> pd.DataFrame:
        """A place in the plane for each item, beside its most similar items: the columns x and y.

        It is the space's widest plane if that keeps the neighbours together, and else t-SNE. The frame's `attrs`
        have that `method`, the share of the `neighbors_kept`, and a `caption` that says what distances mean.
        Unconnected parts lie apart. An item that the space knows nothing about has NaN.
        """
        found = item_map(self._posterior, seed_from(random_state))
        frame = pd.DataFrame(found.points, self.items, ["x", "y"])
        frame.attrs = {"method": found.method, "neighbors_kept": found.kept, "caption": found.caption}
        return frame

    def top_items(self, top: int = 10, *, min_answers: float | None = None) -> pd.DataFrame:
        """The items that are highest in each dimension: dimension, rank, item and value. See `similar`."""
        check_count("`top`", top)
        values = self.embedding_[self._eligible(min_answers)]
        rows = [
            (dimension, rank, item, value)
            for dimension, column in values.items()
            for rank, (item, value) in enumerate(column.nlargest(top).items(), 1)
        ]
        return pd.DataFrame(rows, columns=["dimension", "rank", "item", "value"])

    def draws(self, n_draws: int = 16, *, random_state: int | None = 0) -> Iterator[MetricOracle]:
        """Oracles, each with coordinates drawn from the posterior. A result's spread over them is its doubt."""
        check_count("`n_draws`", n_draws)
        return self._posterior.draws(n_draws, seed_from(random_state))

    def distances(self, rows: CodeArray, columns: CodeArray) -> NDArray[np.float64]:
        """The roots of the expected squared distances between two arrays of codes.

        For the dot product they are a constant minus that product.
        """
        return self._posterior.distances(rows, columns)

    def compare(
        self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray
    ) -> NDArray[np.int8]:
        """For arrays of codes: +1 where the first pair is nearer, -1 where it is farther, and 0 across parts."""
        return self._posterior.compare(near1, near2, far1, far2)

    def without_raters(self) -> Self:
        """A copy that names nobody: it lacks the raters' ids and lapse rates, and the terms of `by`.

        The items stay where they are. Every answer is predicted as that of an unknown rater.
        """
        nobody = pd.Index([], dtype="int64")
        space = with_model(
            self, replace(self._model, raters=nobody, rater_counts=np.zeros((0, 2)), guesses=None, terms=None)
        )
        space.by = None
        return space

    def save(self, url: Url, *, storage_options: StorageOptions = None) -> None:
        """Write the space to a path or URL, whole or not at all."""
        write_pieces(file_of(self), url, storage_options)

    @classmethod
    def load(cls, url: Url, *, storage_options: StorageOptions = None) -> Self:
        """Read a space that `save` or `dcomp fit` wrote. No code in the file is run."""
        return from_file(cls, SPACE.read(url, storage_options), url)

    @property
    def items(self) -> pd.Index:
        return self._model.items

    @property
    def n_components_(self) -> int:
        return self._model.n_components

    @property
    def similarity_(self) -> str:
        return "dot" if self._model.link.dot else "distance"

    @property
    def prior_weight_(self) -> float:
        return self._model.prior_weight

    @property
    def found_signal_(self) -> bool:
        return self._model.found_signal

    @property
    def lapse_(self) -> float:
        if (model := self._model).guesses is not None:
            answers, told = model.rater_counts[:, 0], ~np.isnan(model.guesses[:, 0])
            if answers[told].sum() > answers.sum() / 2:
                return float(np.average(model.guesses[told, 0], weights=answers[told]))
        return model.lapse

    @property
    def held_out_(self) -> dict[str, Any]:
        return _held_out(self._model)

    @property
    def raters_(self) -> pd.DataFrame | None:
        if not len((model := self._model).raters):
            return None
        frame = pd.DataFrame(
            model.rater_counts, model.raters.rename("rater"), ["answers", "lapse"], copy=True
        )
        if model.guesses is not None:
            frame[["lapse", "lapse_low", "lapse_high"]] = model.guesses.copy()
        return frame

    @property
    def dimensions_(self) -> pd.DataFrame:
        model = self._model
        variances = model.means[model.counts[:, 0] > 0 if model.geometry is None else ...].var(
            axis=0, dtype=float
        )
        columns = {"share": variances / (variances.sum() or 1)}
        columns |= {} if model.stability is None else {"stability": model.stability}
        return pd.DataFrame(columns, pd.Index(self._dimension_names, name="dimension"))

    @property
    def embedding_(self) -> pd.DataFrame:
        return pd.DataFrame(self._model.means.astype(float), self.items, self._dimension_names)

    @property
    def deviations_(self) -> pd.DataFrame:
        return pd.DataFrame(
            np.sqrt(self._posterior.calibrated_variances(), dtype=float), self.items, self._dimension_names
        )

    @property
    def linear_map_(self) -> LinearMap | None:
        return None if (regression := self._model.regression) is None else regression.linear_map

    @property
    def weights_(self) -> pd.DataFrame | None:
        if (terms := self._model.terms) is None:
            return None
        weights = terms.weights(self.dimensions_["share"].to_numpy())
        return pd.DataFrame(weights, terms.values, self._dimension_names)

    @property
    def offsets_(self) -> pd.DataFrame | None:
        if (terms := self._model.terms) is None:
            return None
        values, items = values_and_items(terms.keys)
        index = pd.MultiIndex.from_arrays(
            [terms.values[values], self.items[items]], names=[terms.column, "item"]
        )
        return pd.DataFrame(terms.offsets.astype(float), index, self._dimension_names)

    @property
    def n_answers_(self) -> pd.Series:
        return pd.Series(self._model.counts[:, 0], self.items, name="answers", copy=True)

    @property
    def well_answered_(self) -> pd.Series:
        return pd.Series(self._posterior.well_answered, self.items, name="well_answered", copy=True)

    @property
    def parts_(self) -> pd.Series:
        return pd.Series(self._posterior.parts.astype(np.int64), self.items, name="part")

    @property
    def provenance_(self) -> Provenance | None:
        return copy.deepcopy(self._model.provenance)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _repr_html_inner(self) -> str:
        fitted = self.__sklearn_is_fitted__()
        return html_table("Space", facts_of(self).items()) if fitted else str(super()._repr_html_inner())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    @property
    def _model(self) -> Model:
        self._check_fitted()
        return self._fitted

    @property
    def _posterior(self) -> Posterior:
        return self._model.posterior

    @property
    def _in_tasks(self) -> MetricOracle:
        return self._posterior

    @property
    def _dimension_names(self) -> list[str]:
        return [f"x{axis + 1}" for axis in range(self._model.n_components)]

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Space is not fitted yet. Call `fit`, or read one with `Space.load`.")

    def _settings(self) -> SpaceSettings:
        check_count("The number of dimensions", self.n_components, optional=True)
        if (self.n_components or 0) > _MOST_ASKED_DIMENSIONS:
            raise InputError(
                f"A space takes at most {_MOST_ASKED_DIMENSIONS} dimensions, not {self.n_components:,}."
            )
        if not isinstance(self.similarity, str) or self.similarity not in _SIMILARITIES:
            raise InputError(
                f'Unknown similarity "{self.similarity}". The choices are: {", ".join(_SIMILARITIES)}.'
            )
        if self.nonnegative and self.similarity == "distance":
            raise InputError(
                'Non-negative dimensions use the dot product. Leave out `similarity="distance"`.'
            )
        weight = self.prior_weight
        if weight is not None and not (isinstance(weight, Real) and 0.001 <= weight <= 1000):
            raise InputError(f"`prior_weight=` must be a number from 0.001 to 1,000, not {weight!r}.")
        return SpaceSettings(
            None if self.n_components is None else int(self.n_components),
            True if self.nonnegative else _SIMILARITIES[self.similarity],
            bool(self.nonnegative),
            None if weight is None else float(weight),
        )

    def _codes(self, items: Any) -> NDArray[Any]:
        if items is None:
            return np.arange(len(self.items))
        ids = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        codes = codes_of(self.items, ids)
        if unknown := [item for item, code in zip(ids, codes, strict=True) if code < 0]:
            raise InputError(f"The space does not know these items: {name_some(unknown)}.")
        return codes

    def _warn_of_gaps(self, consequence: str) -> None:
        if not self._posterior.found_signal:
            warn("The space found nothing, so no item is more similar than another.")
        self._warn_of_parts(consequence)

    def _warn_of_parts(self, consequence: str) -> None:
        if self._posterior.found_signal and not self._posterior.is_connected:
            warn(f"{parts_in_words(self._posterior)} {consequence}")

    def _eligible(self, min_answers: float | None) -> NDArray[np.bool_]:
        if min_answers is None:
            return self._posterior.well_answered
        if not isinstance(min_answers, Real) or not min_answers >= 0:
            raise InputError(f"`min_answers=` must be a number from 0 up, not {min_answers!r}.")
        return np.asarray(self._model.counts[:, 0] >= min_answers)

    def _paired(self, first: CodeArray, second: CodeArray) -> NDArray[np.float64]:
        return self._posterior._paired(first, second)

    def _check_new(self, new: object) -> tuple[pd.Index, NDArray[np.float64]]:
        return self._posterior._check_new(new)

    def _distances_from(self, new: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._posterior._distances_from(new)


def _start_from(earlier: Model, table: Table) -> Model:
    """Parts were placed against each other by chance, which a short fit cannot undo. So joining them takes a search."""
    searched = math.inf if joins_parts(earlier, table) else earlier.searched_answers
    return replace(earlier, parts=None, searched_answers=searched)


def usual_space(seed: int) -> Space:
    """A space that has yet to be fitted, and will not search for the weight of its prior."""
    return Space(prior_weight=tuning.USUAL_PRIOR_WEIGHT, random_state=seed)


def posterior_of(space: Space) -> Posterior:
    return space._posterior


def model_of(space: Space) -> Model:
    """For what needs more than the posterior: the fitted questions, how the fit began, its features or terms."""
    return space._model


def with_model(space: AnySpace, model: Model) -> AnySpace:
    """A space with the same parameters, and this model."""
    space = copy.copy(space)
    space._fitted = model
    return space


def personal_predictor(space: Space, answers: Table) -> PersonalPredictor | None:
    """What predicts this table with the terms. None if there are none, or if it lacks their column."""
    return PersonalPredictor.of(space._model, answers)


def with_new_items(space: AnySpace, answers: Comparisons | None, features: Any) -> tuple[AnySpace, pd.Index]:
    """The space with the new items, and those items."""
    model, tables = space._model, feature_tables(features, space.items)
    table = None if answers is None else as_asked(answers)
    named = [each.items for each in (table, *tables) if each is not None]
    if not named:
        raise InputError("New items are placed by answers about them, or by `features=`. Give one or both.")
    regression = _regression(model) if tables else None
    check_match(tables, model.items if table is None else all_items([model.items, table.items]), adding=True)
    if regression is not None and any(each.parts.numbering in ("position", "counter") for each in tables):
        regression.check_same_items(tables)
    items = all_items([model.items, *named])
    with threadpool_limits(1, "blas"):
        model = placing.with_items(replace(model, parts=None), items, tables)
        new = (model.counts[:, 0] == 0) & (codes_of(all_items(named), items) >= 0)
        if table is not None:
            unknown = new[codes_of(items, table.items)]
            is_placed = model.posterior.placed[codes_of(items, table.items)]
            if unknown.all() and len(unknown) and not (tables or is_placed.any()):
                raise InputError(
                    f"These answers name no item that the space knows, only {name_some(table.items, 3)}. "
                    "Check that the ids match."
                )
            seed = seed_from(space.random_state)
            with prepared(placing.about(table, unknown), seed, fewest_raters=1) as dataset:
                model = placing.updated(model, dataset, table.items, seed, FitCheckpoint(), only_new=True)
    if model.provenance and answers is not None:
        model = replace(model, provenance=model.provenance | {"placed_by": fingerprint(answers)})
    return with_model(space, replace(model, parts=grown_parts(space._model, model, table, tables))), items[
        new
    ]


def placed_rows(space: Space, new: pd.Index, tables: list[FeatureTable]) -> pd.DataFrame:
    """The coordinates of the new items, and of all others that these features name."""
    rows = codes_of(space.items, all_items([new, *(each.items for each in tables)]))
    return pd.DataFrame(space._model.means[rows].astype(float), space.items[rows], space._dimension_names)


def _regression(model: Model) -> Regression | None:
    """None for a space that found nothing, and so has no coordinates to give."""
    if model.regression is None and model.n_components:
        raise InputError("This space was fitted without features, so it cannot place items by them.")
    return model.regression


def why_nothing(space: Space) -> str:
    held = space.held_out_
    if not space._model.searched_answers:
        return "it was fitted without answers"
    if not held["answers"]:
        return "there are too few questions to hold any out"
    return (
        f"it predicts {held['accuracy']:.1%} of {counted(held['answers'], 'held-out answer')}, "
        f"which cannot be told from chance ({held['chance']:.1%}). The answers are too few, or are guesses"
    )


def facts_of(space: Space) -> dict[str, str]:
    """What was chosen and how well it predicts, for people."""
    model, held = space._model, space.held_out_
    facts = {"items": f"{len(space.items):,}"}
    if rare := int((~model.posterior.well_answered).sum()):
        facts["items"] += f" ({rare:,} with few answers or none)"
    if not model.posterior.is_connected:
        facts["parts"] = f"{len(np.unique(model.posterior.parts)):,}, which the answers do not connect"
    if not space.found_signal_ and model.geometry is not None:
        result = f"the features' own geometry: {why_nothing(space)}"
        return facts | {"dimensions": str(space.n_components_), "result": result}
    if not space.found_signal_:
        return facts | {"result": f"found nothing: {why_nothing(space)}"}
    accuracy = Estimate(held["accuracy"], held["accuracy_low"], held["accuracy_high"])
    facts |= {
        "dimensions": f"{space.n_components_}{', non-negative' if model.nonnegative else ''}",
        "similarity": "dot product" if model.link.dot else "distance",
        "prior weight": f"{space.prior_weight_:g}",
        "lapse rate": f"{space.lapse_:.1%}",
        "held-out accuracy": accuracy_in_words(accuracy, held["answers"], held["chance"]),
        "held-out log loss": f"{held['log_loss']:.3f} (chance is {held['chance_log_loss']:.3f})",
    }
    if model.regression is not None:
        kept = "their geometry is part of the space" if model.geometry else "they set only the prior"
        facts["features"] = kept
    if model.start in _WARM_STARTS:
        facts["warm start"] = (
            f"{_WARM_STARTS[model.start]}; settings and held-out figures are the earlier ones"
        )
    if space.raters_ is not None and len(lapses := space.raters_["lapse"].dropna()):
        facts["lapse rate"] += f" ({lapses.min():.1%} to {lapses.max():.1%} among {len(lapses):,} raters)"
    if (terms := model.terms) is not None:
        n_moved = len(np.unique(values_and_items(terms.keys)[1]))
        facts["terms"] = (
            f"weights for {len(terms.values):,} values of {terms.column}, and offsets for "
            f"{counted(n_moved, 'item')}; held-out figures are without them"
        )
    return facts


def is_space_file(url: Url, storage_options: StorageOptions = None) -> bool:
    return SPACE.is_at(url, storage_options)


def file_of(space: Space) -> Pieces:
    """What `save` writes."""
    return model_pieces(space._model, _parameters(space) | {"warm_start": False})


def _parameters(space: Space) -> dict[str, Any]:
    return {name: np.asarray(value).item() for name, value in space.get_params().items()}


def from_file(kind: type[AnySpace], content: bytes, url: Url) -> AnySpace:
    """What `load` gives. `url` is for messages."""
    model, parameters = parse_model(content, url)
    space = kind(**{name: parameters[name] for name in kind._get_param_names() if name in parameters})
    space._fitted = model
    return space


def _held_out(model: Model) -> dict[str, Any]:
    if (found := model.judgement) is None:
        names = ("accuracy", "accuracy_low", "accuracy_high", "chance", "log_loss", "chance_log_loss")
        return {**dict.fromkeys(names, math.nan), "answers": 0}
    accuracy = Estimate.normal(found.accuracy, found.accuracy_error, least=0.0, most=1.0)
    return {
        "accuracy": found.accuracy,
        "accuracy_low": accuracy.low,
        "accuracy_high": accuracy.high,
        "chance": found.chance,
        "log_loss": found.log_loss,
        "chance_log_loss": found.chance_log_loss,
        "answers": round(found.answers),
    }
