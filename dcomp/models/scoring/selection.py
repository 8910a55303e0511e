"""A table of scores: its columns, the medoid, the extremes, and how far to trust them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.base.statistics.intervals import trials_behind, wilson
from dcomp.errors import InputError, check_count, check_type
from dcomp.models.evidence.via import Way
from dcomp.models.scoring import tuning
from dcomp.models.scoring.scores_by_kind import SCORES


@plain_numbers
def medoid(scores: pd.DataFrame, *, score: str | None = None, min_evidence: float | None = None) -> Any:
    """The id of the most central item. The arguments are those of `most_central`."""
    best = most_central(scores, 1, score=score, min_evidence=min_evidence)
    if best.empty:
        raise InputError(
            f"No item has enough evidence for its {leading_score(scores, score)} score to name a medoid."
        )
    return best.index.tolist()[0]


@plain_numbers
def most_central(
    scores: pd.DataFrame, k: int = 5, *, score: str | None = None, min_evidence: float | None = None
) -> pd.DataFrame:
    """The rows of the k most central items, the medoid first.

    Args:
        scores: a result of `dcomp.centrality`.
        k: how many.
        score: which score decides. By default, the first one in the table.
        min_evidence: leave out items whose evidence `S_n` is below this. By default an item needs 10 votes,
            a tenth of the median item's, and the worth of 5 distinct questions, but never more than the
            median item has.
    """
    return _extremes(scores, k, score, min_evidence, central=True)


@plain_numbers
def outliers(
    scores: pd.DataFrame,
    k: int = 5,
    *,
    score: str | None = None,
    min_evidence: float | None = None,
    only_apart: bool = False,
) -> pd.DataFrame:
    """The rows of the k least central items, the oddest first. The arguments are those of `most_central`.

    Some item always comes last. With `only_apart`, only those are given that a clear gap sets apart from all
    the others, which may be none.
    """
    oddest = _extremes(scores, k, score, min_evidence, central=False)
    if not only_apart:
        return oddest
    ranked = _extremes(scores, len(scores), score, min_evidence, central=False)
    return oddest.head(_count_apart(ranked, leading_score(scores, score)))


@plain_numbers
def medoid_ties(
    scores: pd.DataFrame, *, score: str | None = None, min_evidence: float | None = None
) -> pd.DataFrame:
    """The rows of the other items whose interval overlaps the medoid's, most central first."""
    name = leading_score(scores, score)
    best = medoid(scores, score=name, min_evidence=min_evidence)
    low, high = scores[f"{name}_low"], scores[f"{name}_high"]
    overlaps = (low <= high.loc[best]) & (high >= low.loc[best]) & (scores.index != best)
    return in_order(scores[overlaps], name)


@plain_numbers
def concentration_bound(n: int, delta: float = 0.05) -> float:
    """With probability 1 - delta, a score over all triples of n i.i.d. items is this near its population value."""
    if n < 1 or not 0 < delta < 1:
        raise InputError(f"The bound needs n of at least 1 and delta between 0 and 1, not {n} and {delta}.")
    return math.sqrt(4 / (delta * n))


def scores_in(scores: pd.DataFrame) -> list[str]:
    check_type(scores, pd.DataFrame, "the dataframe of scores that dcomp.centrality returns")
    return [name for column in scores.columns for name in SCORES if column == f"{name}_score"]


def leading_score(scores: pd.DataFrame, score: str | None = None) -> str:
    """The score that decides the order: the one named, or the first."""
    present = scores_in(scores)
    if not present or (score is not None and score not in present):
        raise InputError(
            f"The table has no {score or 'centrality'} score. Its scores: {', '.join(present) or 'none'}."
        )
    return score or present[0]


def in_order(scores: pd.DataFrame, score: str | None = None, *, central: bool = True) -> pd.DataFrame:
    """Most central first, within each group. On a tie, more evidence wins, then the earlier id."""
    name = leading_score(scores, score)
    sign = -1 if central == (name != "outlier") else 1
    keys = [-scores[f"{name}_n"].to_numpy(), sign * scores[f"{name}_score"].to_numpy()]
    if scores.index.nlevels > 1:
        keys.append(pd.factorize(scores.index.droplevel(-1), use_na_sentinel=False)[0])
    return scores.iloc[np.lexsort(keys)]


def _extremes(
    scores: pd.DataFrame, k: int, score: str | None, least: float | None, *, central: bool
) -> pd.DataFrame:
    name = leading_score(scores, score)
    if scores.index.nlevels > 1:
        raise InputError("These scores are by group. Pick one group first, with scores.loc[group].")
    check_count("The number of items", k, least=0)
    return in_order(scores[_well_supported(scores, name, least)], name, central=central).head(k)


def _count_apart(ranked: pd.DataFrame, name: str) -> int:
    """How many of the oddest items lie beyond a gap that is wide, and wider than the intervals beside it.

    Scores are shares, which crowd together near 0 and 1. So gaps are measured between their normal quantiles,
    in units of the spread of all items.
    """
    from scipy.special import ndtri

    most = min(len(ranked) // 10, tuning.MOST_APART)
    share, low, high, _ = _columns(ranked, name)
    if name == "outlier":
        share, low, high = 1 - share, 1 - high, 1 - low
    if not most:
        return 0
    quantiles = ndtri(np.clip(share, 1e-4, 1 - 1e-4))
    spread = np.subtract(*np.percentile(quantiles, [50, 16]))
    apart = (np.diff(quantiles[: most + 1]) > tuning.OUTLIER_GAP * spread) & (
        np.maximum.accumulate(high)[:most] < low[1 : most + 1]
    )
    return int(np.flatnonzero(apart).max(initial=-1)) + 1


def _columns(scores: pd.DataFrame, name: str) -> list[NDArray[np.float64]]:
    return [scores[f"{name}_{part}"].to_numpy(float) for part in ("score", "low", "high", "n")]


def _well_supported(scores: pd.DataFrame, name: str, least: float | None) -> NDArray[np.bool_]:
    share, low, high, votes = _columns(scores, name)
    scored = ~np.isnan(share)
    if least is not None or not scored.any():
        return scored & (votes >= (least or 0))
    questions = np.where(np.isnan(low), votes, np.minimum(votes, trials_behind(share, low, high).round(6)))
    usual_votes, usual_questions = np.median(votes[scored]), np.median(questions[scored])
    enough_votes = votes >= min(
        usual_votes, max(tuning.ENOUGH_VOTES, usual_votes * tuning.SHARE_OF_USUAL_VOTES)
    )
    supported: NDArray[np.bool_] = enough_votes & (questions >= min(usual_questions, tuning.ENOUGH_QUESTIONS))
    return scored & supported


def with_way(scores: pd.DataFrame, way: Way) -> pd.DataFrame:
    scores = scores.copy(deep=False)
    scores.attrs = scores.attrs | {"via": way.name, "via_reason": way.reason}
    return scores


def score_columns(
    score: str, hits: NDArray[Any], evidence: NDArray[np.int64], trials: NDArray[np.float64] | None
) -> dict[str, NDArray[Any]]:
    """One score's four columns. `trials` sizes the interval, and None marks an exact score."""
    with np.errstate(invalid="ignore"):
        share = hits / evidence
    low, high = (share.copy(), share.copy()) if trials is None else wilson(share, trials)
    return {f"{score}_score": share, f"{score}_low": low, f"{score}_high": high, f"{score}_n": evidence}
