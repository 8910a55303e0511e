import gc
import logging
from typing import Annotated

import typer

from dcomp.fronts.cli.compiling_ahead import compiling_ahead
from dcomp.fronts.cli.options import with_cluster


@with_cluster
def command(
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder for the answers and results.")
    ] = "dcomp-demo",
) -> None:
    """Learn a space, groups and labels from a simulated crowd's few answers about handwritten digits."""
    # The tour tells what it does in its own words.
    logging.getLogger("dcomp").setLevel(logging.WARNING)
    # Compiling makes millions of objects, and searching them for cycles would add seconds to a first run.
    gc.disable()
    try:
        with compiling_ahead():
            from dcomp.fronts.cli.tour import tour

            tour(out.rstrip("/"))
    finally:
        gc.freeze()
        gc.enable()
