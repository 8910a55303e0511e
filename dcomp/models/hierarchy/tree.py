"""A binary tree over items, in the form that SciPy reads."""

from __future__ import annotations

import copy
import json
import math
import operator
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.notebook import html_table
from dcomp.base.storage.failures import kind_of
from dcomp.base.storage.files import StorageOptions, Url, locate, write_whole
from dcomp.data.table.ids import index_for
from dcomp.errors import InputError, name_some
from dcomp.migrations import Fields, Pickled

FORMAT, FORMAT_VERSION = "dcomp-tree", 2
_MOST_LISTED = 20
_HIGHEST_LABEL = 2**24
_ADVICE = "Give a file from Tree.save, or a folder from dcomp cluster."
_IN_FILE = ("items", "_linkage", "_labels", "_support")
# Newick reads an unquoted underscore as a space, so even that needs quotes.
_BARE_LABEL = re.compile(r"[A-Za-z0-9.\-]+")


@plain_numbers
class Tree(Pickled):
    """A hierarchy of items. A tree never changes.

    Args:
        linkage: a SciPy linkage matrix. Row t merges two nodes into node n + t.
        items: the id of each leaf; 0, 1, ... by default. Leaves are renumbered into sorted id order.

    Attributes:
        linkage: rows of left, right, height and size. In a fitted tree, merge t has height t + 1.
        items: the ids in sorted order. Leaf i is `items[i]`.
        labels: the groups of the `Hierarchy` that made the tree, or None. -1 is no group.
        support: that model's support for each merge, or None. Neither counts when trees are compared.
    """

    _public_name = "dcomp:Tree"

    def __init__(self, linkage: ArrayLike, items: Any = None) -> None:
        matrix = _checked(linkage)
        self.items, codes = index_for(items, len(matrix) + 1)
        renamed = np.concatenate([codes, np.arange(len(codes), 2 * len(codes) - 1)])
        matrix[:, :2] = renamed[matrix[:, :2].astype(np.int64)]
        self._linkage = matrix
        self._labels: NDArray[np.int64] | None = None
        self._support: NDArray[np.float64] | None = None

    @property
    def linkage(self) -> NDArray[np.float64]:
        # A copy, because some of SciPy's functions refuse read-only arrays.
        return self._linkage.copy()

    @property
    def labels(self) -> pd.Series | None:
        return (
            None if self._labels is None else pd.Series(self._labels, self.items, name="cluster", copy=True)
        )

    @property
    def support(self) -> pd.Series | None:
        return None if self._support is None else by_merge(self._support, "support")

    def cut(self, n_clusters: int) -> pd.Series:
        """Each item's cluster after undoing the last merges. Clusters count from 0, in order of first item.

        A cut that gives the tree's own groups has their `labels`.
        """
        n = len(self.items)
        made = n - check_cluster_count(n_clusters, n)
        above = np.arange(n + made)
        above[self._children[:made]] = np.arange(n, n + made)[:, None]
        for _ in range(made.bit_length()):
            above = above[above]
        clusters = pd.factorize(above[:n])[0]
        if (labels := self._labels) is not None:
            (own, numbers), cut = pd.factorize(labels[labels >= 0]), clusters[labels >= 0]
            if len(numbers) == n - made and np.array_equal(own, pd.factorize(cut)[0]):
                clusters = labels.copy()
        return pd.Series(clusters, index=self.items, name="cluster")

    def to_newick(self) -> str:
        """The tree as Newick text, with differences in height as branch lengths, and support as nodes' labels."""
        n, children = len(self.items), self._children.tolist()
        heights = [0.0] * n + self._linkage[:, 2].tolist()
        labels = [_newick_label(item) for item in self.items]
        support = [math.nan] * (n - 1) if self._support is None else [*self._support[:-1].tolist(), math.nan]
        labels += ["" if math.isnan(share) else f"{round(share, 3):g}" for share in support]
        pieces: list[str] = []
        stack: list[int | str] = [";", 2 * n - 2]
        while stack:
            node = stack.pop()
            if isinstance(node, str):
                pieces.append(node)
            elif node < n:
                pieces.append(labels[node])
            else:
                left, right = children[node - n]
                drops = [f"{heights[node] - heights[child]:.15g}" for child in (left, right)]
                stack += [f":{drops[1]}){labels[node]}", right, f":{drops[0]},", left, "("]
        return "".join(pieces)

    def save(self, path: Url, *, storage_options: StorageOptions = None) -> None:
        """Write the tree as versioned JSON, to a path or URL."""
        with write_whole(path, storage_options) as file:
            file.write(_file_of(vars(self)))

    @classmethod
    def load(cls, path: Url, *, storage_options: StorageOptions = None) -> Tree:
        """Read a file that `save` wrote, or the folder that `dcomp cluster` wrote."""
        filesystem, location = locate(path, storage_options)
        if kind_of(filesystem, location, path) == "directory":
            location = f"{location.rstrip('/')}/tree.json"
        try:
            content = filesystem.cat_file(location)
        except FileNotFoundError as error:
            raise InputError(f"There is no tree at {path}. {_ADVICE}") from error
        return cls._from_file(content, path)

    @classmethod
    def _from_file(cls, content: bytes, path: Url) -> Tree:
        try:
            record = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a whole tree file ({error}). {_ADVICE}") from error
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise InputError(f"{path} is not a tree file. {_ADVICE}")
        if record.get("version") not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path} has tree format {record.get('version')!r}, and this release of dcomp reads "
                f"up to format {FORMAT_VERSION}. Upgrade dcomp."
            )
        if not all(isinstance(record.get(key), list) for key in ("linkage", "items")):
            raise InputError(f"{path} is damaged: it lacks the list of items or of merges.")
        if not all(isinstance(item, str | int | float) for item in record["items"]):
            raise InputError(f"{path} is damaged: its items must be text or numbers.")
        try:
            tree = cls(record["linkage"], record["items"])
            n = len(tree.items)
            bounds = (0, n - 1) if record["version"] == 1 else (-1, _HIGHEST_LABEL)
            labels = _numbers(record.get("labels"), "labels", n, *bounds, whole=True)
            support = _numbers(record.get("support"), "support", n - 1, 0, 1)
            return tree._with(_in_id_order(labels, record["items"]), support)
        except (InputError, UnicodeError) as error:
            raise InputError(f"{path} is damaged. {error}") from error

    @staticmethod
    def _packed(fields: Fields) -> Fields:
        content = _file_of({name: fields.pop(name) for name in _IN_FILE})
        return fields | {"tree file": content}

    @staticmethod
    def _unpacked(fields: Fields) -> Fields:
        tree = Tree._from_file(fields.pop("tree file"), "The tree in this pickle")
        return fields | vars(tree)

    def _with(self, labels: NDArray[Any] | None, support: NDArray[Any] | None) -> Tree:
        tree = copy.copy(self)
        tree._labels, tree._support = None if labels is None else labels.astype(np.int64), support
        return tree

    def _renamed(self, items: pd.Index) -> Tree:
        return Tree(self._linkage, items)._with(_in_id_order(self._labels, items), self._support)

    @property
    def _children(self) -> NDArray[np.int64]:
        return self._linkage[:, :2].astype(np.int64)

    @property
    def _sizes(self) -> NDArray[np.int64]:
        return self._linkage[:, 3].astype(np.int64)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return bool(self.items.equals(other.items) and np.array_equal(self._linkage, other._linkage))

    def __repr__(self) -> str:
        return f"<Tree of {len(self.items):,} items ({name_some(self.items, 3)})>"

    def _repr_html_(self) -> str:
        clusters = self.labels
        clusters = self.cut(min(len(self.items), 6)) if clusters is None else clusters[clusters >= 0]
        clusters = clusters[clusters.isin(np.unique(clusters)[:_MOST_LISTED])]
        rows = (
            (f"cluster {cluster}", f"size {len(members):,}", name_some(members, 8))
            for cluster, members in clusters.groupby(clusters).groups.items()
        )
        return html_table(f"Tree of {len(self.items):,} items: its top clusters", rows)


