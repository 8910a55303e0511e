"""Triplets from trials in which k of n items were picked as the nearest to an anchor."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from dcomp.data.table.base import Table
from dcomp.data.table.block import PARTITION_ROWS, Codes
from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.encoding.arrays import one_for_each
from dcomp.data.table.encoding.picks import NOT_PICKED, Options, trial_keys, triplets
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.encoding.scan import assemble_in_memory
from dcomp.data.table.ids import canonical, code_items, positions_in, to_arrow
from dcomp.data.table.kinds import CHOICES, COLUMNS, RATER, TRIAL
from dcomp.errors import InputError, warn


def table_from_choices(
    anchors: Any,
    shown: Any,
    picked: Any,
    *,
    ranked: bool,
    counts: ArrayLike | None,
    raters: ArrayLike | None,
    padding: Any,
) -> Table:
    anchor_ids = to_arrow(anchors)
    shown_ids, shown_sizes = _flattened(shown, len(anchor_ids), "shown")
    first_k = isinstance(picked, int | np.integer)
    picked_ids, picked_sizes = (
        (shown_ids, shown_sizes) if first_k else _flattened(picked, len(anchor_ids), "picked")
    )
    ids, (anchor, shown_codes, picked_codes) = code_items([anchor_ids, shown_ids, picked_ids])
    options, picks = _padded(shown_codes, shown_sizes), _padded(picked_codes, picked_sizes)
    if (pad := _padding_code(padding, ids, anchor, options, picks[:, :picked] if first_k else picks)) >= 0:
        options, picks = (np.where(codes == pad, np.int32(-1), codes) for codes in (options, picks))
    if first_k:
        if not 0 < picked <= options.shape[1]:
            raise InputError(f"Cannot pick {picked} of {options.shape[1]} items.")
        picks = picks[:, :picked]
    if (anchor < 0).any():
        raise InputError(f"Trial {np.argmax(anchor < 0) + 1:,} has no anchor.")
    ranks = _ranks(ids, options, picks, ranked)

    extra = {
        name: to_arrow(one_for_each(values, len(anchor), f"{name}s"))
        for name, values in [("count", counts), (RATER, raters)]
        if values is not None
    }
    extra[TRIAL] = pa.array(trial_keys(ids, anchor, _flat(options, ranks)))
    layout = Layout(
        "triplet",
        COLUMNS["triplet"],
        count="count" if "count" in extra else None,
        rater=RATER if RATER in extra else None,
        keep=(TRIAL,),
        asked=CHOICES,
    )
    if counts is not None and not _are_votes(np.asarray(counts)):
        raise InputError("Counts must be whole numbers that are not negative.")
    step = max(1, 2 * PARTITION_ROWS // max(1, options.shape[1] ** 2))
    loads = [
        partial(_triplets, ids, anchor, options, ranks, extra, slice(start, start + step))
        for start in range(0, max(len(anchor), 1), step)
    ]
    return assemble_in_memory([SourcePiece("The trials' triplets", load, layout) for load in loads])


def _padding_code(padding: Any, ids: pa.Array, anchor: Codes, options: Codes, picks: Codes) -> int:
    """The code of the id that fills up short trials, or -1. psiz pads with -1, or in later releases with 0."""
    if not (isinstance(padding, str) and padding == "auto"):
        return -1 if padding is None else int(positions_in(ids, canonical([padding]))[0])
    for value, code in zip((-1, 0), positions_in(ids, pa.array([-1, 0])), strict=True):
        cells = options == code
        at_the_end = not (cells[:, :-1] & ~cells[:, 1:] & (options[:, 1:] >= 0)).any()
        if code < 0 or not cells.any() or not at_the_end or code in anchor or code in picks[:, :1]:
            continue
        if value == -1 or cells.sum(axis=1).max() > 1:
            warn(
                f"Took {value} for padding, not for an item. Confirm with `padding={value}`, or pass `padding=None`."
            )
            return int(code)
        warn(
            "0 is only ever the last option, and was taken for an item. If it is padding, pass `padding=0`, "
            "and otherwise `padding=None`."
        )
    return -1


def _flat(options: Codes, ranks: Codes) -> Options:
    shown = options >= 0
    return Options(np.nonzero(shown)[0].astype(np.int64), options[shown], ranks[shown])


def _are_votes(counts: NDArray[Any]) -> bool:
    return counts.dtype.kind in "iuf" and bool(((counts >= 0) & (counts == np.floor(counts))).all())


def _flattened(lists: Any, n_trials: int, what: str) -> tuple[pa.Array, NDArray[np.intp]]:
    """All the ids of a matrix or of lists, and how many each trial has. A lone id is a list of one."""
    lists = lists.to_numpy() if isinstance(lists, pd.DataFrame) else lists
    if len(lists) != n_trials:
        raise InputError(f"There are {n_trials:,} anchors, but {len(lists):,} rows of items {what}.")
    if isinstance(lists, np.ndarray) and lists.ndim == 2:
        return to_arrow(lists.ravel()), np.full(n_trials, lists.shape[1])
    rows = [list(row) if isinstance(row, Iterable) and not isinstance(row, str) else [row] for row in lists]
    return to_arrow([item for row in rows for item in row]), np.array([len(row) for row in rows], np.intp)


def _padded(codes: Codes, sizes: NDArray[np.intp]) -> Codes:
    matrix = np.full((len(sizes), sizes.max(initial=0)), -1, np.int32)
    matrix[np.arange(matrix.shape[1]) < sizes[:, None]] = codes
    return matrix


def _ranks(ids: pa.Array, options: Codes, picks: Codes, ranked: bool) -> Codes:
    """Each option's place among the picks of its trial; without a ranking, all picks share the first."""
    ranks = np.full(options.shape, NOT_PICKED, np.int32)
    for place, pick in enumerate(picks.T):
        matches = (options == pick[:, None]) & (options >= 0) & (ranks == NOT_PICKED)
        if (wrong := (pick >= 0) & ~matches.any(axis=1)).any():
            trial = int(wrong.argmax())
            cause = "was picked twice" if pick[trial] in options[trial] else "was picked but not shown"
            raise InputError(f'Trial {trial + 1:,}: "{ids[pick[trial]]}" {cause}. Give ids, not positions.')
        ranks[matches] = place if ranked else 0
    return ranks


def _triplets(
    ids: pa.Array, anchor: Codes, options: Codes, ranks: Codes, extra: dict[str, pa.Array], trials: slice
) -> pa.Table:
    flaws = np.full(len(anchor[trials]), None, object)
    table, origin = triplets(ids, anchor[trials], _flat(options[trials], ranks[trials]), flaws)
    for name, values in extra.items():
        table = table.append_column(name, values[trials].take(origin))
    return table
