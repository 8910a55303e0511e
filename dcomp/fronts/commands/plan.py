"""How many answers a study needs, as a table and a plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import option
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    seed_option,
    source_argument,
    space_option,
)
from dcomp.fronts.commands.shared.display import note, print_table
from dcomp.fronts.commands.shared.pictures import check_picture, write_picture

if TYPE_CHECKING:
    from dcomp.models.design.planning import Plan


@dataclass(frozen=True, kw_only=True)
class PlanCommand(Command["Plan"]):
    """Say how many answers a study needs: from a pilot's answers, or by simulation for --items N."""

    source: AnswerSource = source_argument(required=False)
    items: int | None = option(int, "N", "The number of items. By default, the pilot's.")
    accuracy: float | None = option(float, "SHARE", "The share of fresh answers to predict, such as 0.75.")
    dimensions: Sequence[int] = option(
        int, "D", "Simulate so many. May be repeated. By default 2, 5 and 15.", default=(), repeated=True
    )
    wrong: Sequence[float] = option(
        float, "SHARE", "Simulate this share of wrong answers. May be repeated.", default=(), repeated=True
    )
    plot: str | None = option(str, "FILE", "Draw the curve as .png, .svg or .pdf.", writes="file")
    out: str | None = option(str, "FILE", "Write the whole curve as a table.", writes="table")
    space: str | None = space_option()
    seed: int = seed_option("The seed.")

    def run(self) -> Plan:
        from dcomp.fronts.plot import plans as plots
        from dcomp.models.design.planning import plan

        check_picture(self.plot)
        result = plan(
            self.source.open_table() if self.source.urls else None,
            kind=self.source.options.kind,
            items=self.items,
            accuracy=self.accuracy,
            dimensions=list(self.dimensions) or None,
            wrong=list(self.wrong) or None,
            space=self.given_space(self.space),
            random_state=self.seed,
        )
        self.write(result.curve, self.out)
        if self.plot is not None:
            write_picture(lambda ax: plots.plan(result, ax=ax), (7, 4), self.plot, self.storage_options)
        return result

    def show(self, result: Plan) -> None:
        if self.out != "-":
            print_table(*result._table())
        if not result.answers:
            note(
                "Real items often have more dimensions than these. Plan again from a pilot, once you have one."
            )
