"""The files of `dcomp cluster`: initial clusters in, and a folder of results out."""

import json
import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from dcomp.errors import InputError
from dcomp.io.writers import write_frame
from dcomp.storage.files import StorageOptions, Url, locate, write_whole

if TYPE_CHECKING:
    from dcomp.hierarchy.estimator import Hierarchy


def check_folder(url: Url, storage_options: StorageOptions = None) -> None:
    """Call this before long work."""
    filesystem, path = locate(url, storage_options)
    if filesystem.isfile(path):
        raise InputError(f"{url} is a file. A tree is written as several files, so name a folder.")


def write_tree_folder(
    model: "Hierarchy", url: Url, *, storage_options: StorageOptions = None
) -> dict[str, Any]:
    """Write a fitted model's results, and return its summary.

    Each file appears whole. `summary.json` goes first and comes last, so it marks a complete set.
    """
    check_folder(url, storage_options)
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
