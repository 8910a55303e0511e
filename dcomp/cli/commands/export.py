"""dcomp export"""

from typing import Annotated

import typer

from dcomp.cli.options import with_cluster


@with_cluster
def command(
    store: Annotated[str, typer.Argument(help="The store's folder or URL.", show_default=False)],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Its extension names the format.", show_default=False)
    ],
    store_version: Annotated[int | None, typer.Option(metavar="N", help="An earlier version.")] = None,
) -> None:
    """Write a store's rows, with your ids, to a file."""
    from dcomp.store import export

    export(store, out, version=store_version)
