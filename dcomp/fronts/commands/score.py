"""Centrality scores, for all answers or for each group of them."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dcomp.base.options import option
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError, counted, name_some
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    source_argument,
    space_option,
    switch,
    via_option,
)
from dcomp.fronts.commands.shared.display import print_table, say
from dcomp.models.scoring.scores_by_kind import check_names

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class ScoreCommand(Command["pd.DataFrame"]):
    """Find the most typical items and the outliers.

    A terminal gets a summary. --out or a pipe gets every item's scores, most central first.
    """

    source: AnswerSource = source_argument()
    scores: Sequence[str] | str | None = option(
        list, "NAMES", "Any of rank,central,outlier. By default, those that need no shuffle."
    )
    by: Sequence[str] | str = option(
        str, "COLUMNS", "Score each group of these columns on its own.", default=(), repeated=True
    )
    top: int = option(int, "K", "How many items to show at each end.", default=5, ge=1, job=False)
    exact_intervals: bool = switch("Find all repeated questions, even in a huge table.")
    via: str | None = via_option(
        "answers: count them. space: fit a space, and score that. auto, the default: the more exact way, "
        "but a large table of random questions is counted."
    )
    space: str | None = space_option()
    out: str | None = option(str, "FILE", "Write every item's scores here.", writes="table")

    def run(self) -> pd.DataFrame:
        from dcomp.models.scoring.front import centrality

        names = None if self.scores is None else check_names(self.scores)
        answers, columns = self._open_with_groups()
        groups = [RATER if column == self.source.options.rater else column for column in columns]
        result = centrality(
            self.source.with_space(answers, self.given_space(self.space)),
            names,
            by=groups[0] if len(groups) == 1 else groups or None,
            exact_intervals=self.exact_intervals,
            via=self.via,
        )
        if self.out is not None:
            self.write(ranked_scores(result), self.out)
        return result

    def _open_with_groups(self) -> tuple[Any, Sequence[str]]:
        """The answers, and the columns that `by` names: "day,site" is two, unless the table has one of that name."""
        by = [self.by] if isinstance(self.by, str) else self.by
        if any("," in text for text in by):
            with contextlib.suppress(InputError):
                answers = self.source.carrying(by).open_table()
                if set(by) <= {*answers.carried, self.source.options.rater}:
                    return answers, by
        columns = list(dict.fromkeys(name.strip() for text in by for name in text.split(",") if name.strip()))
        return self.source.carrying(columns).open(), columns

    def main(self) -> None:
        if self.out is None and not sys.stdout.isatty():
            replace(self, out="-")()
        else:
            show_scores(self(), self.top)


def ranked_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """As they are written: with the most central item first."""
    from dcomp.models.scoring.selection import in_order

    return in_order(scores).reset_index()


def show_scores(scores: pd.DataFrame, top: int) -> None:
    """The medoid, the items that cannot be told from it, and both ends of the ranking."""
    import pandas as pd

    from dcomp.models.scoring.selection import leading_score, medoid_ties, most_central, outliers

    if scores.index.nlevels > 1:
        columns, levels = scores.index.names[:-1], list(range(scores.index.nlevels - 1))
        for group, rows in scores.groupby(level=levels if len(levels) > 1 else 0, sort=False, dropna=False):
            values = group if isinstance(group, tuple) else (group,)
            named = (
                f"{name}: {'(blank)' if pd.isna(value) else value}"
                for name, value in zip(columns, values, strict=True)
            )
            say(f"== {', '.join(named)} ==")
            show_scores(rows.droplevel(levels), top)
            say()
        return

    name = leading_score(scores)
    central = most_central(scores, top)
    if central.empty:
        say(f"No item has any evidence for the {name} score.")
        return
    direction = "low" if name == "outlier" else "high"
    say(
        f"Medoid: {central.index[0]}, of {len(scores):,} items, by the {name} score ({direction} is central)."
    )
    if not math.isnan(central[f"{name}_low"].iloc[0]):
        ties = medoid_ties(scores).index
        say(f"Cannot be told from it: {name_some(ties, 12) or 'no other item'}.")
    apart = outliers(scores, len(scores), only_apart=True).index
    say(
        f"Standing apart from all others: {name_some(apart, 12)}."
        if len(apart)
        else "No item stands clearly apart from the others: the oddest merely comes last."
    )
    _print_rows("Most central", central)
    _print_rows("Least central, the oddest first", outliers(scores, top))
    supported = len(most_central(scores, len(scores)))
    if supported < len(scores):
        say()
        say(f"Left out of these lists for too little evidence: {counted(len(scores) - supported, 'item')}.")


def _print_rows(title: str, rows: pd.DataFrame) -> None:
    from dcomp.models.scoring.selection import scores_in

    columns: dict[str, list[str]] = {"item": list(map(str, rows.index))}
    names = scores_in(rows)
    for name in names:
        share, low, high, evidence = (rows[f"{name}_{part}"] for part in ("score", "low", "high", "n"))
        columns[f"{name} score"] = ["" if math.isnan(value) else f"{value:.3f}" for value in share]
        # There is room for the leading score's interval only. An exact score has none.
        if name == names[0] and (low < high).any():
            columns["95% interval"] = [
                f"{start:.3f} to {end:.3f}" for start, end in zip(low, high, strict=True)
            ]
            columns["evidence"] = [f"{count:,}" for count in evidence]
    print_table(title, list(columns), zip(*columns.values(), strict=True))
