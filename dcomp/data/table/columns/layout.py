"""The resolver's result: what each column of a user's table means, and how to treat its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from dcomp.data.table.columns.known import VoidMark
from dcomp.data.table.kinds import (
    COLUMNS,
    KINDS,
    POSITION,
    PREFERENCE,
    RATER,
    TIE,
    TRIAL,
    check_kind,
    n_options,
)
from dcomp.data.table.selection.conditions import Condition
from dcomp.errors import InputError

FLAW = "\0flaw"
"""An optional text column in which a reader says why it could not read a row. Null for all other rows."""
# Of the flaws, these only mean that the row holds no comparison.
REPEATED_HEADER = "repeated header"
UNANSWERED = "unanswered question"
CATCH_TRIAL = "catch trial"
UNDECIDED = "undecided"


class Field(NamedTuple):
    """Where to find values that are not simply one column's cells."""

    columns: tuple[str, ...]
    """One column, or one for each of the trials in a row."""
    path: tuple[str, ...] = ()
    """The way into a nested cell: the steps of a dotted name after the column's own."""


@dataclass(frozen=True)
class Layout:
    """Each name here is a column's exact name, or a key of `fields`.

    With `choice`, `votes` or `total`, `columns` are the items as shown; otherwise they are in the kind's order.
    Where they are fewer than the kind has items, some of them hold lists.
    """

    kind: str
    columns: tuple[str, ...]
    choice: str | None = None
    choice_values: tuple[str, ...] | None = None
    no_choice: tuple[str, ...] = ()
    """This tool's own codes for a question that was not answered."""
    undecided: tuple[str, ...] = ()
    options: Literal["picks", "lists"] | None = None
    """Set where a trial has any number of options: some picked of those shown, or lists of near and far."""
    best_worst: bool = False
    """With picks, whether the two are the best and the worst."""
    later_choices: tuple[str, ...] = ()
    """With picks, the columns of those after the first."""
    ranked: bool = False
    picked: int | None = None
    """With picks and no `choice`, how many of the first options were picked."""
    count: str | None = None
    share: str | None = None
    total: str | int | None = None
    """The column or the number of all votes, of which `count` or `share` is the first option's part."""
    votes: tuple[str, ...] = ()
    """A column of votes for each option, or one column with a list of them."""
    keep: tuple[str, ...] = ()
    rater: str | None = None
    position: str | None = None
    """For rows in the kind's order, the column that says which option was picked."""
    tie: str | None = None
    trial: str | None = None
    """For preferences in the kind's order, the columns that mark ties, and that join the pairs of one trial."""
    void: tuple[tuple[str, VoidMark], ...] = ()
    """The marks of work that does not count, each after the name of its column."""
    looks_sorted: bool = False
    """Whether the first rows have winner and loser in the order of their ids, so that all must be checked."""
    where: tuple[tuple[str, Condition], ...] = ()
    """Each condition, after the name of the column that it tests."""
    fields: Mapping[str, Field] = field(default_factory=dict)
    packed: bool = False
    split: str | None = None
    strict: bool = False
    skip_bad: bool = False
    exclude_raters: tuple[str, ...] = ()
    asked: str | None = None

    def __post_init__(self) -> None:
        expected = COLUMNS[check_kind(self.kind)]
        if len(set(self.columns)) != len(self.columns):
            raise InputError(
                f"{self.kind} answers need {len(expected)} different item columns ({', '.join(expected)}), "
                f"but got: {', '.join(self.columns)}."
            )
        if self.choice_values is not None:
            if self.choice is None:
                raise InputError("`choice_values=` needs `choice=`, the column that holds those values.")
            size = len(self.choice_values) if self.options else self.n_options
            if len(self.choice_values) != size or len(set(self.choice_values)) != size:
                raise InputError(
                    f"A {self.kind} question has {self.n_options} options, so `choice_values=` needs "
                    f"{self.n_options} different values, but got: {', '.join(self.choice_values)}."
                )
        elif self.choice is not None and not KINDS[self.kind].picks_an_item:
            raise InputError(
                f"A {self.kind}'s choice is a pair, not an item. Name its codes with `choice_values=`."
            )
        if len(self.votes) not in (0, 1, self.n_options) or len(set(self.votes)) != len(self.votes):
            raise InputError(
                f"A {self.kind} question has {self.n_options} options, so `count=` takes one column or "
                f"{self.n_options} different ones, but got: {', '.join(self.votes)}."
            )
        if self.votes and self.choice is not None:
            raise InputError("Votes for each option are the answers already. Leave out `choice=`.")
        self._check_forms()
        taken = {*expected, "count"} | ({POSITION} if self.is_as_shown else set())
        taken |= {RATER} if self.rater not in (None, RATER) else set()
        taken |= {TIE} if self.kind == PREFERENCE else set()
        if clash := [name for name in self.keep if name in taken]:
            raise InputError(f'Cannot keep a column named "{clash[0]}": the table has its own. Rename it.')

    def _check_forms(self) -> None:
        if self.undecided and self.choice is None:
            raise InputError("`undecided=` needs `choice=`, the column that holds those values.")
        if both := set(self.undecided) & set(self.choice_values or ()):
            raise InputError(f'"{min(both)}" cannot be in both `choice_values=` and `undecided=`.')
        if self.share is not None and self.total is None:
            raise InputError(
                "`vote_share=` needs the number of votes behind each share: a column with `total=`, or one number with "
                "`out_of=`."
            )
        if self.total is not None and (
            (self.count is None) == (self.share is None) or self.choice or self.options or self.n_options != 2
        ):
            raise InputError(
                "`total=` and `out_of=` are for questions with two options. They need the first option's part in "
                "one column, as either `count=` or `vote_share=`, and no `choice=`."
            )
        if self.options and (self.votes or (self.picked and self.choice)):
            raise InputError(
                "Give the picks in one way: by `choice=` or by `picked=`, and with one `count=` at most."
            )

    @property
    def choices(self) -> tuple[str, ...]:
        return () if self.choice is None else (self.choice, *self.later_choices)

    @property
    def has_votes(self) -> bool:
        """Whether a row has votes for each option."""
        return bool(self.votes) or self.total is not None

    @property
    def n_options(self) -> int:
        return n_options(self.kind)

    @property
    def is_as_shown(self) -> bool:
        """Whether the answer is in other columns, and not in the order of the items."""
        return self.choice is not None or self.has_votes

    @property
    def is_nested(self) -> bool:
        """Whether the rows must be unpacked before each is one trial with one value in a cell."""
        in_lists = len(self.columns) < len(COLUMNS[self.kind]) or len(self.votes) == 1
        return in_lists or bool(self.fields) or self.packed or self.options is not None

    @property
    def is_plain(self) -> bool:
        """Whether the item columns alone are the answers, with nothing else to read or to test."""
        is_tested = bool(self.where) or self.looks_sorted
        return list(self.needed) == list(self.columns) and not is_tested and not self.is_nested

    @property
    def names(self) -> Sequence[str]:
        """Every column and field that is used."""
        total = self.total if isinstance(self.total, str) else None
        roles = [*self.choices, self.count, self.share, total, *self.votes, self.rater, self.position]
        roles += [self.tie, self.trial]
        named = [*self.columns, *roles, *self.keep, *(name for name, _ in (*self.void, *self.where))]
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def needed(self) -> Sequence[str]:
        """Every column that has to be read."""
        return list(dict.fromkeys(column for name in self.names for column in self.field(name).columns))

    def field(self, name: str) -> Field:
        return self.fields.get(name) or Field((name,))

    def carrying(self, names: Sequence[str]) -> "Layout":
        """The layout that gives the same rows, with no work for carried columns other than these."""
        if self.is_nested:  # A list in any of its columns may decide how many trials a row holds.
            return self
        return replace(
            self,
            keep=tuple(name for name in self.keep if name in names),
            rater=self.rater if RATER in names or self.exclude_raters else None,
            position=self.position if POSITION in names else None,
            tie=self.tie if TIE in names else None,
            trial=self.trial if TRIAL in names else None,
            looks_sorted=False,
        )
