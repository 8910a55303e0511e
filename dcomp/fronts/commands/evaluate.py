"""How well spaces, features, coordinates and trees from files predict a table's answers."""

from __future__ import annotations

import contextlib
import json
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dcomp.base.options import option
from dcomp.base.storage.redaction import without_credentials
from dcomp.errors import InputError, counted
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    source_argument,
    switch,
)
from dcomp.fronts.commands.shared.display import print_table, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.data.table.comparisons import Comparisons
    from dcomp.models.space.estimator import Space

_GROUPS_SHOWN = 15


def _candidates(metavar: str, help: str) -> Any:
    panel = "What to evaluate; each may be repeated"
    return option(str, metavar, help, default=(), repeated=True, reads=True, panel=panel)


@dataclass(frozen=True, kw_only=True)
class EvaluateCommand(Command["pd.DataFrame"]):
    """Say how many answers a space, features, a tree or a scale predict. Give answers that none was fitted to."""

    source: AnswerSource = source_argument()
    space: Sequence[str] = _candidates("FILE.space", "A result of dcomp fit.")
    features: Sequence[str] = _candidates("FILE", "Features of the items, judged by their cosine.")
    coordinates: Sequence[str] = _candidates(
        "FILE", "A result of dcomp embed, or other points, judged by distance."
    )
    tree: Sequence[str] = _candidates("DIR", "A result of dcomp cluster.")
    scale: Sequence[str] = _candidates("FILE", "A .scale file, or for preferences a table of item and score.")
    baseline: str | None = option(
        str, "NAME", "The one that differences are taken from. By default, the first."
    )
    reweight: bool = switch("Also learn weights for each file of features, and test them on other items.")
    by: str | None = option(
        str, "COLUMN", "Give the figures for each of this column's values. Or item: for each item.", job=False
    )
    disagreements: str | None = option(
        str, "FILE", "Write the questions on which each is most surely wrong here.", writes="table", job=False
    )
    top: int = option(int, "N", "How many of those questions.", default=100, ge=1, job=False)
    as_json: bool = switch("Print JSON, with every figure.", flag="--json", job=False)
    out: str | None = option(str, "FILE", "Write every figure here.", writes="table")
    name_of: Callable[[str], str] = without_credentials
    """Gives the name of a file's row in the result."""

    def run(self) -> pd.DataFrame:
        """A row for each candidate, in the order of the options."""
        import pandas as pd

        from dcomp.data.io.readers.features import read_features
        from dcomp.data.io.readers.item_files import read_scores
        from dcomp.data.oracles.points import Points
        from dcomp.models.evaluation.disagreeing import disagreements
        from dcomp.models.evaluation.front import ITEM, evaluate
        from dcomp.models.hierarchy.tree import Tree
        from dcomp.models.scales.estimator import Scale

        if not (self.space or self.features or self.coordinates or self.tree or self.scale):
            raise InputError(
                "Name something to evaluate, with `space=`, `features=`, `coordinates=`, `tree=` or `scale=`."
            )
        spaces = {self.name_of(url): self.load_space(url) for url in self.space}
        trees = {self.name_of(url): Tree.load(url, storage_options=self.storage_options) for url in self.tree}
        source, by = (
            (self.source, self.by) if self.by in (None, ITEM) else self.source.grouped_by(str(self.by))
        )
        scales = {
            url: Scale.load(url, storage_options=self.storage_options)
            for url in self.scale
            if url.lower().endswith(".scale")
        }
        source = source.carrying(name for scale in scales.values() for name in scale.by or ())
        answers = _with_columns_of_terms(source, spaces.values())

        def read(url: str) -> pd.DataFrame:
            return read_features(url, answers.items, self.source.side_options)

        candidates: dict[str, Any] = spaces | {self.name_of(url): read(url) for url in self.features}
        for url in self.coordinates:
            # One file may be judged both ways.
            candidates[self.name_of(url) + " (distance)" * (url in self.features)] = Points(read(url))
        candidates |= trees
        for url in self.scale:
            candidates[self.name_of(url)] = scales.get(url) or read_scores(
                url, answers.items, source.side_options
            )
        result = evaluate(candidates, answers, baseline=self.baseline, reweight=self.reweight, by=by)
        self.write(result, self.out)
        if self.disagreements:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Left out")  # The evaluation has said so.
                worst = {
                    name: disagreements(each, answers, top=self.top) for name, each in candidates.items()
                }
            listed = pd.concat(worst, names=["candidate"]).droplevel(1)
            self.write(
                listed, self.disagreements, id_columns=listed.columns[: listed.columns.get_loc("votes")]
            )
        return result

    def show(self, result: pd.DataFrame) -> None:
        if self.as_json:
            rows = result.reset_index().to_json(orient="records", double_precision=15)
            print(json.dumps(json.loads(rows), indent=2))
        elif "-" in (self.out, self.disagreements):
            return
        elif self.by:
            _show_worst(result, self.baseline or result.index[0][0])
        else:
            _show(result, self.baseline or result.index[0])


