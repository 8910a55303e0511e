"""Everything that a report computes. One space serves the verdict, the tree, the groups and the map."""

import dataclasses

import pandas as pd

from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.contrast import Contrast, with_contrast
from dcomp.fronts.reporting.request import Request
from dcomp.fronts.reporting.scores import Scores, find_scores
from dcomp.fronts.reporting.structure import Structure, find_structure
from dcomp.models.differences.front import compare
from dcomp.models.differences.result import Differences
from dcomp.models.evaluation.description import Description, describe
from dcomp.models.evidence.facts import Evidence, as_evidence
from dcomp.models.raters.front import rater_quality
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.item_map import ItemMap, item_map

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
        contrast: the dimension on whose weight the values of `by` differ most.
        names: the text to show for each item, if the caller gave any.
        raters_are_numbered: whether labels stand for the ids in `raters` and in the values of `differences`.
    """

    description: Description
    cautions: Cautions
    scores: Scores | None = None
    space: Space | None = None
    share: float = 1.0
    structure: Structure | None = None
    item_map: ItemMap | None = None
    raters: pd.DataFrame | None = None
    by: str | None = None
    differences: Differences | None = None
    contrast: Contrast | None = None
    names: pd.Index | None = None
    raters_are_numbered: bool = False

    @property
    def items(self) -> pd.Index:
        return self.description.per_item.index


def investigate(source: Comparisons | Evidence, request: Request, cautions: Cautions) -> Findings:
    evidence = as_evidence(source, request.space)
    answers = evidence.table
    if answers.n_rows == 0:
        raise InputError(_NO_VOTES)
    with cautions.about("verdict"):
        evidence, share = _with_space(evidence)
        description = describe(evidence if evidence.has_space else answers)
    if description.votes == 0:
        raise InputError(_NO_VOTES)
    has_signal = description.signal.verdict == "yes"
    space = evidence.space() if has_signal and evidence.has_space and evidence.space().found_signal_ else None

    with cautions.about("differences"):
        differences = compare(answers, request.by, space=space) if space and request.by is not None else None
    with cautions.about("raters"):
        raters = rater_quality(answers) if RATER in answers.carried else None
    with cautions.about("scores"):
        scores = find_scores(evidence, request.via, space, has_signal)
    with cautions.about("tree"):
        structure = find_structure(evidence, request, space, has_signal)
    if request.coordinates is not None:
        drawn: ItemMap | None = ItemMap(request.coordinates.reindex(answers.items).to_numpy(float))
    else:
        drawn = space and item_map(posterior_of(space))
    differences, contrast = with_contrast(differences, answers.items) if differences else (None, None)
    return Findings(
        description,
        cautions,
        scores,
        space,
        share,
        structure,
        drawn,
        raters,
        request.by,
        differences,
        contrast,
        request.names,
    )


def _with_space(evidence: Evidence) -> tuple[Evidence, float]:
    """The evidence with its one space, unless that would take too long, and the share of the questions fitted."""
    answers = evidence.table
    if evidence.has_space or len(answers.items) > MOST_FITTED_ITEMS:
        return evidence, 1.0
    share = max(_MOST_ROWS, _ROWS_AN_ITEM * len(answers.items)) / answers.n_rows
    if share < 1:
        return Evidence(answers, Evidence(answers.sample(share).persist()).space()), share
    evidence.space()
    return evidence, 1.0
