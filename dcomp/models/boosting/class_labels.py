"""Users' labels, in any of the shapes they come in, as a table of items by labels."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import seed_from
from dcomp.data.table.alignment import aligned, check_alignment, numbering_of
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.errors import InputError, counted, name_some, warn

Label: TypeAlias = str | int | float
Labels: TypeAlias = "pd.Series | Mapping[Any, Any] | Sequence[Any] | NDArray[Any]"

MAX_CELLS = 2**27  # items times labels: a GiB of weights


def _plain(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise InputError(f"A label must be text or a number, not {type(label).__name__}: {label!r}.")
    # One missing value is enough for pandas to turn whole numbers into floats.
    return int(label) if isinstance(label, float) and label.is_integer() else label


def one_per_row(labels: Labels) -> pd.Series:
    """One row for each label of each item, indexed by item. "|" joins several, as in a file. Blanks are left out."""
    if isinstance(labels, pd.DataFrame) or getattr(labels, "ndim", 1) != 1 or isinstance(labels, str):
        raise InputError(
            "Give the labels as a Series or dict from item to a label or a list of labels, "
            'such as frame.set_index("item")["label"].'
        )
    series = labels if isinstance(labels, pd.Series) else pd.Series(labels, dtype=object)
    rows = series.astype(object).explode().dropna()
    rows = pd.Series([_several(_plain(label)) for label in rows], rows.index, object, name="label").explode()
    rows = rows[rows != ""].rename_axis(rows.index.name or "item")
    return aligned(rows) if numbering_of(labels) == "confirmed" else rows


def _several(label: Label) -> Label | list[str]:
    return [each.strip() for each in label.split("|")] if isinstance(label, str) and "|" in label else label


def label_order(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label


def truth_table(rows: pd.Series, items: pd.Index, classes: Sequence[Label]) -> NDArray[np.bool_]:
    """Which of the items has which of the classes. Other items and labels are passed over."""
    places = codes_of(items, rows.index)
    columns = pd.Index(classes, dtype=object).get_indexer(pd.Index(rows, dtype=object))
    known = (places >= 0) & (columns >= 0)
    truth = np.zeros((len(items), len(classes)), bool)
    truth[places[known], columns[known]] = True
    return truth


def among(labels: Labels, items: pd.Index, what: str = "labelled") -> pd.Series:
    """The rows of `one_per_row` whose item is one of `items`, with a warning about the others."""
    rows = one_per_row(labels)
    if rows.empty:
        raise InputError(f"There are no {what} items: every label is missing.")
    known = codes_of(items, rows.index) >= 0
    absent = rows.index[~known].unique()
    if not known.any():
        raise InputError(
            f"None of the {what} items ({name_some(absent)}) is among the items of the comparisons "
            f"({name_some(items)}). Use the same ids in both, and check which column holds the item."
        )
    ids = pd.Index(list(labels)) if isinstance(labels, Mapping) else pd.RangeIndex(len(labels))
    ids = labels.index.unique() if isinstance(labels, pd.Series) else ids
    check_alignment(ids, numbering_of(labels), items, "The labels")
    if len(absent):
        warn(
            f"Left out {counted(len(absent), f'{what} item')} that the comparisons lack: {name_some(absent)}."
        )
    checked: pd.Series = aligned(rows[known])
    return checked


def split_labels(
    labels: Labels, share: float, *, random_state: int | None = 0
) -> tuple[pd.Series, pd.Series]:
    """Split labels by item into the rest and a random `share`. The labels themselves play no part."""
    if not 0 < share < 1:
        raise InputError(f"The share of items to set aside must lie between 0 and 1, not {share}.")
    rows = one_per_row(labels)
    items = sorted_index(rows.index)
    n_aside = round(share * len(items))
    if not 0 < n_aside < len(items):
        raise InputError(f"A share of {share} of {len(items):,} labelled items leaves one side empty.")
    # The raw stream of a bit generator, unlike its shuffles, is the same in every NumPy.
    ranks = np.argsort(np.argsort(np.random.PCG64(seed_from(random_state)).random_raw(len(items))))
    aside = ranks[codes_of(items, rows.index)] < n_aside
    return rows[~aside], rows[aside]


def lots(items: pd.Index, seed: int) -> NDArray[np.uint64]:
    """A random number for each item, which depends on nothing but its id and the seed."""
    key = f"{seed:016x}"
    return np.asarray(pd.util.hash_array(items.astype(str).to_numpy(object), hash_key=key, categorize=False))


@dataclass(frozen=True)
class LabelledItems:
    """Items in sorted order, their codes in a source, and their labels."""

    items: pd.Index
    codes: NDArray[np.int32]
    classes: list[Label]
    truth: NDArray[np.bool_]

    @classmethod
    def of(cls, rows: pd.Series, items: pd.Index, classes: list[Label]) -> LabelledItems:
        codes = np.unique(codes_of(items, rows.index))
        if len(codes) * len(classes) > MAX_CELLS:
            raise InputError(
                f"{len(codes):,} items with {len(classes):,} different labels need more than {MAX_CELLS:,} "
                "weights. Check that the label column holds classes, or merge the rare ones."
            )
        return cls(items[codes], codes, classes, truth_table(rows, items[codes], classes))

    @property
    def multilabel(self) -> bool:
        return bool(self.truth.sum(axis=1).max() > 1)

    def take(self, places: NDArray[np.intp]) -> LabelledItems:
        return LabelledItems(self.items[places], self.codes[places], self.classes, self.truth[places])

    def coded_by(self, items: pd.Index) -> LabelledItems:
        """The same items for a source that has them all, and maybe more, among which they may sort otherwise."""
        codes = codes_of(items, self.items)
        order = np.argsort(codes)
        return LabelledItems(items[codes[order]], codes[order], self.classes, self.truth[order])

    def differing_pairs(self) -> int:
        """The number of pairs of items whose sets of labels differ."""
        sizes = np.bincount(self.label_sets())
        return (len(self.codes) ** 2 - int(sizes @ sizes)) // 2

    def label_sets(self) -> NDArray[np.int32]:
        """Number the distinct sets of labels, and give each item's."""
        packed = np.packbits(self.truth, axis=1)
        as_bytes = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        return np.unique(as_bytes, return_inverse=True)[1].astype(np.int32)

    def digest(self) -> str:
        names = repr([[str(item) for item in self.items], self.classes]).encode()
        return hashlib.sha256(names + np.packbits(self.truth).tobytes()).hexdigest()


def training_items(
    labels: Labels, validation: Labels | None, items: pd.Index
) -> tuple[LabelledItems, LabelledItems]:
    """Check the labels against a source's items. The classes come from the training items alone."""
    rows = among(labels, items)
    classes = sorted(set(rows), key=label_order)
    training = LabelledItems.of(rows, items, classes)
    if training.truth.all():
        raise InputError(
            f"Every training item has the same labels ({name_some(classes)}), so there is nothing to tell "
            "apart. Label items of at least two classes."
        )
    validation_rows = rows.iloc[:0] if validation is None else among(validation, items, "validation")
    validating = LabelledItems.of(validation_rows, items, classes)
    if len(both := np.intersect1d(training.codes, validating.codes)):
        raise InputError(
            f"These items are given for both training and validation: {name_some(items[both])}. "
            "Keep each in one of the two."
        )
    return training, validating
