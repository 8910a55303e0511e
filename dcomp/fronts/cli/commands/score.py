import sys
from typing import Annotated

import typer

from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES", help="Any of rank,central,outlier. By default, those that need no shuffle."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Score each group of these columns on its own."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many items to show at each end.")] = 5,
    exact_intervals: Annotated[
        bool, typer.Option("--exact-intervals", help="Find all repeated questions, even in a huge table.")
    ] = False,
    via: Annotated[
        str,
        typer.Option(
            metavar="WAY", help="answers: count them. space: fit a space, and score that. auto: choose."
        ),
    ] = "answers",
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write every item's scores here.")] = None,
) -> None:
    """Find the most typical items and the outliers.

    A terminal gets a summary. --out or a pipe gets every item's scores, most central first.
    """
    from dcomp.fronts.cli.score_summary import show_scores
    from dcomp.fronts.workflows.score import score

    piped = out is None and not sys.stdout.isatty()
    result = score(
        source,
        out="-" if piped else out,
        scores=scores,
        by=by or (),
        exact_intervals=exact_intervals,
        via=via,
    )
    if not piped:
        show_scores(result, top)
