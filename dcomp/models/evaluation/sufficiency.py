"""Whether a table has enough answers for each method, by what more of them would bring."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.kinds import n_options
from dcomp.models.evidence.curve import FARTHEST, Curve
from dcomp.models.evidence.signal import Signal
from dcomp.models.scoring.scores_by_kind import IDENTIFIED

WANTED_GAIN = 0.9
# "Enough" must seldom be wrong. The benchmark curve_quality guards this.
_CERTAINTY = 0.85
_PASSIVE = "cluster --linkage 4kal"


class Sufficiency(NamedTuple):
    """`needed` is a number of distinct questions, or None where the answers give no such number."""

    enough: bool
    needed: int | None
    rule: str


class TableSize(NamedTuple):
    """A table's items, its distinct and its possible questions, and its unconnected sets of items."""

    items: int
    questions: int
    possible: int
    components: int


def verdicts(
    kind: str, asked: str, size: TableSize, signal: Signal, curve: Curve | None, picks: NDArray[np.int64]
) -> dict[str, Sufficiency]:
    if signal.verdict != "yes":
        cause = "the answers look like guesses" if signal.verdict == "no" else "no signal has been found yet"
        return dict.fromkeys(
            ["score", "cluster", _PASSIVE, "train", "embed"], Sufficiency(False, None, cause)
        )
    by_space = _by_curve(size, curve)
    found = {
        "score": _for_counted_scores(kind, size, picks) if IDENTIFIED[asked] else by_space,
        "cluster": by_space,
        _PASSIVE: _for_passive_kernel(kind, asked, size, by_space),
        "train": by_space,
        "embed": by_space,
    }
    if size.components > 1:
        for name in ("cluster", _PASSIVE, "embed"):
            found[name] = Sufficiency(
                False, found[name].needed, f"{found[name].rule}, and answers that connect all items"
            )
    return found


def _by_curve(size: TableSize, curve: Curve | None) -> Sufficiency:
    if curve is None:
        return Sufficiency(False, None, "not measured: a space could not learn from a sample this thin")
    limit = curve.range_at(FARTHEST)
    # A flat curve shows only that its first point was enough.
    share = max(curve.share_that_suffices(WANTED_GAIN, _CERTAINTY), curve.points[0][0])
    rule = (
        f"a space very likely reaches {WANTED_GAIN:.0%} of the gain over chance that {FARTHEST} times the questions "
        f"would give it ({limit.low:.0%} to {limit.high:.0%})"
    )
    return _needs(size, share * size.questions, rule)


def _for_counted_scores(kind: str, size: TableSize, picks: NDArray[np.int64]) -> Sufficiency:
    """The variance of the scores is that between the items, plus a noise that shrinks as 1 / questions."""
    if not picks.any():
        return Sufficiency(False, None, "no question was drawn at random")
    picked, shown = picks[0][picks.any(axis=0)], picks.sum(axis=0)[picks.any(axis=0)]
    shares = picked / shown
    # Repeats of a question are no new evidence about an item.
    questions = shown * min(1.0, size.questions * n_options(kind) / shown.sum())
    noise = float(np.mean(shares * (1 - shares) / np.maximum(questions - 1, 0.5) + (questions < 2) / 4))
    between = float(shares.var()) - noise
    if between <= 0:
        return Sufficiency(False, None, "the counted scores differ no more than by chance")
    rule = f"{WANTED_GAIN:.0%} of the spread of the counted scores is between items, not noise"
    return _needs(size, size.questions * noise / between * WANTED_GAIN / (1 - WANTED_GAIN), rule)


def _for_passive_kernel(kind: str, asked: str, size: TableSize, by_space: Sufficiency) -> Sufficiency:
    """The kernel needs pairs of answers with one reference pair, which anchors make far likelier."""
    n = size.items
    needed, rule = n * n / 2 / (n_options(kind) - 1), "n^2 / 2 triplets"
    if asked == "quadruplet":
        needed, rule = n**2.5 / 6, "n^2.5 / 6 quadruplets"
    if by_space.needed is None:
        return by_space
    return _needs(
        size, max(needed, by_space.needed), f"as for cluster, and by a rule of thumb {rule} for n items"
    )


def _needs(size: TableSize, number: float, rule: str) -> Sufficiency:
    needed = math.ceil(min(number, size.possible))
    return Sufficiency(size.questions >= needed, needed, rule)
