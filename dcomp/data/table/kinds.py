"""The kinds of question, each declared once. Light enough for the command line's help.

A question shows some options, perhaps after an anchor, and one option is picked. A row holds the anchor, the
option that was picked, and then the others. Two rows answer the same question if they differ only in the order
of the options, or of the items within an option.

Reading, hashing, the store, splits, exports, sampling, catch trials and the space's likelihood all follow from
a declaration. To add a kind, add it to `AnswerKind` and `_DECLARED`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dcomp.errors import InputError

Places = tuple[int, ...]
"""Columns of a row, counted from 0."""

# The shapes of question that have kernels of their own. Any other shape takes NumPy's general way.
ANCHORED, TRIPLE, TWO_PAIRS = range(3)
# By the number of anchors, of options, and of items in an option.
_SHAPES = {(1, 2, 1): ANCHORED, (0, 3, 1): TRIPLE, (0, 2, 2): TWO_PAIRS}

AnswerKind = Literal["triplet", "quadruplet", "most-central", "odd-one-out", "preference"]


@dataclass(frozen=True)
class Kind:
    """A kind of question.

    Attributes:
        question: what is asked, to follow "the question is".
        about: how a message names one question, with {} for each item.
        columns: the names of a row's items.
        shown: a trial list's names for the items as shown. Like `columns`, they must tell the kind.
        sides: the word for each option as shown. A store's hashes have room for four.
        anchors: 1 if the first column is an anchor, or else 0. The options share the other columns equally.
        pair: the columns of the two items that a row says are nearest, of the pairs on offer. None if the
            question is not about similarity.
        farthest: whether the row says instead that they are farthest.
    """

    name: AnswerKind
    question: str
    about: str
    columns: tuple[str, ...]
    shown: tuple[str, ...]
    sides: tuple[str, ...]
    anchors: int = 0
    pair: Places | None = None
    farthest: bool = False

    @cached_property
    def options(self) -> tuple[Places, ...]:
        """The columns of each option."""
        size = (len(self.columns) - self.anchors) // len(self.sides)
        return tuple(tuple(range(at, at + size)) for at in range(self.anchors, len(self.columns), size))

    @property
    def picks_an_item(self) -> bool:
        """Whether each option is one item, so that an id can name it."""
        return len(self.options[0]) == 1

    @cached_property
    def shape(self) -> int | None:
        return _SHAPES.get((self.anchors, len(self.options), len(self.options[0])))

    @cached_property
    def orders(self) -> tuple[Places, ...]:
        """For each option, the order that a row's columns would have if it had been picked."""
        return tuple(
            sum(self.options[at:] + self.options[:at], tuple(range(self.anchors)))
            for at in range(len(self.options))
        )

    @cached_property
    def pair_of_option(self) -> tuple[Places, ...]:
        """For each option, the pair that picking it names. Whatever needs similarity refuses a kind here."""
        if self.pair is None:
            raise InputError(
                f"This needs answers about similarity, such as triplets. {self.name.capitalize()} answers tell "
                f"{self.question}, and not how alike any two items are. To give each item a score, use "
                "dcomp.Scale, or the command dcomp scale."
            )
        return tuple(tuple(sorted(order[at] for at in self.pair)) for order in self.orders)

    @cached_property
    def pairs(self) -> tuple[Places, ...]:
        """The pairs on offer: the one that was picked, and then the others by their columns."""
        return self.pair_of_option[0], *sorted(self.pair_of_option[1:])

    @cached_property
    def offered(self) -> tuple[Places, ...]:
        """Like `pairs`, for whatever can also judge preferences. An item on its own is a pair with itself."""
        return self.pairs if self.pair else tuple(option * 2 for option in self.options)

    @cached_property
    def triplets(self) -> tuple[Places, ...]:
        """The columns of each triplet that a row implies.

        Only a question on three items has any: a triplet must tell which question it came from, or a split
        would part the triplets of one answer.
        """
        if self.pair is None or len(self.columns) != 3:
            return ()
        found = []
        for other in self.pairs[1:]:
            anchor, near, _, far = compared(self.pairs[0], other)
            found.append((anchor, far, near) if self.farthest else (anchor, near, far))
        return tuple(found)


