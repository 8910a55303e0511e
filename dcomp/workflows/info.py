"""What a table holds, and how good its answers and raters are."""

from typing import NamedTuple

import pandas as pd

from dcomp.quality.raters import rater_quality
from dcomp.quality.summary import Description, describe
from dcomp.table.kinds import RATER
from dcomp.workflows.answers import AnswerSource


class Info(NamedTuple):
    """`raters` is None if the table does not say who answered."""

    description: Description
    raters: pd.DataFrame | None


def info(source: AnswerSource, *, exact: bool = False) -> Info:
    table = source.open_table()
    description = describe(table, exact=exact)
    return Info(description, rater_quality(table, exact=exact) if RATER in table.carried else None)
