"""The data that the page's script gets. Of a very large table it holds some items, and always those it names."""

import base64
import gzip
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.fronts.plot import palette
from dcomp.fronts.plot.names import short_name, short_names
from dcomp.fronts.reporting import sheets
from dcomp.fronts.reporting.findings import Findings
from dcomp.fronts.reporting.highlights import Highlights, several_groups
from dcomp.fronts.reporting.verdict import chart_of
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import posterior_of

Codes = NDArray[np.intp]

_LONGEST_LABEL = 28
_SIMILAR = 6
# For each item that a page has room for, it takes this many from each end of the scores, and this many raters.
_SHARE_AN_END, _SHARE_OF_RATERS = 0.02, 0.2


class Content:
    """`Data` of script/data.js, with at most `most` items.

    Attributes:
        codes: the items on the page, in the order of its rows.
        rows: each item's row on the page, or -1.
        labels: each row's short name.
        by_interest: the same codes, from those that most deserve a picture.
        most_raters: the rows of a table of raters, or of another column's values.
        packed: the data as text.
    """

    def __init__(self, findings: Findings, highlights: Highlights, title: str, most: int) -> None:
        self._findings, self._highlights = findings, highlights
        self.by_interest = _by_interest(findings, highlights.featured, most)
        self.codes = np.sort(self.by_interest)
        self.rows = np.full(len(findings.items), -1)
        self.rows[self.codes] = np.arange(len(self.codes))
        ids = findings.items[self.codes]
        names = ids if findings.names is None else findings.names[self.codes]
        self.labels = short_names(names, _LONGEST_LABEL)
        self.most_raters = int(_SHARE_OF_RATERS * most)
        data = {
            "title": short_name(title, 200),
            "sheets": self._sheets(most),
            "labels": [
                None if label == str(each) else label for label, each in zip(self.labels, names, strict=True)
            ],
            "featured": self.rows[highlights.featured].tolist(),
            "similar": self._similar(),
            "groups": self._groups(),
            "boxes": [] if findings.item_map is None else findings.item_map.boxes[:most].round(5).tolist(),
            "colours": palette.CATEGORIES,
            "tree": findings.structure and self._tree(findings.structure.tree),
            "curve": chart_of(findings.description),
        }
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        self.packed = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()

    def _sheets(self, most: int) -> dict[str, Any]:
        findings = self._findings
        found = {"items": sheets.item_sheet(findings, self.codes)}
        if groups := several_groups(findings):
            found["groups"] = sheets.group_sheet(groups, findings.items, most)
        if self._highlights.dimensions:
            found["dimensions"] = sheets.dimension_sheet(self._highlights.dimensions, findings.items)
        if findings.raters is not None:
            found["raters"] = sheets.rater_sheet(findings.raters.head(self.most_raters))
        if findings.differences:
            found["differences"] = sheets.value_sheet(findings.differences, self.most_raters)
            found["predictions"] = sheets.prediction_sheet(findings.differences)
        return found

    def _similar(self) -> list[list[int]] | None:
        if (space := self._findings.space) is None:
            return None
        candidates = self.codes[space.well_answered_.to_numpy()[self.codes]]
        found = posterior_of(space).neighbours(self.codes, candidates, _SIMILAR)
        return [self.rows[codes[codes >= 0]].tolist() for codes in found]

    def _groups(self) -> list[dict[str, Any]]:
        if (groups := several_groups(self._findings)) is None:
            return []
        medoids = {
            label: int(self.rows[code]) for label, code in groups.medoids.items() if self.rows[code] >= 0
        }
        sizes = groups.sizes.loc[np.setdiff1d(groups.labels[self.codes], -1)]
        return [{"label": label, "size": size, "medoid": medoids.get(label)} for label, size in sizes.items()]

    def _tree(self, tree: Tree) -> dict[str, Any] | None:
        """The page numbers its merges after all of its rows, and a given tree may lack some of those."""
        rows = self.rows[self._findings.items.get_indexer(tree.items)]
        if (rows >= 0).sum() < 2:
            return None
        if (rows < 0).any():
            tree, rows = pruned(tree, rows >= 0), rows[rows >= 0]
        left, right = np.concatenate([rows, len(self.codes) + np.arange(len(rows) - 1)])[tree._children].T
        support = None if tree.support is None else sheets.cells(tree.support.round(2))
        return {
            "left": left.tolist(),
            "right": right.tolist(),
            "support": support,
            "newick": tree.to_newick(),
        }


def pruned(tree: Tree, kept: NDArray[np.bool_]) -> Tree:
    """The tree of some of the leaves. A merge stays, with its height and support, if both sides have any."""
    n_kept, children = int(kept.sum()), tree._children.tolist()
    # What stands for each of the old nodes in the new tree, and the size of each new node.
    nodes, sizes = np.where(kept, kept.cumsum() - 1, -1).tolist(), [1] * n_kept
    merges, pairs = [], []
    for merge, (left, right) in enumerate(children):
        one, other = nodes[left], nodes[right]
        if min(one, other) < 0:
            nodes.append(max(one, other))
            continue
        nodes.append(len(sizes))
        sizes.append(sizes[one] + sizes[other])
        merges.append(merge)
        pairs.append((one, other))
    linkage = np.column_stack([pairs, tree.linkage[merges, 2], sizes[n_kept:]])
    support = None if tree.support is None else tree.support.to_numpy()[merges]
    return Tree(linkage, tree.items[kept])._with(None, support)


def _by_interest(findings: Findings, featured: list[int], most: int) -> Codes:
    """The featured items, then the two ends of the scores, and then others at random.

    A given tree or map may cover only some items, which then come before the others.
    """
    order = np.random.default_rng(0).permutation(len(findings.items))
    urgency = np.full(len(order), most + 2.0)
    if findings.structure:
        urgency -= findings.items.isin(findings.structure.tree.items)
    if findings.item_map:
        urgency -= ~np.isnan(findings.item_map.points[:, 0])
    if findings.scores and len(findings.scores.central):
        places = findings.scores.places
        from_an_end = np.minimum(places, np.nanmax(places) + 1 - places)
        urgency = np.where(from_an_end <= _SHARE_AN_END * most, from_an_end, urgency)
    urgency[featured] = np.arange(-len(featured), 0)
    return order[np.argsort(urgency[order], kind="stable")][: max(most, len(featured))]
