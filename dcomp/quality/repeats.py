"""The votes on each distinct question, in the whole table or in a sample of its questions."""

from functools import partial

import numpy as np
from dask.delayed import Delayed

from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.graph import map_blocks
from dcomp.table.groups import Labels
from dcomp.table.kinds import RATER
from dcomp.table.questions import question_hashes
from dcomp.table.shuffle import Columns
from dcomp.table.tally import ballots, gather_ballots

MOST_ROWS_TO_SHUFFLE = 2**23


def share_to_examine(table: Comparisons, exact: bool) -> float:
    return 1.0 if exact else min(1.0, MOST_ROWS_TO_SHUFFLE / max(table.n_rows, 1))


def ballots_by_question(table: Comparisons, share: float, raters: Delayed | None = None) -> list[Delayed]:
    """Parts that each hold all the ballots of their questions."""
    carried = [] if raters is None else [RATER]
    listed = map_blocks(
        table, "list-questions", partial(examined_ballots, table.kind, share), raters, carried=carried
    )
    return gather_examined(table, listed, share, labelled=raters is not None)


def gather_examined(
    table: Comparisons, listed: list[Delayed], share: float, *, labelled: bool
) -> list[Delayed]:
    # A filtered table would take a pass to count its rows, which a search of all of them can do without.
    rows = None if share == 1 else share * table.n_rows
    return gather_ballots(table, listed, labelled=labelled, rows=rows)


def examined_ballots(kind: str, share: float, block: Block, raters: Labels | None) -> Columns:
    if share < 1:
        block = block.take(question_hashes(block, kind) < np.uint64(share * 2.0**64))
    return ballots(block, kind, raters.codes(block) if raters else None)
