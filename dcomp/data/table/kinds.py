"""The four kinds of comparison. Light enough for the command line's help."""

from dcomp.errors import InputError

COLUMNS: dict[str, tuple[str, ...]] = {
    "triplet": ("anchor", "near", "far"),
    "quadruplet": ("near1", "near2", "far1", "far2"),
    "most-central": ("center", "other1", "other2"),
    "odd-one-out": ("odd", "other1", "other2"),
}
# The kinds whose question is an unordered set of three items.
TRIPLE_KINDS = ("most-central", "odd-one-out")
# What `asked` is for triplets made from "pick k of n" trials.
CHOICES = "choices"

RATER = "rater"
POSITION = "position"
COUNT = "count"

# The columns of a trial list that say why a question was put, and which item it was to score.
PURPOSE, CANDIDATE = "purpose", "candidate"
PURPOSES = ("random", "chosen", "shared", "catch", "medoid", "outliers")
# A trial list's names for the items as shown. They tell the kind.
SHOWN: dict[str, tuple[str, ...]] = {
    "triplet": ("anchor", "left", "right"),
    "quadruplet": ("left1", "left2", "right1", "right2"),
    "most-central": ("central_left", "central_middle", "central_right"),
    "odd-one-out": ("odd_left", "odd_middle", "odd_right"),
}

TRIAL = "_trial"
"""A hidden carried column, which ties together the triplets of one "pick k of n" trial."""


def check_kind(kind: str) -> str:
    if kind not in COLUMNS:
        raise InputError(f'Unknown kind "{kind}". The kinds of comparison are: {", ".join(COLUMNS)}.')
    return kind


def n_options(kind: str) -> int:
    """How many answers a question of this kind allows."""
    return 3 if kind in TRIPLE_KINDS else 2


def sides(kind: str) -> tuple[str, ...]:
    """The words for the options of a question as shown."""
    return ("left", "middle", "right") if kind in TRIPLE_KINDS else ("left", "right")


def kind_in_words(kind: str, asked: str | None) -> str:
    return kind if asked in (None, kind) else f"{kind} (asked as {asked})"


def fold(name: str) -> str:
    """Give the form in which header names are compared."""
    return name.strip().casefold()
