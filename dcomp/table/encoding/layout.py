"""Which columns of a user's table mean what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dcomp.errors import InputError
from dcomp.table.kinds import COLUMNS, POSITION, RATER, check_kind, n_options

FLAW = "\0flaw"
"""An optional text column in which a reader says why it could not read a row. Null for all other rows."""
# Of the flaws, these only mean that the row holds no comparison.
REPEATED_HEADER = "repeated header"
UNANSWERED = "unanswered question"


@dataclass(frozen=True)
class Layout:
    """Exact column names. With `choice`, `columns` are the items as shown; otherwise the kind's order."""

    kind: str
    columns: tuple[str, ...]
    choice: str | None = None
    choice_values: tuple[str, ...] | None = None
    count: str | None = None
    keep: tuple[str, ...] = ()
    rater: str | None = None
    strict: bool = False
    skip_bad: bool = False
    position: str | None = None
    """For rows in the kind's order, the column that says which option was picked."""
    exclude_raters: tuple[str, ...] = ()
    asked: str | None = None

    def __post_init__(self) -> None:
        expected = COLUMNS[check_kind(self.kind)]
        if len(set(self.columns)) != len(expected) or len(self.columns) != len(expected):
            raise InputError(
                f"{self.kind} answers need {len(expected)} different item columns ({', '.join(expected)}), "
                f"but got: {', '.join(self.columns) or 'none'}."
            )
        if self.choice_values is not None:
            if self.choice is None:
                raise InputError("--choice-values needs --choice, the column that holds those values.")
            if len(self.choice_values) != self.n_options or len(set(self.choice_values)) != self.n_options:
                raise InputError(
                    f"A {self.kind} question has {self.n_options} options, so --choice-values needs "
                    f"{self.n_options} different values, but got: {', '.join(self.choice_values)}."
                )
        elif self.choice is not None and self.kind == "quadruplet":
            raise InputError(
                "A quadruplet's choice is a pair, not an item. Name its codes with --choice-values."
            )
        taken = {*expected, "count"} | ({POSITION} if self.choice else set())
        taken |= {RATER} if self.rater not in (None, RATER) else set()
        if clash := [name for name in self.keep if name in taken]:
            raise InputError(f'Cannot keep a column named "{clash[0]}": the table has its own. Rename it.')

    @property
    def n_options(self) -> int:
        return n_options(self.kind)

    @property
    def needed(self) -> Sequence[str]:
        """Every column that has to be read."""
        named = [*self.columns, self.choice, self.count, self.rater, self.position, *self.keep]
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def is_plain(self) -> bool:
        """Whether the item columns alone are the answers, with nothing else to read or to test."""
        return list(self.needed) == list(self.columns)

    def carrying(self, names: Sequence[str]) -> "Layout":
        """The layout that gives the same rows, with no work for carried columns other than these."""
        return replace(
            self,
            keep=tuple(name for name in self.keep if name in names),
            rater=self.rater if RATER in names or self.exclude_raters else None,
            position=self.position if POSITION in names else None,
        )
