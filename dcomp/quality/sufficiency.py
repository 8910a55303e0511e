"""Rules of thumb for whether a table has enough answers for each method."""

import math
from typing import NamedTuple

from dcomp.scoring.scores_by_kind import IDENTIFIED

# With this many, a score's 95% interval reaches about 0.1 to each side.
_QUESTIONS_FOR_A_SCORE = 100


class Verdict(NamedTuple):
    """`needed` is a number of distinct questions, or None where no number would do."""

    enough: bool
    needed: int | None
    rule: str


def verdicts(
    kind: str, asked: str, n: int, questions: int, possible: int, components: int
) -> dict[str, Verdict]:
    # A pick among three gives two triplets, and is evidence about three items instead of two.
    triplets_each, items_each = (1, 2) if kind in ("triplet", "quadruplet") else (2, 3)

    def needs(number: float, rule: str, *, connected: bool = False) -> Verdict:
        needed = min(math.ceil(number), possible)
        if connected and components > 1:
            return Verdict(False, needed, f"{rule}, and answers that connect all items")
        return Verdict(questions >= needed, needed, rule)

    # The passive kernel needs pairs of answers with one reference pair, which anchors make far likelier.
    kernel = (
        (n**2.5 / 6, "n^2.5 / 6 quadruplets")
        if asked == "quadruplet"
        else (n * n / 2 / triplets_each, "n^2 / 2 triplets")
    )
    found = {
        "score": needs(
            n * _QUESTIONS_FOR_A_SCORE / items_each,
            f"{_QUESTIONS_FOR_A_SCORE} questions about an average item",
        ),
        "cluster": needs(n * math.log(n) ** 2 / triplets_each, "n ln^2 n comparisons", connected=True),
        "cluster --linkage 4kal": needs(*kernel, connected=True),
        "train": needs(n**1.5 / triplets_each, "n sqrt(n) triplets"),
        "embed": needs(
            2 * n * math.log2(n) / triplets_each, "2 n log2 n comparisons, in 2 dimensions", connected=True
        ),
    }
    if not IDENTIFIED[asked]:
        found["score"] = Verdict(False, None, "quadruplets identify no score")
        found["train"] = Verdict(False, None, "only quadruplets whose pairs share an item count")
    return found
