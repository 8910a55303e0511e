"""The page's tables. A sheet is a frame, all of which goes into a CSV file, and the columns that the page shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.fronts.plot.names import short_name
from dcomp.fronts.reporting.contrast import WEIGHT
from dcomp.fronts.reporting.findings import Findings
from dcomp.fronts.reporting.highlights import DimensionCard, several_groups
from dcomp.fronts.reporting.structure import ShownGroups
from dcomp.models.differences.result import Differences
from dcomp.models.space.item_map import ItemMap

_DECIMALS, _MAP_DIGITS = 4, 5


class Shown(NamedTuple):
    """`Shown` of script/data.js."""

    heading: str
    name: str
    format: str
    interval: tuple[str, str] | None = None
    minor: bool = False


def sheet(frame: pd.DataFrame, shown: Sequence[Shown] = ()) -> dict[str, Any]:
    """`Sheet` of script/data.js, with the index as its first column. Empty columns are not shown."""
    columns = [{"name": str(frame.index.name), "values": [str(each) for each in frame.index]}]
    columns += [{"name": str(name), "values": cells(values)} for name, values in frame.items()]
    filled = {frame.index.name, *frame.columns[frame.notna().any()]}
    return {"columns": columns, "shown": [each._asdict() for each in shown if each.name in filled]}


def item_sheet(findings: Findings, codes: NDArray[np.intp]) -> dict[str, Any]:
    scores, space, groups = findings.scores, findings.space, several_groups(findings)
    columns: dict[str, Any] = {} if findings.names is None else {"name": findings.names.to_numpy()}
    shown = [Shown("place", "place", "count"), Shown("item", "item", "item")]
    if scores:
        score, low, high, n = (f"{scores.name}_{part}" for part in ("score", "low", "high", "n"))
        columns |= {"place": scores.places} if len(scores.central) else {}
        columns |= {name: scores.frame[name].to_numpy().round(_DECIMALS) for name in (score, low, high, n)}
        shown.append(Shown(f"{scores.name} score", score, "decimal", (low, high)))
    columns["answers"] = findings.description.per_item["answers"].to_numpy()
    shown.append(Shown("answers", "answers", "count", minor=bool(scores)))
    if space:
        columns["few_answers"] = 1 - space.well_answered_.to_numpy(int)
    if groups:
        columns["group"] = np.where(groups.labels < 0, np.nan, groups.labels)
        columns["confidence"] = groups.confidence.round(2)
        shown += [Shown("group", "group", "group"), Shown("confidence", "confidence", "percent", minor=True)]
    if findings.item_map:
        columns |= _map_columns(findings.item_map)
    if findings.differences:
        moves = findings.differences.items.reindex(findings.items).round(_DECIMALS)
        columns |= {"shift": moves["shift"].to_numpy(), "shift_p_value": moves["p_value"].to_numpy()}
    frame = pd.DataFrame({name: values[codes] for name, values in columns.items()}, findings.items[codes])
    return sheet(frame.rename_axis("item"), shown)


def group_sheet(groups: ShownGroups, items: pd.Index, most: int) -> dict[str, Any]:
    frame = groups.sizes.head(most).sort_index().to_frame("size").rename_axis("group")
    frame["medoid"] = pd.Series(
        {label: str(items[code]) for label, code in groups.medoids.items()}, dtype=object
    )
    frame["confidence"] = pd.Series(groups.confidence).groupby(groups.labels).mean().round(_DECIMALS)
    if groups.gaps is not None:
        frame = frame.join(
            groups.gaps.assign(nearest=groups.gaps["nearest"].where(groups.gaps["nearest"] >= 0))
        )
    return sheet(frame)


def dimension_sheet(cards: list[DimensionCard], items: pd.Index) -> dict[str, Any]:
    rows = [
        (card.name, card.share, card.stability, end, rank, str(items[code]))
        for card in cards
        for end, codes in (("highest", card.highest), ("lowest", card.lowest[::-1]))
        for rank, code in enumerate(codes, 1)
    ]
    frame = pd.DataFrame(rows, columns=["dimension", "share", "stability", "end", "rank", "item"])
    return sheet(frame.set_index("dimension").round(_DECIMALS))


def rater_sheet(raters: pd.DataFrame) -> dict[str, Any]:
    frame = raters.round(_DECIMALS).rename_axis("rater")
    if not raters["catch_trials"].any():
        frame = frame.drop(columns=["catch_trials", "failed_catch_trials"])
    shown = [
        Shown("rater", "rater", "text"),
        *[Shown("leave out", "doubtful", "flag")] * bool(raters["doubtful"].any()),
        Shown("concerns", "concerns", "text"),
        Shown("answers", "answers", "count", minor=True),
        Shown("predicted", "accuracy", "percent", ("accuracy_low", "accuracy_high")),
        Shown("lapse rate", "lapse", "percent", ("lapse_low", "lapse_high"), minor=True),
        Shown("failed catches", "failed_catch_trials", "count", minor=True),
    ]
    return sheet(frame, shown)


def value_sheet(differences: Differences, most: int) -> dict[str, Any]:
    shown = [
        Shown(short_name(differences.by, 20), "value", "text"),
        Shown("answers", "answers", "count", minor=True),
        Shown("raters", "raters", "count", minor=True),
        Shown("kind", "kind", "count"),
        Shown("weight", WEIGHT, "decimal", minor=True),
        Shown("own view", "own_accuracy", "percent"),
        Shown("common view", "common_accuracy", "percent"),
    ]
    hidden = {"raters": differences.n_kinds is not None, "kind": (differences.n_kinds or 0) < 2}
    frame = differences.values.head(most).round(_DECIMALS).rename_axis("value")
    return sheet(frame, [each for each in shown if not hidden.get(each.name)])


def prediction_sheet(differences: Differences) -> dict[str, Any]:
    return sheet(differences.accuracy.round(_DECIMALS))


def _map_columns(plane: ItemMap) -> dict[str, NDArray[np.float64]]:
    """Rounded to a share of the map's width, whatever its unit is."""
    span = (np.nanmax(plane.points, axis=0) - np.nanmin(plane.points, axis=0)).max() or 1
    decimals = _MAP_DIGITS - int(np.ceil(np.log10(span)))
    columns = dict(zip(("map_x", "map_y"), plane.points.round(decimals).T, strict=True))
    if plane.deviations is not None:
        names = ("map_x_deviation", "map_y_deviation")
        columns |= dict(zip(names, plane.deviations.round(decimals - 1).T, strict=True))
    return columns


def cells(values: pd.Series) -> list[Any]:
    """Plain values for JSON, which has no NaN."""
    if values.dtype.kind == "f":
        return [
            None if not np.isfinite(each) else int(each) if each.is_integer() else each
            for each in values.tolist()
        ]
    return [
        None if pd.isna(each) else int(each) if isinstance(each, bool) else each for each in values.tolist()
    ]
