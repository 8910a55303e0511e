from typing import Annotated

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.fronts.cli.options import SpaceFile, with_cluster, with_reading


@with_cluster
@with_reading("encoding")
def command(
    reading: ReadOptions,
    space: SpaceFile,
    items: Annotated[
        str | None, typer.Option(metavar="FILE", help="A list of the items to ask about. By default, all.")
    ] = None,
    top: Annotated[
        int, typer.Option(metavar="K", min=1, help="How many similar items to give for each.")
    ] = 10,
    min_answers: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Give only items with this many answers, in place of the usual minimum."
        ),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
) -> None:
    """List the items that are most similar to each item of a space."""
    from dcomp.fronts.workflows.space import similar

    similar(space, reading, out=out or "-", items=items, top=top, min_answers=min_answers)
