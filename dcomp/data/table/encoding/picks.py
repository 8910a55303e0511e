"""Trials with any number of options as triplets or preferences: picks, and lists of positives and negatives.

The options of all trials stand in flat arrays, in the order of their trials. Each has a rank, and is nearer to
its trial's anchor than every option of a later rank. Preferences have no anchor, and there it is better.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.block import Codes
from dcomp.data.table.columns.known import BLANKS
from dcomp.data.table.columns.layout import CATCH_TRIAL, FLAW, UNANSWERED, UNDECIDED, Layout
from dcomp.data.table.encoding.unpacking import Places, elements, mark
from dcomp.data.table.groups import cell_hashes
from dcomp.data.table.ids import canonical, code_items, positions_in
from dcomp.data.table.kinds import COLUMNS, KINDS, TRIAL
from dcomp.data.table.questions import ANSWER_BITS, combined
from dcomp.errors import InputError

NOT_PICKED = np.iinfo(np.int32).max
MOST_TRIPLETS = 2**27
"""The most that one block of trials may give."""


class Options(NamedTuple):
    trials: Places
    codes: Codes
    ranks: Codes


def triplets(ids: pa.Array, anchors: Codes, options: Options, flaws: NDArray[Any]) -> tuple[pa.Table, Places]:
    """The triplets, and the trial of each. A trial with a flaw or without triplets gets one row that says why."""
    sound = ~flaws.astype(bool)[options.trials]
    keys = (options.trials << 32 | options.ranks)[sound]
    order = np.argsort(keys, kind="stable")
    keys, codes = keys[order], options.codes[sound][order]
    later = np.searchsorted(keys, keys, "right")
    sizes = np.searchsorted(keys, keys | 0xFFFFFFFF, "right") - later
    if sizes.sum() > MOST_TRIPLETS:
        raise InputError(
            f"One block of these trials gives {sizes.sum():,} triplets, and the limit is {MOST_TRIPLETS:,}. Cut the "
            "table into several files, or keep fewer options for each trial."
        )
    near = np.repeat(np.arange(len(keys)), sizes)
    far = np.arange(len(near)) + (later - (np.cumsum(sizes) - sizes))[near]
    origin = keys[near] >> 32
    idle = np.flatnonzero(np.bincount(origin, minlength=len(anchors)) == 0)
    at = np.searchsorted(origin, idle)
    origin = np.insert(origin, at, idle)
    items = [anchors[origin], np.insert(codes[near], at, -1), np.insert(codes[far], at, -1)]
    columns = {
        name: pa.DictionaryArray.from_arrays(pa.array(each, mask=each < 0), ids)
        for name, each in zip(COLUMNS["triplet"], items, strict=True)
    }
    if len(idle):
        causes = np.full(len(anchors), None, object)
        causes[idle] = [flaws[trial] or (UNANSWERED if anchors[trial] >= 0 else None) for trial in idle]
        columns[FLAW] = pa.array(causes, pa.string()).take(origin)
    return pa.table(columns), origin


def trial_keys(ids: pa.Array, anchors: Codes, options: Options) -> NDArray[np.int64]:
    """Hashes of ids, not of codes, so that they stay the same when tables are joined. Sums ignore the order."""
    hashes = np.append(cell_hashes(ids), np.uint64(0))
    shown, placed = np.zeros((2, len(anchors)), np.uint64)
    np.add.at(shown, options.trials, hashes[options.codes])
    np.add.at(placed, options.trials, combined(hashes[options.codes], options.ranks))
    question = combined(hashes[anchors], shown)
    keys = (question << np.uint64(ANSWER_BITS)) | (placed >> np.uint64(64 - ANSWER_BITS))
    return np.asarray(keys).view(np.int64)


def expand(table: pa.Table, layout: Layout) -> tuple[pa.Table, Layout, Places]:
    """A table of trials as triplets, their layout, and for each the row that it comes from."""
    shown = elements([table[name] for name in layout.columns], layout.split)
    picks = elements([table[name] for name in layout.choices or layout.columns[:1]], layout.split)
    ids, (codes, picked) = code_items([shown.values, picks.values])
    anchors = np.full(len(table), -1, np.int32)
    first = KINDS[layout.kind].anchors
    anchors[shown.rows[shown.places == 0]] = codes[shown.places == 0]
    is_option = (shown.places >= first) & (codes >= 0)
    trials, places, codes = shown.rows[is_option], shown.places[is_option] - first, codes[is_option]
    flaws = np.full(len(table), None, object)
    if FLAW in table.column_names:
        flaws[:] = table[FLAW].to_pylist()
    if not first:
        members, times = np.unique(trials << 32 | codes, return_counts=True)
        mark(flaws, np.isin(np.arange(len(table)), members[times > 1] >> 32), lambda _: CATCH_TRIAL)

    if layout.options == "lists":
        ranks = np.where(shown.columns[is_option] == 1, 0, NOT_PICKED)
    elif layout.choice is None:
        ranks = np.where(places < (layout.picked or NOT_PICKED), places * layout.ranked, NOT_PICKED)
    else:
        given = picked >= 0
        cells = ids.cast(pa.string()).take(picked[given])
        coded = layout.choice_values
        wanted = positions_in(canonical(coded), canonical(cells)) if coded else picked[given]
        own = places if coded else codes
        ranks = _ranks(trials, own, picks.rows[given], wanted, cells, layout, flaws)
    options = Options(trials, codes, ranks.astype(np.int32))
    flat, origin = triplets(ids, anchors, options, flaws)
    if not first:
        flat = flat.remove_column(0).rename_columns([*COLUMNS[layout.kind], *flat.column_names[3:]])
        anchors[:] = -1

    for name in {*layout.keep, layout.count, layout.rater, *(name for name, _ in layout.void)} - {None}:
        flat = flat.append_column(name, table[name].take(origin))
    keep = layout.keep
    if layout.options == "picks":
        flat, keep = (
            flat.append_column(TRIAL, pa.array(trial_keys(ids, anchors, options)[origin])),
            (*keep, TRIAL),
        )
    answer: dict[str, Any] = {"choice": None, "later_choices": (), "choice_values": None, "undecided": ()}
    return flat, replace(layout, columns=COLUMNS[layout.kind], keep=keep, options=None, **answer), origin


def _ranks(
    trials: Places,
    own: NDArray[Any],
    rows: Places,
    wanted: Codes,
    cells: pa.Array,
    layout: Layout,
    flaws: NDArray[Any],
) -> NDArray[Any]:
    """Each option's place among its trial's picks. A pick in `rows` names the option whose `own` is `wanted`."""
    keys, sought = np.append(trials << 32 | own, 2**62), rows << 32 | wanted.astype(np.uint32)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], sought)]
    is_shown = keys[found] == sought

    def flag(picks: NDArray[np.bool_], cause: str) -> None:
        for at in np.flatnonzero(picks):
            flaws[rows[at]] = flaws[rows[at]] or cause.format(str(cells[at])[:60])

    def among(words: Sequence[str]) -> NDArray[np.bool_]:
        return np.asarray(
            pc.is_in(pc.utf8_lower(cells), pa.array([each.lower() for each in words], pa.string()))
        )

    flag(~is_shown & among(layout.undecided), UNDECIDED)
    flag(~is_shown & ~among(BLANKS), 'choice "{}" is not one of the options shown')
    flag(is_shown & (np.bincount(found[is_shown], minlength=len(keys))[found] > 1), '"{}" was picked twice')
    ranks = np.full(len(trials), NOT_PICKED)
    turns = (np.arange(len(rows)) - np.searchsorted(rows, rows))[is_shown]
    ranks[found[is_shown]] = turns * layout.ranked
    if layout.best_worst:
        n_picked = np.bincount(rows[is_shown], minlength=len(flaws))
        mark(
            flaws, (n_picked != 0) & (n_picked != 2), lambda _: "it needs exactly one best and one worst item"
        )
        ranks[found[is_shown]] = turns * NOT_PICKED
        return np.where(np.isin(np.arange(len(trials)), found[is_shown]), ranks, 1)
    if not layout.ranked:
        n_picked, n_shown = (np.bincount(each, minlength=len(flaws)) for each in (rows[is_shown], trials))
        cause = "every option was picked (if the picks are in order, nearest first, pass `ranked=True`)"
        mark(flaws, (n_picked == n_shown) & (n_shown > 1), lambda _: cause)
    return ranks
