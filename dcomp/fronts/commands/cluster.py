"""A tree of the items, as a folder of files."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.errors import InputError, counted, name_some
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    seed_option,
    source_argument,
    space_option,
    via_option,
)
from dcomp.fronts.commands.shared.display import print_table, say
from dcomp.models.hierarchy.linkages import LINKAGES, check_linkage

if TYPE_CHECKING:
    from dcomp.base.storage.files import StorageOptions, Url
    from dcomp.models.hierarchy.estimator import Hierarchy
    from dcomp.models.space.estimator import Space


_FILES = ("items.csv", "linkage.csv", "tree.json", "tree.nwk", "summary.json")
# Each is written only by a run whose summary has this key.
_OPTIONAL_FILES = {
    "confidence.csv": "clusters",
    "medoids.csv": "clusters",
    "support.csv": "resamples",
    "moves.csv": "moved",
    "model.space": "space",
}
_MOST_SHOWN = 20


class Clustered(NamedTuple):
    """The fitted model, and what was written to summary.json."""

    model: Hierarchy
    summary: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class ClusterCommand(Command[Clustered]):
    """Find groups of similar items, and build a tree of them for SciPy and for tree viewers."""

    source: AnswerSource = source_argument()
    out: str = option(str, "DIR", "The folder for the tree's files.", default=REQUIRED, writes="other")
    linkage: str = option(str, "NAME", f"One of {', '.join(LINKAGES)}.", default=defaults.LINKAGE)
    init: str | None = option(
        str, "FILE", "Clusters to start from, in the columns item and cluster.", reads=True
    )
    clusters: int | str | None = option(
        int, "K|auto", "Also find K groups, or as many as the answers show.", ge=1, choices=("auto",)
    )
    via: str | None = via_option(
        "answers, space or auto. The default is auto for the linkages auto and regraft, and otherwise answers."
    )
    space: str | None = space_option()
    previous: str | None = option(
        str,
        "DIR",
        "An earlier result, whose groups keep their numbers and change only on clear evidence.",
        job=False,
    )
    resamples: int = option(int, "N", "Measure each branch's support with N resamples.", default=0, ge=0)
    resample_by: str = option(
        str,
        "UNIT",
        "Resample by question or by rater.",
        default=defaults.RESAMPLE_BY,
        choices=("question", "rater"),
    )
    budget: int | None = option(
        int, "N", "For points, distances and ratings: the most questions.", ge=1, job=False
    )
    landmarks: int | None = option(int, "N", "For 4kal-active: landmarks.", ge=1, job=False)
    references: int | None = option(int, "N", "For 4kal-active: reference pairs.", ge=1, job=False)
    seed: int = seed_option("The seed for all that is random.")
    #: Whether `previous` only lends its numbers.
    afresh: bool = False

    def check(self) -> None:
        from dcomp.base.storage.files import locate
        from dcomp.models.hierarchy.limits import check_resamples

        check_linkage(self.linkage)
        check_resamples(self.resamples)
        filesystem, path = locate(self.out, self.storage_options)
        if filesystem.isfile(path):
            raise InputError(f"{self.out} is a file. A tree is written as several files, so name a folder.")
        asked = {"clusters": self.clusters, "resamples": self.resamples, "moved": self.previous}
        optional = [name for name, key in _OPTIONAL_FILES.items() if asked.get(key)]
        self.check_outputs(tables=[f"{self.out}/{name}" for name in ("items.csv", "linkage.csv", *optional)])

    def run(self) -> Clustered:
        from dcomp.data.io.readers.item_files import read_initial_clusters
        from dcomp.models.hierarchy.estimator import Hierarchy
        from dcomp.models.hierarchy.labelling import Previous
        from dcomp.models.hierarchy.tree import Tree

        previous, options = None, self.storage_options
        if self.previous is not None:
            labels = Tree.load(self.previous, storage_options=options).labels
            space = None if self.afresh or self.space else space_in(self.previous, options)
            previous = Previous(labels, space, holds=not self.afresh)
        model = Hierarchy(
            self.linkage,
            init=None if self.init is None else read_initial_clusters(self.init, self.source.side_options),
            n_clusters=self.clusters,
            via=self.via,
            n_resamples=self.resamples,
            resample_by=self.resample_by,
            n_landmarks=self.landmarks,
            n_references=self.references,
            budget=self.budget,
            random_state=self.seed,
        ).fit(self.source.with_space(self.source.open(), self.given_space(self.space)), previous=previous)
        own = None if self.space or self.source.is_space else model.space_
        return Clustered(
            model, write_tree_folder(model, self.out, self.provenance(), own, storage_options=options)
        )

    def show(self, result: Clustered) -> None:
        model = result.model
        basis = "a space" if self.source.is_space else counted(model.n_rows_, "question")
        if model.revenue_ is not None:
            basis = f"{counted(model.n_rows_, 'row')}, with revenue {model.revenue_:,}"
        say(f"Wrote {self.out}: the {self.linkage} tree of {len(model.tree_.items):,} items from {basis}.")
        if model.support_ is not None and model.strict_support_ is not None:
            support, strict = (each.iloc[:-1].dropna() for each in (model.support_, model.strict_support_))
            say(
                f"Of its {counted(len(support), 'branch', 'branches')}, {(support >= 0.7).sum():,} have a support of "
                f"at least 70%, and {(strict >= 0.5).sum():,} recur exactly in at least half of the resamples."
            )
        if self.clusters == "auto" and model.n_clusters_ == 1:
            say("The answers show no separate groups.")
        elif self.clusters is not None:
            _print_groups(model)
        if self.clusters is not None and (strays := int((model.labels_ < 0).sum())):
            say(f"No answer connects {counted(strays, 'item')} to a group. Their cluster is -1.")
        if self.clusters is not None and model.moves_ is not None:
            say(f"{counted(len(model.moves_), 'item')} changed group since {self.previous}: see moves.csv.")


def space_in(folder: str, storage_options: StorageOptions) -> Space | None:
    """The space that an earlier run fitted for itself, if it did."""
    from dcomp.base.storage.files import locate
    from dcomp.models.space.estimator import Space

    filesystem, path = locate(url := f"{folder.rstrip('/')}/model.space", storage_options)
    return Space.load(url, storage_options=storage_options) if filesystem.isfile(path) else None


def _print_groups(model: Hierarchy) -> None:
    count, members = model.n_clusters_, model.labels_.groupby(model.labels_).groups
    say(model.clusters_summary_)
    say(f"{counted(count, 'cluster')}: {model.clusters_reason_}.")
    rows = [
        (
            name_some(members[label], 8),
            label,
            f"{size:,}",
            "" if medoid is None else medoid,
            "" if math.isnan(confidence) else f"{confidence:.0%}",
            "yes" if separate else "" if near < 0 else f"no: touches {near}",
        )
        for label, size, medoid, confidence, separate, near in model.clusters_.nlargest(
            _MOST_SHOWN, "size"
        ).itertuples()
    ]
    title = "Clusters" if count <= _MOST_SHOWN else f"The {_MOST_SHOWN} largest of {count:,} clusters"
    print_table(title, ["items", "cluster", "size", "medoid", "confidence", "gap"], rows)


def write_tree_folder(
    model: Hierarchy,
    url: Url,
    made_by: dict[str, Any] | None = None,
    space: Space | None = None,
    *,
    storage_options: StorageOptions = None,
) -> dict[str, Any]:
    """Write a fitted model's results, and return its summary. The file also gets the provenance, `made_by`.

    `space` is kept for the next run to start from.

    Each file appears whole. `summary.json` is removed first and written last, so it marks a complete set.
    """
    from dcomp.base.storage.files import rewriting

    with rewriting(url, [*_FILES, *_OPTIONAL_FILES], storage_options):
        return _write_files(model, os.fspath(url).rstrip("/"), made_by, space, storage_options)


def _write_files(
    model: Hierarchy,
    folder: str,
    made_by: dict[str, Any] | None,
    space: Space | None,
    storage_options: StorageOptions,
) -> dict[str, Any]:
    import pandas as pd

    from dcomp.base.storage.files import write_whole
    from dcomp.base.storage.json_text import json_text
    from dcomp.data.io.writers import write_frame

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
        summary |= {
            "clusters_summary": model.clusters_summary_,
            "separate": int(model.clusters_["separate"].sum()),
        }
        tables["items.csv"]["cluster"] = model.labels_.to_numpy()
        tables["confidence.csv"] = tables["items.csv"].assign(confidence=model.confidence_.to_numpy())
        tables["medoids.csv"] = model.clusters_.reset_index()
        if model.moves_ is not None:
            summary["moved"], tables["moves.csv"] = len(model.moves_), model.moves_.reset_index()
    if space is not None:
        summary["space"] = "model.space"
        space.without_raters().save(f"{folder}/model.space", storage_options=storage_options)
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
        "summary.json": json_text(summary | {"provenance": made_by}, indent=2) + "\n",
    }
    for name, text in texts.items():
        with write_whole(f"{folder}/{name}", storage_options) as file:
            file.write(text.encode())
    return summary


def _clear(folder: str, storage_options: StorageOptions) -> None:
    """Remove an earlier run's summary, and those of its files that this run might not replace."""
    from dcomp.base.storage.files import locate

    filesystem, path = locate(folder, storage_options)
    if not filesystem.exists(marker := f"{path}/summary.json"):
        return
    earlier = filesystem.cat_file(marker)
    filesystem.rm_file(marker)
    for name, key in _OPTIONAL_FILES.items():
        if f'"{key}":'.encode() in earlier and filesystem.exists(f"{path}/{name}"):
            filesystem.rm_file(f"{path}/{name}")
