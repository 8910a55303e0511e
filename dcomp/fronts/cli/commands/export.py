from typing import Annotated

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.fronts.cli.options import with_cluster, with_reading


@with_cluster
@with_reading("version", "where", "exclude_raters", "cap_repeats")
def command(
    reading: ReadOptions,
    source: Annotated[
        str,
        typer.Argument(metavar="STORE|FILE.space", help="A store's folder, or a space.", show_default=False),
    ],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Its extension names the format.", show_default=False)
    ],
    dimensions: Annotated[
        str | None, typer.Option(metavar="FILE", help="For a space: also write each dimension's top items.")
    ] = None,
) -> None:
    """Write a store's rows, or a space's coordinates, to a file with your ids."""
    from dcomp.fronts.workflows.export import export_file

    export_file(source, reading, out=out, dimensions=dimensions)
