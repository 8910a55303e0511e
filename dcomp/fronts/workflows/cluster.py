"""A tree of the items, as a folder of files."""

import os
from typing import Any, NamedTuple

import pandas as pd

from dcomp.base.storage.files import StorageOptions, Url, locate, rewriting, write_whole
from dcomp.base.storage.json_text import json_text
from dcomp.data.io.readers.item_files import read_initial_clusters
from dcomp.data.io.writers import write_frame
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.hierarchy.estimator import Hierarchy
from dcomp.models.hierarchy.limits import check_resamples
from dcomp.models.hierarchy.linkages import check_linkage

# Each is written only by a run whose summary has this key.
_FILES = ("items.csv", "linkage.csv", "tree.json", "tree.nwk", "summary.json")
_OPTIONAL_FILES = {"confidence.csv": "clusters", "medoids.csv": "clusters", "support.csv": "resamples"}


class Clustered(NamedTuple):
    """The fitted model, and what was written to summary.json."""

    model: Hierarchy
    summary: dict[str, Any]


def cluster(
    source: AnswerSource,
    *,
    out: str,
    linkage: str = "regraft",
    init: str | None = None,
    clusters: int | str | None = None,
    via: str | None = None,
    resamples: int = 0,
    resample_by: str = "question",
    budget: int | None = None,
    landmarks: int | None = None,
    references: int | None = None,
    seed: int = 0,
) -> Clustered:
    """Build a tree, perhaps from the clusters in the file `init`, and write it to the folder `out`."""
    storage_options = source.storage_options
    check_linkage(linkage)
    check_resamples(resamples)
    _check_folder(out, storage_options)
    optional = [
        name for name, key in _OPTIONAL_FILES.items() if {"clusters": clusters, "resamples": resamples}[key]
    ]
    tables = [f"{out}/{name}" for name in ("items.csv", "linkage.csv", *optional)]
    check_outputs(reads=[*source.urls, init], tables=tables, storage_options=storage_options)
    model = Hierarchy(
        linkage,
        init=None if init is None else read_initial_clusters(init, source.side_options),
        n_clusters=clusters,
        via=via,
        n_resamples=resamples,
        resample_by=resample_by,
        n_landmarks=landmarks,
        n_references=references,
        budget=budget,
        random_state=seed,
    ).fit(source.open())
    return Clustered(model, write_tree_folder(model, out, storage_options=storage_options))


def _check_folder(url: Url, storage_options: StorageOptions = None) -> None:
    filesystem, path = locate(url, storage_options)
    if filesystem.isfile(path):
        raise InputError(f"{url} is a file. A tree is written as several files, so name a folder.")


def write_tree_folder(
    model: Hierarchy, url: Url, *, storage_options: StorageOptions = None
) -> dict[str, Any]:
    """Write a fitted model's results, and return its summary.

    Each file appears whole. `summary.json` is removed first and written last, so it marks a complete set.
    """
    with rewriting(url, [*_FILES, *_OPTIONAL_FILES], storage_options):
        return _write_files(model, os.fspath(url).rstrip("/"), storage_options)


def _write_files(model: Hierarchy, folder: str, storage_options: StorageOptions) -> dict[str, Any]:
    tree = model.tree_
    summary: dict[str, Any] = {
        "linkage": model.linkage,
        "revenue": model.revenue_,
        "items": len(tree.items),
        "rows": model.n_rows_,
        "via": model.via_,
        "via_reason": model.via_reason_,
    }
    _clear(folder, storage_options)

    merges = pd.DataFrame(tree.linkage, columns=["left", "right", "height", "size"])
    merges = merges.astype(dict.fromkeys(["left", "right", "size"], "int64"))
    tables = {"items.csv": pd.DataFrame({"item": tree.items})}
    if model.n_clusters is not None:
        summary |= {"clusters": model.n_clusters_, "clusters_reason": model.clusters_reason_}
        tables["items.csv"]["cluster"] = model.labels_.to_numpy()
        tables["confidence.csv"] = tables["items.csv"].assign(confidence=model.confidence_.to_numpy())
        tables["medoids.csv"] = model.clusters_.reset_index()
    if model.support_ is not None:
        summary |= {"resamples": model.n_resamples, "resample_by": model.resample_by}
        columns = [merges["size"], model.support_, model.strict_support_]
        tables["support.csv"] = pd.concat(columns, axis=1).rename_axis("merge").reset_index()
    for name, table in tables.items():
        write_frame(table, f"{folder}/{name}", storage_options=storage_options)
    tree.save(f"{folder}/tree.json", storage_options=storage_options)
    texts = {
        # pandas writes heights as 1.0, so that they are read back as the floats that SciPy insists on.
        "linkage.csv": merges.to_csv(index=False, lineterminator="\n"),
        "tree.nwk": tree.to_newick() + "\n",
        "summary.json": json_text(summary, indent=2) + "\n",
    }
    for name, text in texts.items():
        with write_whole(f"{folder}/{name}", storage_options) as file:
            file.write(text.encode())
    return summary


def _clear(folder: str, storage_options: StorageOptions) -> None:
    """Remove an earlier run's summary, and those of its files that this run might not replace."""
    filesystem, path = locate(folder, storage_options)
    if not filesystem.exists(marker := f"{path}/summary.json"):
        return
    earlier = filesystem.cat_file(marker)
    filesystem.rm_file(marker)
    for name, key in _OPTIONAL_FILES.items():
        if f'"{key}":'.encode() in earlier and filesystem.exists(f"{path}/{name}"):
            filesystem.rm_file(f"{path}/{name}")
