"""What a table holds, and how good its answers and raters are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from dcomp.data.io.writers import write_frame
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.evaluation.description import Description, describe
from dcomp.models.raters.concerns import Thresholds
from dcomp.models.raters.front import rater_quality


class Info(NamedTuple):
    """`raters` is None if the table does not say who answered."""

    description: Description
    raters: pd.DataFrame | None


def info(
    source: AnswerSource,
    *,
    exact: bool = False,
    times: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    doubtful: str | None = None,
) -> Info:
    """`doubtful` is where to write the list of raters to leave out."""
    Thresholds.of(thresholds)
    check_outputs(reads=source.urls, tables=[doubtful], storage_options=source.storage_options)
    table = (source.with_times() if times is None else source.carrying([times])).open_table()
    if RATER not in table.carried and (times or thresholds or doubtful):
        raise InputError(
            "The table does not say who answered, so raters cannot be checked. Name the column with `rater=`."
        )
    description = describe(table, exact=exact)
    if RATER not in table.carried:
        return Info(description, None)
    raters = rater_quality(table, exact=exact, times=times, thresholds=thresholds)
    if doubtful is not None:
        listed = _to_leave_out(raters, source.options.exclude_raters)
        write_frame(listed, doubtful, storage_options=source.storage_options)
    return Info(description, raters)


def _to_leave_out(raters: pd.DataFrame, left_out: Sequence[object]) -> pd.DataFrame:
    """With those who were left out already, since the list may replace the one that named them."""
    found = raters[raters["doubtful"]]
    rows = [*zip(map(str, found.index), found["concerns"], found["seen"], strict=True)]
    rows += [(rater, "", "Was left out already.") for rater in dict.fromkeys(map(str, left_out))]
    return pd.DataFrame(rows, columns=[RATER, "concerns", "seen"], dtype="string")