def _with_columns_of_terms(source: AnswerSource, spaces: Iterable[Space]) -> Comparisons:
    """Answers that lack such a column can still be predicted, by the common space."""
    if columns := [space.by for space in spaces if space.by is not None]:
        with contextlib.suppress(InputError):
            return source.carrying(columns).open_table()
    return source.open_table()


def _show(result: pd.DataFrame, baseline: str) -> None:
    first = result.iloc[0]
    columns = {
        "candidate": list(result.index),
        "accuracy": [_with_interval(row, "accuracy", ".1%") for _, row in result.iterrows()],
        "difference": [
            "" if name == baseline else _with_interval(row, "difference", "+.1%")
            for name, row in result.iterrows()
        ],
        "gain by weights": [
            _with_interval(row, "gain", "+.1%") for _, row in result.iterrows() if "gain" in row
        ],
        "log loss": [_with_interval(row, "log_loss", ".3f") for _, row in result.iterrows()],
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    chance = {
        "candidate": "chance",
        "accuracy": f"{first['chance']:.1%}",
        "log loss": f"{first['chance_log_loss']:.3f}",
    }
    print_table(
        f"On {counted(first['answers'], 'answer')}, with 95% intervals",
        list(shown),
        [*zip(*shown.values(), strict=True), [chance.get(heading, "") for heading in shown]],
        words=list(shown),
    )
    if "difference" in shown:
        say()
        say(
            f"A difference is in accuracy, from {baseline}. If its interval holds 0, the two cannot be told apart."
        )
    if first["ceiling_high"] > 0:
        rows = [
            (name, f"{row['repeated_accuracy']:.1%}", _with_interval(row, "ceiling_share", ".0%"))
            for name, row in result.iterrows()
        ]
        rows += [
            ("ceiling, leaving one out", f"{first['ceiling_low']:.1%}", ""),
            ("ceiling, by majority", f"{first['ceiling_high']:.1%}", ""),
        ]
        print_table(
            f"On the {first['repeated_answers']:,} answers to repeated questions",
            ["candidate", "accuracy", "of the way from chance to the ceiling"],
            rows,
        )
        say()
        say(
            "People disagree, so no model can predict all. The best possible is expected between the two ceilings, "
            "and the range of a share comes from those two."
        )


def _show_worst(result: pd.DataFrame, baseline: str) -> None:
    """By the top of the interval, so that groups with few answers do not lead by bad luck."""
    for name, rows in result.groupby(level=0, sort=False):
        worst = rows.droplevel(0).sort_values("accuracy_high", kind="stable").head(_GROUPS_SHOWN)
        measures = {"accuracy": ".1%"} | ({} if name == baseline else {"difference": "+.1%"})
        which = f"worst {len(worst)} of {len(rows):,}" if len(worst) < len(rows) else "worst first"
        print_table(
            f"{name}, by {worst.index.name}: {which}, with 95% intervals",
            [worst.index.name, "answers", *measures],
            [
                [label, f"{row['answers']:,.0f}", *(_with_interval(row, *each) for each in measures.items())]
                for label, row in worst.iterrows()
            ],
            words=list(measures),
        )
    if result.index.levshape[0] > 1:
        say()
        say(f"A difference is in accuracy, from {baseline}.")


def _with_interval(row: pd.Series, measure: str, form: str) -> str:
    value, low, high = (row[f"{measure}{end}"] for end in ("", "_low", "_high"))
    if math.isnan(value):
        return ""
    return f"{value:{form}}" + ("" if math.isnan(low) else f" ({low:{form}} to {high:{form}})")