_DECLARED = (
    Kind(
        "triplet",
        question="which of two items is more like an anchor",
        about="whether {} is more like {} or {}",
        columns=("anchor", "near", "far"),
        shown=("anchor", "left", "right"),
        sides=("left", "right"),
        anchors=1,
        pair=(0, 1),
    ),
    Kind(
        "quadruplet",
        question="which of two pairs is more alike",
        about="on the pairs ({}, {}) and ({}, {})",
        columns=("near1", "near2", "far1", "far2"),
        shown=("left1", "left2", "right1", "right2"),
        sides=("left", "right"),
        pair=(0, 1),
    ),
    Kind(
        "most-central",
        question="which of three items is the most central",
        about="on {}, {} and {}",
        columns=("center", "other1", "other2"),
        shown=("central_left", "central_middle", "central_right"),
        sides=("left", "middle", "right"),
        pair=(1, 2),
        farthest=True,
    ),
    Kind(
        "odd-one-out",
        question="which of three items is the odd one",
        about="on {}, {} and {}",
        columns=("odd", "other1", "other2"),
        shown=("odd_left", "odd_middle", "odd_right"),
        sides=("left", "middle", "right"),
        pair=(1, 2),
    ),
    Kind(
        "preference",
        question="which of two items is better",
        about="whether {} or {} is better",
        columns=("winner", "loser"),
        shown=("left", "right"),
        sides=("left", "right"),
    ),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _DECLARED}
COLUMNS = {name: kind.columns for name, kind in KINDS.items()}
SHOWN = {name: kind.shown for name, kind in KINDS.items()}
# A row of these is one comparison of two pairs. Other kinds convert to them, and oracles answer them directly.
BASIC_KINDS = ("triplet", "quadruplet")

# What `asked` is for triplets made from "pick k of n" trials.
CHOICES = "choices"

PREFERENCE = "preference"
TIE = "tie"
"""A carried column of preferences. Where it is true, the row's "winner" is merely the item that came first."""
TIE_WORDS = (
    *("tie", "tied", "draw", "equal", "same", "both", "neither", "no preference"),
    *("tie (bothbad)", "tie (both bad)", "both_bad", "bothbad", "both bad", "both_good", "both good"),
)

RATER = "rater"
POSITION = "position"
COUNT = "count"

# The columns of a trial list that say why a question was put, and which item it was to score.
PURPOSE, CANDIDATE = "purpose", "candidate"
PURPOSES = ("random", "chosen", "shared", "catch", "medoid", "outliers")

TRIAL = "_trial"
"""A hidden carried column, which joins the rows of one trial: "pick k of n", best-worst, or a ranking."""


def check_kind(kind: str) -> str:
    if kind not in COLUMNS:
        raise InputError(f'Unknown kind "{kind}". The kinds of comparison are: {", ".join(COLUMNS)}.')
    return kind


def check_similarity(kind: str) -> None:
    """Refuse a kind that says nothing about how alike items are, where a lazy result would do so too late."""
    _ = KINDS[kind].pairs


def n_options(kind: str) -> int:
    """How many answers a question of this kind allows. Those of `CHOICES` are triplets."""
    return len(KINDS["triplet" if kind == CHOICES else kind].options)


def possible_questions(kind: str, n_items: int) -> int:
    """How many different questions can be asked about so many items."""
    anchors, options = KINDS[kind].anchors, KINDS[kind].options
    possible_options = math.comb(max(n_items - anchors, 0), len(options[0]))
    return math.comb(n_items, anchors) * math.comb(possible_options, len(options))


def triplets_per_answer(kind: str) -> int:
    """How many rows one answer gives as triplets or quadruplets. Those of `CHOICES` are triplets already."""
    return 1 if kind == CHOICES else max(len(KINDS[kind].triplets), 1)


def compared(one: Places, other: Places) -> Places:
    """The columns of two pairs. One that they share comes first in both, as an anchor."""
    return (*sorted(one, key=lambda at: at not in other), *sorted(other, key=lambda at: at not in one))


def kind_in_words(kind: str, asked: str | None) -> str:
    return kind if asked in (None, kind) else f"{kind} (asked as {asked})"


def fold(name: str) -> str:
    """Give the form in which header names are compared."""
    return name.strip().casefold()