def check_cluster_count(n_clusters: Any, n_items: int) -> int:
    try:
        fits = 1 <= operator.index(n_clusters) <= n_items
    except TypeError:
        fits = False
    if not fits:
        raise InputError(
            f"Cannot cut {n_items:,} items into {n_clusters!r} clusters. "
            f"Ask for a whole number from 1 to {n_items:,}."
        )
    return operator.index(n_clusters)


def by_merge(values: NDArray[Any], name: str) -> pd.Series:
    """Indexed by the row of the linkage matrix."""
    return pd.Series(values, pd.RangeIndex(len(values), name="merge"), name=name, copy=True)


def _file_of(fields: Fields) -> bytes:
    items, linkage, labels, support = (fields[name] for name in _IN_FILE)
    merges = [[int(a), int(b), height, int(size)] for a, b, height, size in linkage.tolist()]
    # Format 2 only allows more labels. Without them, earlier releases can read the file.
    version = 1 if labels is None or 0 <= labels.min() <= labels.max() < len(labels) else FORMAT_VERSION
    record = {"format": FORMAT, "version": version, "items": items.tolist(), "linkage": merges}
    if labels is not None:
        record["labels"] = labels.tolist()
    if support is not None:
        record["support"] = [None if math.isnan(share) else share for share in support.tolist()]
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _in_id_order(labels: NDArray[Any] | None, items: Any) -> NDArray[Any] | None:
    return None if labels is None else labels[np.argsort(index_for(items, len(labels))[1])]


