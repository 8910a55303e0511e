"""`dcomp.compare`: its checks, and the tables of its result."""

from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.tasks import compute, task
from dcomp.data.table.block import Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError, check_count
from dcomp.models.differences.crossing import MEASURES, crossing
from dcomp.models.differences.design import LEVEL, RATERS, Design, design_of
from dcomp.models.differences.kinds import kinds_of
from dcomp.models.differences.result import Differences
from dcomp.models.differences.significance import ASPECTS, PValues, score_vectors_task, verdict_task
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.space.estimator import Model, Space, model_of, why_nothing, with_model
from dcomp.models.space.fitting import as_asked
from dcomp.models.space.posterior import Posterior
from dcomp.models.space.terms import Units, principal_axes, turned, units_by, with_terms

MOST_PERMUTATIONS = 100_000
_MOST_SHOWN, _MOST_COORDINATES = 50, 2**25


@plain_numbers
def compare(
    answers: Comparisons | Evidence,
    by: str,
    *,
    space: Space | None = None,
    n_permutations: int = defaults.PERMUTATIONS,
    random_state: int | None = 0,
) -> Differences:
    """Whether groups, conditions or raters see the items differently, and how.

    The test follows the design. Between groups it exchanges whole raters. For a condition that varies within
    raters, it exchanges the conditions within each. For raters themselves, it simulates answers from the common
    space, with each rater as careful as they were.

    Args:
        answers: a table of any kind, which should carry a column `rater`.
        by: the carried column whose values are compared, such as "group" or "rater".
        space: a space that was fitted to these answers. By default one is fitted. It is not changed, and
            the result keeps its axes.
        n_permutations: how often to exchange the labels, or to simulate.
        random_state: the seed. None takes a fresh one.

    Returns:
        The verdict in `differ`, `p_value` and `summary`, and the details in `values`, `accuracy`, `items`,
        `weights` and `coordinates`.
    """
    evidence = evidence_of(answers, space)
    check_count("`n_permutations=`", n_permutations, 19, most=MOST_PERMUTATIONS)
    table, seed = as_asked(evidence.answers), seed_from(random_state)
    units = units_by(table, by)
    design, column = design_of(units), units.naming.values.column
    space = evidence.given_space or evidence.space(seed)
    given, model = model_of(space), _common_model(space)

    counts = units.by_value(units.answers)
    n_shown = np.clip(
        _MOST_COORDINATES // model.means.size, 2, min(_MOST_SHOWN, int(np.count_nonzero(counts)))
    )
    shown = np.sort(np.argsort(-counts, kind="stable")[:n_shown]).astype(np.int32)
    with threadpool_limits(1):
        verdict, kinds, tested_share = _tested(
            table, model.posterior, units, design, int(n_permutations), seed
        )
        crossed = crossing(table, model, units, design, shown, seed)
        # The views are best on axes that suit the labels. But x1 must be the x1 that the user knows.
        best = own = with_terms(model, table, units, seed)
        if best.means is not given.means:
            own = with_terms(replace(given, terms=None), table, units, seed, may_turn=False)
        space = with_model(space, own).set_params(by=column)

    index = units.naming.values.index
    coordinates, disparities = _aligned(space, with_model(space, best), index[shown])
    values = pd.DataFrame({"answers": counts.astype(np.int64)}, index)
    if units.naming.raters is not None:
        values["raters"] = units.by_value(units.raters < units.naming.n_raters - 1).astype(np.int64)
    values[list(MEASURES)] = crossed.measures
    values["disparity"] = pd.Series(disparities, index[shown])
    if kinds is not None:
        values["kind"] = pd.Series(kinds, index, "Int64").mask(kinds == 0)
    return Differences(
        by=column,
        design=design.name,
        p_values=pd.Series(verdict.aspects, pd.Index(ASPECTS, name="aspect"), name="p_value"),
        n_permutations=int(n_permutations),
        tested_share=tested_share,
        can_tell=design.can_tell,
        values=values[counts > 0],
        accuracy=pd.DataFrame(crossed.accuracy, index[shown].rename("view"), index[shown]),
        items=_items(space, verdict, coordinates),
        n_kinds=None if kinds is None else int(kinds.max()),
        coordinates=pd.DataFrame(
            coordinates.reshape(-1, space.n_components_),
            pd.MultiIndex.from_product([index[shown], space.items], names=[column, "item"]),
            space.dimensions_.index.rename(None),
        ),
        space=space,
        between_axes=best.means is not model.means and given.terms is None,
    )


def _common_model(space: Space) -> Model:
    model = model_of(space)
    if not model.found_signal:
        raise InputError(
            f"There is no common view to differ from. The space found nothing: {why_nothing(space)}."
        )
    if model.terms is None or model.nonnegative:
        return replace(model, terms=None)
    # Its axes may have been turned to suit the labels.
    return turned(model, principal_axes(model))


def _tested(
    table: Comparisons, common: Posterior, units: Units, design: Design, n_permutations: int, seed: int
) -> tuple[PValues, Codes | None, float]:
    vectors, share = score_vectors_task(table, common, units, design, seed)
    kinds = task("find-kinds", kinds_of, vectors, units.n_values, seed) if design.name == RATERS else None
    verdict, found = compute([verdict_task(vectors, n_permutations, seed), kinds], "Testing")
    return verdict, found if found is None or verdict.p_value <= LEVEL else np.minimum(found, 1), share


def _aligned(space: Space, viewing: Space, values: pd.Index) -> tuple[Doubles, Doubles]:
    """Each value's coordinates, moved, turned and scaled to match the common ones, and the share left unmatched."""
    from scipy.spatial import procrustes

    common = space.embedding_.to_numpy()
    centre = common.mean(axis=0)
    _, views, disparities = zip(
        *(procrustes(common, viewing.embedding_for(value)) for value in values), strict=True
    )
    return np.array(views) * np.linalg.norm(common - centre) + centre, np.array(disparities)


def _items(space: Space, verdict: PValues, coordinates: Doubles) -> pd.DataFrame:
    """An item's shift is the typical distance between its places for two values, over the cloud's radius."""
    variance = space.embedding_[space.n_answers_ > 0].var(ddof=0).sum()
    columns = {
        "score": verdict.item_scores,
        "shift": np.sqrt(2 * coordinates.var(axis=0, ddof=1).sum(axis=1) / variance),
        "p_value": verdict.item_p_values,
        "moved": verdict.item_p_values <= LEVEL,
    }
    return pd.DataFrame(columns, space.items).sort_values("score", ascending=False, kind="stable")
