"""Everything that a report computes. One space serves the verdict, the tree, the groups and the map."""

import dataclasses

import pandas as pd

from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.plane import Plane, given_plane, plane_of_space
from dcomp.fronts.reporting.request import Request
from dcomp.fronts.reporting.scores import Scores, find_scores
from dcomp.fronts.reporting.structure import Structure, find_structure
from dcomp.models.differences.front import compare
from dcomp.models.differences.result import Differences
from dcomp.models.evaluation.description import Description, Fitted, describe_with
from dcomp.models.raters.front import rater_quality
from dcomp.models.space.estimator import Space, model_of, with_model

#: Past this, a space is a job of its own, which the caller can run and pass in.
MOST_FITTED_ITEMS = 100_000
# A longer table is sampled, to this many rows or this many for each item.
_MOST_ROWS, _ROWS_AN_ITEM = 2**20, 100
_NO_VOTES = "The table holds no votes, so there is nothing to report on."


@dataclasses.dataclass(frozen=True)
class Findings:
    """Whatever the answers do not support is None. Rows and codes are those of the answers' items.

    Attributes:
        space: a space that found a signal.
        share: the share of the questions that it was fitted to.
        by: the column whose `differences` were asked for.
        raters_are_numbered: whether labels stand for the ids in `raters` and in the values of `differences`.
    """

    description: Description
    cautions: Cautions
    scores: Scores | None = None
    space: Space | None = None
    share: float = 1.0
    structure: Structure | None = None
    plane: Plane | None = None
    raters: pd.DataFrame | None = None
    by: str | None = None
    differences: Differences | None = None
    raters_are_numbered: bool = False

    @property
    def items(self) -> pd.Index:
        return self.description.per_item.index


def investigate(answers: Comparisons, request: Request, cautions: Cautions) -> Findings:
    if answers.n_rows == 0:
        raise InputError(_NO_VOTES)
    with cautions.about("verdict"):
        given = request.space and _only_items(request.space, answers.items)
        fitted = _fit(answers) if given is None else _if_fitted_to(answers, given)
        description = describe_with(answers, fitted)
    if description.votes == 0:
        raise InputError(_NO_VOTES)
    any_space, has_signal = given or (fitted and fitted.space), description.signal.verdict == "yes"
    space = any_space if has_signal and any_space and any_space.found_signal_ else None

    with cautions.about("differences"):
        differences = compare(answers, request.by, space=space) if space and request.by is not None else None
    with cautions.about("raters"):
        raters = rater_quality(answers) if RATER in answers.carried else None
    with cautions.about("scores"):
        scores = find_scores(answers, request.via, any_space, has_signal)
    with cautions.about("tree"):
        structure = find_structure(answers, request, any_space, description)
    plane = space and plane_of_space(space)
    if request.coordinates is not None:
        plane = given_plane(request.coordinates, answers.items)
    share = fitted.share if fitted else 1.0
    return Findings(
        description, cautions, scores, space, share, structure, plane, raters, request.by, differences
    )


def _fit(answers: Comparisons) -> Fitted | None:
    if len(answers.items) > MOST_FITTED_ITEMS:
        return None
    share = min(max(_MOST_ROWS, _ROWS_AN_ITEM * len(answers.items)) / answers.n_rows, 1.0)
    sample = answers if share == 1 else answers.sample(share).persist()
    return Fitted(Space().fit(sample), sample, share)


def _if_fitted_to(answers: Comparisons, space: Space) -> Fitted | None:
    """The verdict is about these answers, so it cannot rest on a space that held out others."""
    model = model_of(space)
    is_theirs = model.start == "searched" and model.searched_answers == answers.n_rows
    return Fitted(space, answers, 1.0) if is_theirs and answers.n_rows <= _MOST_ROWS else None


def _only_items(space: Space, items: pd.Index) -> Space:
    """A space may also hold items that only features placed, or spell the ids in another way."""
    if space.items.equals(items):
        return space
    model, rows = model_of(space), codes_of(space.items, items)
    by_item = {name: getattr(model, name)[rows] for name in ("means", "variances", "counts")}
    return with_model(space, dataclasses.replace(model, items=items, terms=None, **by_item))
