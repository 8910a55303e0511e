"""Centrality scores, for all answers or for each group of them."""

import contextlib
from collections.abc import Sequence

import pandas as pd

from dcomp.data.io.writers import write_frame
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.scoring.front import centrality
from dcomp.models.scoring.scores_by_kind import check_names
from dcomp.models.scoring.selection import in_order


def score(
    source: AnswerSource,
    *,
    out: str | None = None,
    scores: str | Sequence[str] | None = None,
    by: str | Sequence[str] = (),
    exact_intervals: bool = False,
    via: str = "answers",
) -> pd.DataFrame:
    """Score every item, and write the scores with the most central item first."""
    names = None if scores is None else check_names(scores)
    check_outputs(reads=source.urls, tables=[out], storage_options=source.storage_options)
    answers, columns = _open_with_groups(source, [by] if isinstance(by, str) else by)
    groups = [RATER if column == source.options.rater else column for column in columns]
    result = centrality(
        answers,
        names,
        by=groups[0] if len(groups) == 1 else groups or None,
        exact_intervals=exact_intervals,
        via=via,
    )
    if out is not None:
        write_scores(result, out, source)
    return result


def write_scores(scores: pd.DataFrame, out: str, source: AnswerSource) -> None:
    write_frame(in_order(scores).reset_index(), out, storage_options=source.storage_options)


def _open_with_groups(source: AnswerSource, by: Sequence[str]) -> tuple[Comparisons | Oracle, Sequence[str]]:
    """The answers, and the columns that `by` names: "day,site" is two, unless the table has one of that name."""
    if any("," in text for text in by):
        with contextlib.suppress(InputError):
            answers = source.carrying(by).open_table()
            if set(by) <= {*answers.carried, source.options.rater}:
                return answers, by
    columns = list(dict.fromkeys(name.strip() for text in by for name in text.split(",") if name.strip()))
    return source.carrying(columns).open(), columns
