from typing import Annotated

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.errors import counted, name_some
from dcomp.fronts.cli.display import note
from dcomp.fronts.cli.options import Features, SpaceFile, with_cluster, with_reading
from dcomp.fronts.workflows.answers import AnswerSource


@with_cluster
@with_reading()
def command(
    reading: ReadOptions,
    space: SpaceFile,
    source: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Answers that compare the new items with known ones."),
    ] = None,
    features: Features = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Their coordinates, by default to standard output. A FILE.space gets the space with them in it.",
        ),
    ] = None,
) -> None:
    """Place new items in a space, by a few answers, by their features, or by both. The others do not move."""
    from dcomp.fronts.workflows.space import place

    new = place(space, AnswerSource(tuple(source or ()), reading), out=out or "-", features=features or ())
    note(f"Placed {counted(len(new), 'new item')}: {name_some(new)}.")
