"""Everything that a fitted space knows, and its file."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.storage.array_files import Arrays, Pieces, archive_pieces, parse_archive
from dcomp.base.storage.files import Url
from dcomp.data.table.block import Codes
from dcomp.data.table.ids import sorted_index
from dcomp.data.table.provenance import Provenance
from dcomp.data.table.question_sample import QuestionSample
from dcomp.models.space import tuning
from dcomp.models.space.archive import SPACE
from dcomp.models.space.features import Regression
from dcomp.models.space.fitting.state import FEATURED, PLAIN
from dcomp.models.space.fitting.validation import Judgement
from dcomp.models.space.geometry.shape import Geometry
from dcomp.models.space.geometry.stored import arrays_of, regression_of, shapes_of
from dcomp.models.space.geometry.tuning import WELL_PLACED
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.prediction import Link
from dcomp.models.space.terms.kernels import FIRST_WEIGHT
from dcomp.models.space.terms.model import Terms, values_and_items


@dataclass(frozen=True)
class Model:
    """All that a fit gives, as its file holds it. The matrices have a column for each dimension, if any.

    Attributes:
        means, variances: the posterior of each item's coordinates.
        counts: each item's answers and distinct questions.
        centre, spreads: the prior's mean, and its variances for items without features and with them.
        lapse: the lapse rate of an unknown rater. It is 1 if the space found nothing.
        rater_counts: each rater's answers, and the lapse rate that predicts them best.
        guesses: each rater's estimated share of guesses and its interval, or NaN. Earlier releases made none.
        judgement: what held-out questions said of the settings, if there were any.
        searched_answers: the size of the table on which the settings were chosen.
        start: "searched", or after a warm start "refitted" to a whole table, or "added" to by new answers.
        stability: of each non-negative dimension.
        terms: how the values of a column depart from all this.
        parts: as `Posterior.parts`. None if they are not on record, and all items then count as one part.
        provenance: what made it. None if that is not on record.
    """

    items: pd.Index
    means: Floats
    variances: Floats
    counts: Doubles
    link: Link
    nonnegative: bool
    prior_weight: float
    centre: Floats
    spreads: Doubles
    lapse: float
    raters: pd.Index
    rater_counts: Doubles
    judgement: Judgement | None
    searched_answers: float
    questions: QuestionSample
    start: str = "searched"
    stability: Doubles | None = None
    guesses: Doubles | None = None
    regression: Regression | None = None
    terms: Terms | None = None
    parts: Codes | None = None
    provenance: Provenance | None = None

    @property
    def n_components(self) -> int:
        return int(self.means.shape[1])

    @property
    def found_signal(self) -> bool:
        return self.judgement is not None and self.judgement.found_signal

    @property
    def geometry(self) -> Geometry | None:
        """Set if the coordinates hold the features' own geometry, so that the answers alone could not give them."""
        return None if self.regression is None else self.regression.geometry

    @cached_property
    def posterior(self) -> Posterior:
        """It shares the arrays."""
        return Posterior.of(
            self.means,
            self.variances,
            items=self.items,
            link=self.link,
            lapse=self.lapse,
            answers=self.counts[:, 0],
            well_answered=self._well_answered(),
            parts=np.zeros(len(self.items), np.int32) if self.parts is None else self.parts,
            centre=self.centre,
            prior_variances=self.spreads[PLAIN],
            featured_variances=None if self.geometry is None else self.spreads[FEATURED],
            prior_weight=self.prior_weight,
            nonnegative=self.nonnegative,
            raters=self.raters,
            rater_lapses=self.rater_counts[:, 1],
        )

    def _well_answered(self) -> NDArray[np.bool_]:
        """The minimum that scores ask of a medoid. It is never more than the median item has."""
        answers, questions = self.counts.T
        by_features = np.zeros(len(answers), bool)
        if self.geometry is not None:
            by_features = self.variances.sum(axis=1) <= WELL_PLACED * self.spreads[PLAIN].sum()
        if not answers.any():
            return by_features
        usual_answers, usual_questions = np.median(self.counts[answers > 0], axis=0)
        least = min(max(tuning.ENOUGH_ANSWERS, tuning.SHARE_OF_USUAL * usual_answers), usual_answers)
        enough = (answers >= least) & (questions >= min(tuning.ENOUGH_QUESTIONS, usual_questions))
        return np.asarray(enough | by_features)


_ARRAYS = (
    "means",
    "variances",
    "counts",
    "centre",
    "spreads",
    "rater_counts",
    "guesses",
    "stability",
    "parts",
)
_NUMBERS = ("prior_weight", "lapse", "searched_answers")
_TERM_ARRAYS = ("logs", "keys", "offsets")


