"""The neighbours of a space's items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base import defaults
from dcomp.base.options import option
from dcomp.data.io.options import ReadOptions
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    reading_options,
    space_argument,
    table_option,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class SimilarCommand(Command["pd.DataFrame"]):
    """List the items that are most similar to each item of a space."""

    space: str = space_argument()
    reading: ReadOptions = reading_options("encoding")
    items: str | None = option(str, "FILE", "A list of the items to ask about. By default, all.", reads=True)
    top: int = option(int, "K", "How many similar items to give for each.", default=defaults.NEIGHBORS, ge=1)
    min_answers: int | None = option(
        int, "N", "Give only items with this many answers, in place of the usual minimum.", ge=0
    )
    out: str = table_option()

    def run(self) -> pd.DataFrame:
        space = self.load_space(self.space)
        wanted = AnswerSource((), self.reading).read_items(self.items, known=space.items)
        found = space.similar(wanted, self.top, min_answers=self.min_answers)
        self.write(found, self.out, id_columns=("item", "neighbor"))
        return found
