from typing import Annotated

import typer

from dcomp.cli.options import with_cluster, with_reading
from dcomp.io.options import ReadOptions


@with_cluster
@with_reading("version", "where", "exclude_raters", "cap_repeats")
def command(
    reading: ReadOptions,
    store: Annotated[str, typer.Argument(help="The store's folder or URL.", show_default=False)],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Its extension names the format.", show_default=False)
    ],
) -> None:
    """Write a store's rows, with your ids, to a file."""
    from dcomp.workflows.export import export

    export(
        store,
        out,
        version=reading.version,
        where=reading.where,
        exclude_raters=reading.exclude_raters,
        cap_repeats=reading.cap_repeats,
    )
