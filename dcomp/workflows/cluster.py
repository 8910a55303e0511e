"""A tree of the items, as a folder of files."""

import json
import os
from typing import Any, NamedTuple

import pandas as pd

from dcomp.errors import InputError
from dcomp.hierarchy.estimator import Hierarchy
from dcomp.hierarchy.linkages import check_linkage
from dcomp.io.item_files import read_initial_clusters
from dcomp.io.writers import write_frame
from dcomp.storage.files import StorageOptions, Url, locate, write_whole
from dcomp.workflows.answers import AnswerSource
from dcomp.workflows.files import check_outputs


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
    clusters: int | None = None,
    budget: int | None = None,
    landmarks: int | None = None,
    references: int | None = None,
    seed: int = 0,
) -> Clustered:
    """Build a tree, perhaps from the clusters in the file `init`, and write it to the folder `out`."""
    storage_options = source.storage_options
    check_linkage(linkage)
    _check_folder(out, storage_options)
    tables = [f"{out}/{name}.csv" for name in ("items", "linkage")]
    check_outputs(reads=[*source.urls, init], tables=tables, storage_options=storage_options)
    model = Hierarchy(
        linkage,
        init=None if init is None else read_initial_clusters(init, source.side_options),
        n_clusters=clusters,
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
    tree, folder = model.tree_, os.fspath(url).rstrip("/")
    summary = {
        "linkage": model.linkage,
        "revenue": model.revenue_,
        "items": len(tree.items),
        "rows": model.n_rows_,
    }
    filesystem, marker = locate(f"{folder}/summary.json", storage_options)
    if filesystem.exists(marker):
        filesystem.rm_file(marker)

    merges = pd.DataFrame(tree.linkage, columns=["left", "right", "height", "size"])
    merges = merges.astype(dict.fromkeys(["left", "right", "size"], "int64"))
    items = pd.DataFrame({"item": tree.items})
    if model.n_clusters is not None:
        items["cluster"] = model.labels_.to_numpy()
    write_frame(items, f"{folder}/items.csv", storage_options=storage_options)
    tree.save(f"{folder}/tree.json", storage_options=storage_options)
    texts = {
        # pandas writes heights as 1.0, so that they are read back as the floats that SciPy insists on.
        "linkage.csv": merges.to_csv(index=False, lineterminator="\n"),
        "tree.nwk": tree.to_newick() + "\n",
        "summary.json": json.dumps(summary, indent=2) + "\n",
    }
    for name, text in texts.items():
        with write_whole(f"{folder}/{name}", storage_options) as file:
            file.write(text.encode())
    return summary
