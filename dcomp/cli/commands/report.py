from typing import Annotated

import typer

from dcomp.cli.display import note
from dcomp.cli.options import with_source
from dcomp.errors import name_some
from dcomp.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    out: Annotated[str, typer.Option(metavar="FILE.html", help="Where to write the page.")],
    images: Annotated[
        str | None, typer.Option(metavar="DIR", help="Pictures named after the items, such as 17.jpg.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="By default, the source's name.")] = None,
    tree: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Show this result of dcomp cluster instead of fitting a tree."),
    ] = None,
    coordinates: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Show this result of dcomp embed instead of fitting a map."),
    ] = None,
) -> None:
    """Write one HTML page with the data's quality, scores, a tree and a map."""
    from dcomp.workflows.report import report

    # Reports get passed on, and the rest of a URL can hold credentials.
    names = [url.partition("?")[0].rstrip("/").rpartition("/")[2].rpartition("@")[2] for url in source.urls]
    report(
        source, out=out, images=images, title=title or name_some(names, 2), tree=tree, coordinates=coordinates
    )
    note(f"Wrote {out}.")
