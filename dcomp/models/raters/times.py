"""Response times, in whatever unit the file has them."""

import numpy as np
import pyarrow.compute as pc

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.sums import summable
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.columns.known import TIME_COLUMNS
from dcomp.data.table.graph import carried_name
from dcomp.data.table.kinds import fold
from dcomp.data.table.selection.matching import is_comparable, numbers_of, texts_of
from dcomp.errors import InputError


def time_column(table: Table, named: str | None) -> str | None:
    """The carried column that the user named, or else one with a usual name."""
    if named is None:
        usable = [field.name for field in table.schema if is_comparable(field.type)]
        return next((name for usual in TIME_COLUMNS for name in usable if fold(name) == usual), None)
    name = carried_name(table, named)
    if not is_comparable(held := table.schema.field(name).type):
        raise InputError(f'The column "{name}" holds {held}, and `times=` needs a number in each row.')
    return name


def sum_times(block: Block, column: str | None, raters: Codes, n_raters: int) -> Doubles:
    """Two rows: each rater's votes with a positive time, and the sum of the logarithms of those times."""
    if column is None:
        return np.zeros((2, n_raters))
    cells = block.carried[column]
    times, valid = numbers_of(cells)
    if not valid.all():
        times, valid = numbers_of(pc.replace_substring(texts_of(cells), ",", "."))
    timed = valid & (times > 0) & np.isfinite(times)
    logs, votes = summable(np.log(np.where(timed, times, 1))), block.votes * timed
    return np.array([np.bincount(raters, each, n_raters) for each in (votes, votes * logs)], float)
