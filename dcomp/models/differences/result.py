"""What `compare` returns, and its words."""

from dataclasses import dataclass

import pandas as pd

from dcomp.base.runtime.notebook import html_table
from dcomp.errors import counted, name_some
from dcomp.models.differences.design import ANSWERS, BETWEEN, LEVEL, RATERS, WITHIN
from dcomp.models.space.estimator import Space

_METHODS = {
    BETWEEN: "exchanges of whole raters between the groups",
    WITHIN: "exchanges of the values within each rater",
    RATERS: "sets of answers simulated from the common space, each rater as careful as they were",
    ANSWERS: "exchanges of single answers",
}


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    """Whether and how the values of a column differ in their view of the items. See docs/compare.md.

    Attributes:
        by: the column.
        design: what chance means here: "between", "within", "raters" or "answers".
        p_values: for a difference in the weights of dimensions, in many items, and in single items. They are
            corrected for being three.
        n_permutations: how often the test exchanged labels, or simulated answers.
        tested_share: the share of the rows that the test used. It is 1 unless the table is large.
        can_tell: False if the raters are so few that no difference could have been shown.
        values: a row for each value, with its answers and raters, how well the common view and its own predict its
            held-out answers, its Procrustes disparity from the common space, and for raters their kind.
        accuracy: how well each row's view predicts each column's held-out answers. Like `coordinates`, it holds
            at most the 50 values with the most answers.
        items: a row for each item, from the one that most clearly moves: `score`, `shift`, `p_value` and `moved`.
        n_kinds: the kinds of raters that stand apart, which may be 1. None unless raters were compared.
        coordinates: by value and item, that value's view, aligned to `space.embedding_`.
        space: the common space, on its own axes, with terms for each value.
        between_axes: whether the values differ along directions between those axes, which `weights` cannot show.
    """

    by: str
    design: str
    p_values: pd.Series
    n_permutations: int
    tested_share: float
    can_tell: bool
    values: pd.DataFrame
    accuracy: pd.DataFrame
    items: pd.DataFrame
    n_kinds: int | None
    coordinates: pd.DataFrame
    space: Space
    between_axes: bool = False

    @property
    def p_value(self) -> float:
        """How often chance gives a difference of any sort as large as the one found."""
        return float(self.p_values.min())

    @property
    def differ(self) -> bool:
        """Whether the values differ at the 5% level."""
        return self.p_value <= LEVEL

    @property
    def weights(self) -> pd.DataFrame:
        """Each value's weight on each dimension, where 1 is the common one."""
        weights = self.space.weights_
        assert weights is not None
        return weights.loc[self.values.index]

    @property
    def summary(self) -> str:
        """The result in a few sentences."""
        return " ".join(self._facts().values())

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return html_table("Differences", self._facts().items())

    def _facts(self) -> dict[str, str]:
        who = f"{len(self.values):,} " + ("raters" if self.by == "rater" else f'values of "{self.by}"')
        verdict = "see the items differently" if self.differ else "cannot be told apart"
        facts = {
            "result": f"The {who} {verdict} (p = {self.p_value:.2g}).",
            "test": f"The test compared with {self.n_permutations:,} {_METHODS[self.design]}.",
        }
        if self.design == ANSWERS:
            facts["test"] += " So it speaks of the people who gave these answers, and of no others."
        if self.tested_share < 1:
            facts["test"] += f" It used a sample of {100 * self.tested_share:.2g}% of the answers."
        if not self.can_tell:
            facts["caution"] = "The groups have too few raters for any difference to reach the 5% level."
        elif not self.differ:
            facts["caution"] = "That does not show that they are the same: more answers may tell them apart."
        elif len(moved := self.items.index[self.items["moved"]]):
            facts["items"] = (
                f"{counted(len(moved), 'item moves', 'items move')} beyond chance: {name_some(moved, 8)}."
            )
        else:
            facts["items"] = "No single item moves beyond chance."
        if self.differ and self.between_axes:
            facts["axes"] = (
                "They differ along directions between the space's axes. A space that is fitted by this column turns "
                "its axes to those."
            )
        if self.differ and self.n_kinds == 1:
            facts["kinds"] = "The raters vary, but form no separate kinds."
        elif self.differ and self.n_kinds:
            sizes = " and ".join(f"{size:,}" for size in self.values["kind"].value_counts())
            facts["kinds"] = f"There are {self.n_kinds} kinds of raters, with {sizes} members."
        judged = self.values.dropna(subset="own_accuracy")
        own, common = (
            (judged[name] * judged["answers"]).sum() / judged["answers"].sum()
            for name in ("own_accuracy", "common_accuracy")
        )
        facts["prediction"] = (
            f"Their own views predict {own:.1%} of their held-out answers, and the common view {common:.1%}."
        )
        return facts
