"""Numbers in place of the raters' ids, in all that the page is made from."""

import dataclasses

import pandas as pd

from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import RATER
from dcomp.fronts.reporting.findings import Findings
from dcomp.models.differences.result import Differences


def key_of(labels: dict[object, str]) -> pd.Series:
    return pd.Series(list(labels), pd.Index(list(labels.values()), name="label"), dtype=object, name="id")


def numbered(findings: Findings) -> tuple[Findings, pd.Series]:
    """The findings without any rater's id, and the key: the id for each label.

    The numbers follow the figures that the page shows anyway. An order that came from the ids, even through a
    hash, could be undone by anyone who has a list of them.
    """
    raters, differences = findings.raters, findings.differences
    if raters is None:
        return findings, key_of({})
    by_rater = _spelt_as(differences, raters.index) if differences and differences.by == RATER else None
    own_views = [_figures(by_rater).reindex(raters.index)] if by_rater else []
    labels = rater_labels(raters, *own_views)
    raters, key = _relabelled(raters, labels), key_of(labels)
    if by_rater:
        differences = _with_labels(by_rater, labels)
    elif differences and "raters" in differences.values:
        # A value that only one rater has, such as an address or a session, stands for that person.
        personal = labels_by("Value", _figures(differences).query("raters == 1"))
        differences, key = _with_labels(differences, personal), pd.concat([key, key_of(personal)])
    return dataclasses.replace(
        findings, raters=raters, differences=differences, raters_are_numbered=True
    ), key


def rater_labels(raters: pd.DataFrame, *more_figures: pd.DataFrame) -> dict[object, str]:
    worst_first = [~raters["doubtful"], raters["seen"].eq(""), -raters["lapse"], raters["agreement"]]
    return labels_by("Rater", *worst_first, raters, *more_figures)


def _spelt_as(differences: Differences, raters: pd.Index) -> Differences:
    """Whole numbers are text among `raters` if one of those, who was not compared, has another kind of id."""
    compared = differences.values.index
    ids = dict(zip(compared, raters[codes_of(raters, compared)], strict=True))
    return dataclasses.replace(
        differences,
        values=differences.values.rename(index=ids),
        accuracy=differences.accuracy.rename(index=ids, columns=ids),
    )


def _figures(differences: Differences) -> pd.DataFrame:
    """Without the disparity, which only some values have: see `_with_labels`."""
    return differences.values.drop(columns="disparity")


def labels_by(word: str, *figures: pd.Series | pd.DataFrame) -> dict[object, str]:
    table = pd.concat(figures, axis=1, ignore_index=True)
    order = table.sort_values(list(table.columns)).index
    return {each: f"{word} {number}" for number, each in enumerate(order, 1)}


def _relabelled(frame: pd.DataFrame, labels: dict[object, str]) -> pd.DataFrame:
    """The rows that have a label come last, in the labels' order."""
    order = [each for each in frame.index if each not in labels]
    order += [each for each in labels if each in frame.index]
    return frame.loc[order].rename(index=labels)


def _with_labels(differences: Differences, labels: dict[object, str]) -> Differences:
    values, shown = differences.values, differences.accuracy.index
    # Only the values with the most answers are compared in pairs, and among equals the ids decided which.
    answers = values["answers"]
    by_id = [each for each in shown[answers.loc[shown] == answers.drop(shown).max()] if each in labels]
    values = values.assign(disparity=values["disparity"].mask(values.index.isin(by_id)))
    accuracy = differences.accuracy.drop(index=by_id, columns=by_id)
    accuracy = _relabelled(_relabelled(accuracy, labels).T, labels).T
    return dataclasses.replace(differences, values=_relabelled(values, labels), accuracy=accuracy)
