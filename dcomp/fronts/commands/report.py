"""The HTML report, with a space, a tree and a map from files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import REQUIRED, option
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    source_argument,
    space_option,
    switch,
    table_option,
    via_option,
)
from dcomp.fronts.commands.shared.display import note

if TYPE_CHECKING:
    from dcomp.fronts.reporting.page import Report


@dataclass(frozen=True, kw_only=True)
class ReportCommand(Command["Report"]):
    """Write one HTML page with a verdict on the answers, scores, groups, a map and a tree."""

    source: AnswerSource = source_argument()
    out: str = option(str, "FILE.html", "Where to write the page.", default=REQUIRED, writes="other")
    images: str | None = option(str, "DIR", "Pictures named after the items, such as 17.jpg.", reads=True)
    names: str | None = option(
        str, "FILE", "A table of item and name, to show in place of the ids.", reads=True
    )
    title: str | None = option(str, "TEXT", "The page's heading.")
    tree: str | None = option(
        str, "DIR", "Show this result of dcomp cluster instead of fitting a tree.", reads=True, job=False
    )
    coordinates: str | None = option(
        str, "FILE", "Show this result of dcomp embed instead of fitting a map.", reads=True, job=False
    )
    space: str | None = space_option()
    by: str | None = option(str, "COLUMN", "Also show whether this column's values differ.")
    via: str | None = via_option(
        "For the scores. answers: count them. space: score that. auto, the default: choose."
    )
    resamples: int | None = option(
        int, "N", "Resamples for the branches' support. By default up to 20.", ge=0, job=False
    )
    name_raters: bool = switch("Show the raters' ids. By default they are numbered.")
    rater_key: str = table_option("Write who each numbered rater is here. By default it is printed.")

    def check(self) -> None:
        from dcomp.fronts.reporting.page import check_name
        from dcomp.models.hierarchy.limits import check_resamples

        check_name(self.out)
        check_resamples(self.resamples or 0)
        self.check_outputs()

    def run(self) -> Report:
        from dcomp.data.io.readers.item_files import read_names
        from dcomp.data.io.readers.oracle_files import read_coordinates
        from dcomp.fronts.reporting.cautions import Cautions
        from dcomp.fronts.reporting.page import make_report
        from dcomp.fronts.reporting.request import Request
        from dcomp.models.hierarchy.tree import Tree

        source, by = (self.source, None) if self.by is None else self.source.grouped_by(self.by)
        cautions, storage_options = Cautions(), self.storage_options
        with cautions.about("reading"):
            answers = source.with_times().open_table()
        evidence = source.evidence(answers, self.given_space(self.space))
        request = Request(
            tree=Tree.load(self.tree, storage_options=storage_options) if self.tree else None,
            coordinates=read_coordinates(self.coordinates, source.side_options) if self.coordinates else None,
            by=by,
            via=self.via,
            n_resamples=self.resamples,
            name_raters=self.name_raters,
            names=read_names(self.names, answers.items, source.side_options) if self.names else None,
        )
        made = make_report(
            evidence, self.out, request, self.images, self.title, storage_options, cautions, self.spell
        )
        if self.rater_key and len(made.rater_key):
            self.write(made.rater_key.astype(str).to_frame(), self.rater_key)
        return made

    def show(self, made: Report) -> None:
        note(f"Wrote {self.out}.")
        if len(made.rater_key):
            where = "was printed" if self.rater_key == "-" else f"is in {self.rater_key}"
            note(
                f"The page numbers the raters. The key to their ids {where}. To name them, pass --name-raters."
            )
