import sys
from typing import Annotated

import typer

from dcomp.cli.options import Source, with_source
from dcomp.table.kinds import RATER


@with_source
def command(
    source: Source,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES", help="Any of rank,central,outlier. By default, those that need no shuffle."
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Score each of its groups on its own.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many items to show at each end.")] = 5,
    exact_intervals: Annotated[
        bool, typer.Option("--exact-intervals", help="Find all repeated questions, even in a huge table.")
    ] = False,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write every item's scores here.")] = None,
) -> None:
    """Find the most typical items and the outliers.

    A terminal gets a summary. --out or a pipe gets every item's scores, most central first.
    """
    from dcomp.cli.overwriting import spare_inputs
    from dcomp.cli.score_display import show_scores
    from dcomp.io.writers import destination, write_frame
    from dcomp.scoring.front import centrality
    from dcomp.scoring.scores_by_kind import check_names
    from dcomp.scoring.selection import in_order

    names = None if scores is None else check_names(scores)
    spare_inputs(reads=[*source.urls], writes=[out])
    destination(out)
    if by is not None:
        source, by = source.keeping(by), RATER if by == source.options.rater else by
    result = centrality(source.open(), names, by=by, exact_intervals=exact_intervals)
    summary = out is not None or sys.stdout.isatty()
    if out is not None or not summary:
        write_frame(in_order(result).reset_index(), out)
    if summary:
        show_scores(result, top)
