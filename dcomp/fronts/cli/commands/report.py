from typing import Annotated

import typer

from dcomp.fronts.cli.display import note
from dcomp.fronts.cli.flags import with_flags
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_source
def command(
    context: typer.Context,
    source: AnswerSource,
    out: Annotated[str, typer.Option(metavar="FILE.html", help="Where to write the page.")],
    images: Annotated[
        str | None, typer.Option(metavar="DIR", help="Pictures named after the items, such as 17.jpg.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")] = None,
    tree: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Show this result of dcomp cluster instead of fitting a tree."),
    ] = None,
    coordinates: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Show this result of dcomp embed instead of fitting a map."),
    ] = None,
    space: Annotated[
        str | None,
        typer.Option(metavar="FILE.space", help="Use this result of dcomp fit instead of fitting a space."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also show whether this column's values differ.")
    ] = None,
    via: Annotated[
        str,
        typer.Option(
            metavar="WAY", help="For the scores. answers: count them. space: score that. auto: choose."
        ),
    ] = "answers",
    resamples: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Resamples for the branches' support. By default up to 20."),
    ] = None,
    name_raters: Annotated[
        bool, typer.Option("--name-raters", help="Show the raters' ids. By default they are numbered.")
    ] = False,
    rater_key: Annotated[
        str,
        typer.Option(
            metavar="FILE",
            show_default=False,
            help="Write who each numbered rater is here. By default it is printed.",
        ),
    ] = "-",
) -> None:
    """Write one HTML page with a verdict on the answers, scores, groups, a map and a tree."""
    from dcomp.fronts.workflows.report import report

    made = report(
        source,
        out=out,
        images=images,
        title=title,
        tree=tree,
        coordinates=coordinates,
        space=space,
        by=by,
        via=via,
        resamples=resamples,
        name_raters=name_raters,
        rater_key=rater_key,
        spell=lambda message: with_flags(message, context),
    )
    note(f"Wrote {out}.")
    if len(made.rater_key):
        where = "was printed" if rater_key == "-" else f"is in {rater_key}"
        note(f"The page numbers the raters. The key to their ids {where}. To name them, pass --name-raters.")
