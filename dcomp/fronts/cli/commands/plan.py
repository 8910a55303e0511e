from typing import Annotated

import typer

from dcomp.fronts.cli.display import note, print_table
from dcomp.fronts.cli.options import with_optional_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_optional_source
def command(
    source: AnswerSource,
    items: Annotated[
        int | None, typer.Option(metavar="N", help="The number of items. By default, the pilot's.")
    ] = None,
    accuracy: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share of fresh answers to predict, such as 0.75."),
    ] = None,
    dimensions: Annotated[
        list[int] | None,
        typer.Option(metavar="D", help="Simulate so many. May be repeated. By default 2, 5 and 15."),
    ] = None,
    wrong: Annotated[
        list[float] | None,
        typer.Option(metavar="SHARE", help="Simulate this share of wrong answers. May be repeated."),
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw the curve as .png, .svg or .pdf.")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write the whole curve as a table.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed.")] = 0,
) -> None:
    """Say how many answers a study needs: from a pilot's answers, or by simulation for --items N."""
    from dcomp.fronts.workflows.plan import plan

    result = plan(
        source,
        out=out,
        plot=plot,
        items=items,
        accuracy=accuracy,
        dimensions=dimensions or None,
        wrong=wrong or None,
        random_state=seed,
    )
    if out != "-":
        print_table(*result._table())
    if not result.answers:
        note("Real items often have more dimensions than these. Plan again from a pilot, once you have one.")
