"""How groups or raters differ, as a folder of files."""

import importlib.util
from dataclasses import replace
from typing import Any

import pandas as pd

from dcomp.base.storage.files import StorageOptions, locate, rewriting, write_whole
from dcomp.base.storage.json_text import json_text
from dcomp.data.io.writers import write_frame
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError, how_to_install, warn
from dcomp.fronts.plot.differences import dimension_weights, moved_items, prediction_matrix
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.fronts.workflows.space import carrying_by
from dcomp.models.differences import front
from dcomp.models.differences.result import Differences
from dcomp.models.space.estimator import Space, model_of, with_model

_TABLES = ("values", "accuracy", "items", "weights", "coordinates")
_PLOTS = {"accuracy.png": prediction_matrix, "items.png": moved_items, "weights.png": dimension_weights}
_SPACE, _SUMMARY = "terms.space", "summary.json"


def compare(
    source: AnswerSource,
    *,
    by: str,
    out: str,
    space: str | None = None,
    permutations: int = 1000,
    seed: int = 0,
) -> Differences:
    """Compare the values of the column `by`, and write the results to the folder `out`.

    Each file appears whole. `summary.json` is removed first and written last, so it marks a complete set.
    """
    storage_options, folder = source.storage_options, out.rstrip("/")
    filesystem, path = locate(out, storage_options)
    if out == "-" or filesystem.isfile(path):
        raise InputError(f"{out} is no folder. A comparison is written as several files, so name a folder.")
    check_outputs(
        reads=[*source.urls, space],
        tables=[f"{folder}/{name}.csv" for name in _TABLES],
        files=[f"{folder}/{name}" for name in (*_PLOTS, _SPACE, _SUMMARY)],
        storage_options=storage_options,
    )
    fitted = None if space is None else Space.load(space, storage_options=storage_options)
    source, by = carrying_by(source, by)
    found = front.compare(
        source.open_table(), by, space=fitted, n_permutations=permutations, random_state=seed
    )

    with rewriting(out, [*(f"{name}.csv" for name in _TABLES), *_PLOTS, _SPACE, _SUMMARY], storage_options):
        for name in (_SUMMARY, *_PLOTS):
            if filesystem.exists(f"{path}/{name}"):
                filesystem.rm_file(f"{path}/{name}")
        for name, table in _tables(found).items():
            write_frame(table, f"{folder}/{name}.csv", storage_options=storage_options)
        _space_to_save(found).save(f"{folder}/{_SPACE}", storage_options=storage_options)
        _write_plots(found, folder, storage_options)
        with write_whole(f"{folder}/{_SUMMARY}", storage_options) as file:
            file.write(json_text(_facts(found), indent=2).encode() + b"\n")
    return found


def _space_to_save(found: Differences) -> Space:
    """A result about groups names none of their members."""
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

    for name, plot in _PLOTS.items():
        figure = Figure((7.5, 4.5 if plot is dimension_weights else 6), layout="compressed")
        plot(found, ax=figure.subplots())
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
        "values": len(found.values),
        "kinds": found.n_kinds,
        "moved_items": found.items.index[found.items["moved"]].tolist(),
        "summary": found.summary,
    }
