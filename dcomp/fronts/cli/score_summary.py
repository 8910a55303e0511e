"""Scores on the terminal."""

import math

import pandas as pd

from dcomp.errors import counted, name_some
from dcomp.fronts.cli.display import print_table, say
from dcomp.models.scoring.selection import (
    leading_score,
    medoid_ties,
    most_central,
    outliers,
    scores_in,
)


def show_scores(scores: pd.DataFrame, top: int) -> None:
    """The medoid, the items that cannot be told from it, and both ends of the ranking."""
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
