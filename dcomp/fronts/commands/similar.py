"""The neighbours of a space's items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base import defaults
from dcomp.base.options import option
from dcomp.data.io.options import ReadOptions
from dcomp.errors import InputError
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    reading_options,
    space_argument,
    switch,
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
    pairs: bool = switch(
        "List the K closest pairs of the whole space instead, such as duplicates.", job=False
    )
    out: str = table_option()

    def check(self) -> None:
        if self.pairs and self.items:
            raise InputError("`pairs=True` searches all items, so it does not go with `items=`.")
        super().check()

    def run(self) -> pd.DataFrame:
        space = self.load_space(self.space)
        if self.pairs:
            found = space.closest_pairs(self.top, min_answers=self.min_answers)
        else:
            wanted = AnswerSource((), self.reading).read_items(self.items, known=space.items)
            found = space.similar(wanted, self.top, min_answers=self.min_answers)
        self.write(found, self.out, id_columns=("item", "neighbor", "other"))
        return found
