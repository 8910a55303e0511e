"""Which scores the answers to each kind of question can estimate."""

from collections.abc import Sequence

from dcomp.data.table.kinds import CHOICES, KINDS
from dcomp.errors import InputError

SCORES = ("rank", "central", "outlier")

# The first of each is a plain count, and needs no shuffle. Any other kind identifies none.
IDENTIFIED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(KINDS, ()),
    "triplet": SCORES,
    "most-central": ("central",),
    "odd-one-out": ("outlier",),
    CHOICES: ("rank",),
}
_WHY_NOT = {
    "most-central": "they tell which side of a triangle is longest, and not how the other two compare",
    "odd-one-out": "they tell which side of a triangle is shortest, and not how the other two compare",
    "quadruplet": "they compare pairs, and the scores are shares of triangles",
    CHOICES: "the triplets of one trial are neither independent nor whole triangles",
}


def check_names(scores: str | Sequence[str]) -> tuple[str, ...]:
    given = scores.split(",") if isinstance(scores, str) else scores
    names = tuple(dict.fromkeys(str(name).strip().lower() for name in given))
    unknown = [name for name in names if name not in SCORES]
    if unknown or not names:
        raise InputError(f'Unknown score "{"".join(unknown[:1])}". The scores are: {", ".join(SCORES)}.')
    return names


def scores_for(asked: str, wanted: str | Sequence[str] | None) -> tuple[str, ...]:
    """The scores to compute from answers to this kind of question."""
    possible = IDENTIFIED[asked]
    names = (possible or SCORES)[:1] if wanted is None else check_names(wanted)
    if refused := [name for name in names if name not in possible]:
        instead = (
            f'Ask for the {possible[0]} score, or pass `via="space"`' if possible else 'Pass `via="space"`'
        )
        what = f"the {refused[0]} score" if possible else "any score"
        why = _WHY_NOT.get(asked, "no count of them is a share of triangles")
        raise InputError(f"Answers to {asked} questions cannot identify {what}: {why}. {instead}.")
    return names