def _numbers(
    values: Any, name: str, count: int, least: int, most: int, *, whole: bool = False
) -> NDArray[np.float64] | None:
    """An optional list of a tree file."""
    if values is None:
        return None
    kinds = (int,) if whole else (int, float, type(None))
    listed = isinstance(values, list) and len(values) == count
    if not listed or not all(type(value) in kinds and least <= (value or 0) <= most for value in values):
        raise InputError(f'"{name}" must list {count:,} numbers from {least} to {most:,}.')
    return np.array(values, np.float64)


def _newick_label(item: object) -> str:
    text = str(item)
    return text if _BARE_LABEL.fullmatch(text) else "'" + text.replace("'", "''") + "'"


def _checked(linkage: ArrayLike) -> NDArray[np.float64]:
    """A copy of the matrix. SciPy's own check lets wrong sizes and fractional nodes pass."""
    shape = "A linkage matrix has a row of four numbers (left, right, height, size) for each merge"
    try:
        matrix = np.array(linkage, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{shape}.") from error
    if matrix.ndim != 2 or matrix.shape[1] != 4 or not len(matrix):
        raise InputError(f"{shape}, but this has the shape {matrix.shape}.")
    n, nodes = len(matrix) + 1, matrix[:, :2]

    def refuse(wrong: Any, cause: str) -> None:
        if wrong.any():
            raise InputError(f"Row {int(wrong.argmax()) + 1:,} of the linkage matrix {cause}.")

    refuse(~np.isfinite(matrix).all(axis=1) | (matrix < 0).any(axis=1), "holds a negative or missing number")
    exists = (nodes == np.floor(nodes)) & (nodes < np.arange(n, 2 * n - 1)[:, None])
    refuse(~exists.all(axis=1), "merges a node that does not exist yet")
    children = nodes.astype(np.int64)
    refuse(pd.Index(children.ravel()).duplicated().reshape(-1, 2).any(axis=1), "merges a node a second time")
    sizes = np.concatenate([np.ones(n), matrix[:, 3]])
    refuse(sizes[children].sum(axis=1) != matrix[:, 3], "has a size that is not the sum of its two parts")
    return matrix