def model_pieces(model: Model, parameters: dict[str, Any]) -> Pieces:
    header = {
        "parameters": parameters,
        "provenance": model.provenance,
        "items": [str(item) for item in model.items],
        "raters": [str(rater) for rater in model.raters],
        "link": model.link._asdict(),
        "nonnegative": model.nonnegative,
        "start": model.start,
        "held_out": None if model.judgement is None else model.judgement._asdict(),
        "features": None if model.regression is None else model.regression.columns,
    } | {name: getattr(model, name) for name in _NUMBERS}
    arrays = {name: array for name in _ARRAYS if (array := getattr(model, name)) is not None}
    arrays["questions"] = model.questions.hashes
    if model.regression is not None:
        arrays |= arrays_of(model.regression)
    if (terms := model.terms) is not None:
        header["terms"] = {"column": terms.column, "values": [str(value) for value in terms.values]}
        arrays |= {f"terms_{name}": getattr(terms, name) for name in _TERM_ARRAYS}
    return archive_pieces(SPACE, header, arrays)


def parse_model(content: bytes, url: Url) -> tuple[Model, dict[str, Any]]:
    """The model, and the parameters of the estimator that fitted it."""
    return parse_archive(SPACE, _model, content, url)


def _model(header: dict[str, Any], arrays: Arrays) -> tuple[Model, dict[str, Any]]:
    regression = None if header["features"] is None else regression_of(header["features"], arrays)
    fields: dict[str, Any] = {name: arrays[name] for name in _ARRAYS if name in arrays}
    fields |= {name: float(header[name]) for name in _NUMBERS}
    if named := header.get("terms"):
        own = (arrays[f"terms_{name}"] for name in _TERM_ARRAYS)
        column = str(named["column"])
        fields["terms"] = Terms(column, _ids(named["values"]).rename(column), *own)
    model = Model(
        items=_ids(header["items"]),
        raters=_ids(header["raters"]),
        link=Link(**header["link"]),
        nonnegative=bool(header["nonnegative"]),
        judgement=None
        if header["held_out"] is None
        else Judgement(*(float(header["held_out"][name]) for name in Judgement._fields)),
        questions=QuestionSample(arrays["questions"]),
        start=str(header["start"]),
        provenance=dict(header.get("provenance") or {}) or None,
        regression=regression,
        **fields,
    )
    _check_shapes(model)
    dot, *positive = model.link
    numbers = [*positive, model.prior_weight, model.searched_answers + 1]
    if not (isinstance(dot, bool) and all(0 < each < math.inf for each in numbers) and 0 <= model.lapse <= 1):
        raise ValueError("its settings are not those of a space")
    return model, dict(header["parameters"])


def _ids(texts: list[str]) -> pd.Index:
    ids = sorted_index(pd.Series(texts, dtype="string"))
    if [str(each) for each in ids] != texts:
        raise ValueError("its ids are not in order")
    return ids


def _check_shapes(model: Model) -> None:
    """The kernels check no bounds."""
    n_items, n_components = len(model.items), model.means.shape[1]
    shapes: list[tuple[Any, tuple[int, ...]]] = [
        (model.means, (n_items, n_components)),
        (model.variances, (n_items, n_components)),
        (model.counts, (n_items, 2)),
        (model.centre, (n_components,)),
        (model.spreads, (2, n_components)),
        (model.rater_counts, (len(model.raters), 2)),
    ]
    if model.guesses is not None:
        shapes.append((np.nan_to_num(model.guesses), (len(model.raters), 3)))
    if model.stability is not None:
        shapes.append((model.stability, (n_components,)))
    if (parts := model.parts) is not None:
        shapes.append((parts, (n_items,)))
        if parts.dtype != np.int32 or not ((parts >= 0) & (parts < n_items)).all():
            raise ValueError("its parts are not those of its items")
    if model.regression is not None:
        shapes += shapes_of(model.regression, n_components)
    if (terms := model.terms) is not None:
        shapes += [
            (terms.logs, (len(terms.values), FIRST_WEIGHT + n_components)),
            (terms.keys, (len(terms.offsets),)),
            (terms.offsets, (len(terms.keys), n_components)),
        ]
        values, items = values_and_items(terms.keys)
        inside = (values >= 0) & (values < len(terms.values)) & (items < n_items)
        if terms.keys.dtype != np.uint64 or not inside.all() or (terms.keys[1:] <= terms.keys[:-1]).any():
            raise ValueError("its offsets are not those of its items")
    if any(array.shape != shape or not np.isfinite(array).all() for array, shape in shapes):
        raise ValueError("its arrays do not fit its header")
