"""A tour of dcomp that needs no data."""

import gc
import logging
from dataclasses import dataclass

from dcomp.base.options import option
from dcomp.fronts.commands.demo.compiling_ahead import compiling_ahead
from dcomp.fronts.commands.shared.command import (
    Command,
)


@dataclass(frozen=True, kw_only=True)
class DemoCommand(Command[None]):
    """Learn a space, groups and labels from a simulated crowd's few answers about handwritten digits."""

    out: str = option(
        str, "DIR", "The folder for the answers and results.", default="dcomp-demo", writes="other"
    )

    def main(self) -> None:
        # The tour tells what it does in its own words.
        logging.getLogger("dcomp").setLevel(logging.WARNING)
        # Compiling makes millions of objects, and searching them for cycles would add seconds to a first run.
        gc.disable()
        try:
            with compiling_ahead():
                from dcomp.fronts.commands.demo.tour import tour

                tour(self.out.rstrip("/"))
        finally:
            gc.freeze()
            gc.enable()
