"""How groups or raters differ, as a folder of files."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError, how_to_install, warn
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    seed_option,
    source_argument,
    space_option,
)
from dcomp.fronts.commands.shared.display import note, print_table, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.base.storage.files import StorageOptions
    from dcomp.models.differences.result import Differences
    from dcomp.models.space.estimator import Space


_TABLES = ("values", "accuracy", "items", "weights", "coordinates")
# Each file's plot, and its height in inches.
_PLOTS = {
    "accuracy.png": ("prediction_matrix", 6),
    "items.png": ("moved_items", 6),
    "weights.png": ("dimension_weights", 4.5),
}
_SPACE, _SUMMARY = "terms.space", "summary.json"
_MOST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class CompareCommand(Command["Differences"]):
    """Test whether groups, conditions or raters see the items differently, and show how."""

    source: AnswerSource = source_argument()
    by: str = option(str, "COLUMN", "The column of groups or conditions, or rater.", default=REQUIRED)
    out: str = option(str, "DIR", "The folder for the results.", default=REQUIRED, writes="other")
    space: str | None = space_option()
    permutations: int = option(
        int,
        "N",
        "How often the test exchanges the labels, or simulates.",
        default=defaults.PERMUTATIONS,
        gt=0,
    )
    seed: int = seed_option("One seed gives one result.")

    def check(self) -> None:
        from dcomp.base.storage.files import locate

        (filesystem, path), folder = locate(self.out, self.storage_options), self.out.rstrip("/")
        if self.out == "-" or filesystem.isfile(path):
            raise InputError(
                f"{self.out} is no folder. A comparison is written as several files, so name a folder."
            )
        self.check_outputs(
            tables=[f"{folder}/{name}.csv" for name in _TABLES],
            files=[f"{folder}/{name}" for name in (*_PLOTS, _SPACE, _SUMMARY)],
        )

    def run(self) -> Differences:
        from dcomp.models.differences.front import compare

        space = self.given_space(self.space)
        source, by = self.source.grouped_by(self.by)
        evidence = source.evidence(source.open_table(), space)
        found = compare(evidence, by, n_permutations=self.permutations, random_state=self.seed)
        self._write_folder(found)
        return found

    def _write_folder(self, found: Differences) -> None:
        """Each file appears whole. `summary.json` is removed first and written last, so it marks a complete set."""
        from dcomp.base.storage.files import locate, rewriting, write_whole
        from dcomp.base.storage.json_text import json_text

        storage_options, folder = self.storage_options, self.out.rstrip("/")
        filesystem, path = locate(self.out, storage_options)
        with rewriting(
            self.out, [*(f"{name}.csv" for name in _TABLES), *_PLOTS, _SPACE, _SUMMARY], storage_options
        ):
            for name in (_SUMMARY, *_PLOTS):
                if filesystem.exists(f"{path}/{name}"):
                    filesystem.rm_file(f"{path}/{name}")
            for name, table in _tables(found).items():
                self.write(table, f"{folder}/{name}.csv")
            _space_to_save(found).save(f"{folder}/{_SPACE}", storage_options=storage_options)
            _write_plots(found, folder, storage_options)
            with write_whole(f"{folder}/{_SUMMARY}", storage_options) as file:
                file.write(
                    json_text(_facts(found) | {"provenance": self.provenance()}, indent=2).encode() + b"\n"
                )

    def show(self, found: Differences) -> None:
        for sentence in found._facts().values():
            say(sentence)
        if len(found.values) <= _MOST_ROWS:
            rows = [
                (
                    value,
                    f"{row['answers']:,.0f}",
                    f"{row['common_accuracy']:.1%}",
                    f"{row['own_accuracy']:.1%}",
                )
                for value, row in found.values.iterrows()
            ]
            print_table(
                "Held-out answers predicted", [found.by, "answers", "by the common view", "by its own"], rows
            )
        if len(moved := found.items[found.items["moved"]].head(_MOST_ROWS)):
            rows_moved = [
                (item, f"{row['shift']:.2f}", f"{row['p_value']:.2g}") for item, row in moved.iterrows()
            ]
            print_table("The items that move most clearly", ["item", "shift", "p"], rows_moved)
            say()
            say(
                "A shift of 1 is the radius of the cloud of items. Each p is corrected for the number of items."
            )
        note(f"Wrote {self.out}.")


def _space_to_save(found: Differences) -> Space:
    """A result about groups names none of their members."""
    from dcomp.models.space.estimator import model_of, with_model

    if found.by == RATER:
        return found.space
    space: Space = found.space.without_raters().set_params(by=found.by)
    return with_model(space, replace(model_of(space), terms=model_of(found.space).terms))


def _tables(found: Differences) -> dict[str, pd.DataFrame]:
    """The column of values is always called "value", so that no name of the user's clashes with another."""
    accuracy = found.accuracy.rename_axis(index="view", columns="value").stack(future_stack=True)
    tables = (
        found.values.rename_axis("value"),
        accuracy.to_frame("accuracy"),
        found.items,
        found.weights.rename_axis("value"),
        found.coordinates.rename_axis(["value", "item"]),
    )
    return dict(zip(_TABLES, tables, strict=True))


def _write_plots(found: Differences, folder: str, storage_options: StorageOptions) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        warn(f"No plots were drawn, because they need the plot extra. {how_to_install('plot')}")
        return
    from matplotlib.figure import Figure

    from dcomp.base.storage.files import write_whole
    from dcomp.fronts.plot import differences as plots

    for name, (plot, height) in _PLOTS.items():
        figure = Figure((7.5, height), layout="compressed")
        getattr(plots, plot)(found, ax=figure.subplots())
        with write_whole(f"{folder}/{name}", storage_options) as file:
            figure.savefig(file, format="png", dpi=150, bbox_inches="tight")


def _facts(found: Differences) -> dict[str, Any]:
    return {
        "by": found.by,
        "design": found.design,
        "differ": found.differ,
        "p_value": found.p_value,
        "p_values": found.p_values.to_dict(),
        "permutations": found.n_permutations,
        "tested_share": found.tested_share,
        "can_tell": found.can_tell,
        "between_axes": found.between_axes,
        "values": len(found.values),
        "kinds": found.n_kinds,
        "moved_items": found.items.index[found.items["moved"]].tolist(),
        "summary": found.summary,
    }
