"""What `ask` starts from: the items to ask about, and the answers so far in their codes."""

import logging
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after
from dcomp.data.table.ids import canonical, codes_of, index_for
from dcomp.data.table.kinds import CHOICES, PREFERENCE, SHOWN, check_kind
from dcomp.errors import InputError, check_type, counted, name_some

if TYPE_CHECKING:
    from dcomp.models.space.features import FeatureTable

log = logging.getLogger("dcomp")

MOST_ITEMS = 10_000_000


class Study(NamedTuple):
    """`ids` are the `items` as the user spelt them. `table` has those of the `answers` that are about them."""

    kind: str
    items: pd.Index
    ids: pd.Index
    answers: Comparisons | None = None
    table: Comparisons | None = None
    n_rows: int = 0
    features: Sequence["FeatureTable"] = ()


def open_study(
    answers: Comparisons | pd.DataFrame | None, items: Any, kind: str | None, features: Any = None
) -> Study:
    if isinstance(answers, pd.DataFrame):
        answers = _from_lists(answers, kind)
    if answers is not None:
        check_type(answers, Comparisons, "a table of answers, or None and `items=`")
        answers = answers.to_kind("triplet" if answers.asked == CHOICES else answers.asked)
    elif items is None and features is None:
        raise InputError(
            "A study with no answers yet needs the items to ask about. Give them with `items=` or `features=`."
        )
    tables: Sequence[FeatureTable] = ()
    if features is not None:
        tables, items = _with_features(features, items, answers)
    kind = check_kind(kind or ("triplet" if answers is None else answers.kind))
    known, ids = (
        (answers.items, answers.items) if answers is not None and items is None else _listed(items, answers)
    )
    if answers is not None and (kind == PREFERENCE) != (answers.kind == PREFERENCE):
        raise InputError(f"A study with {answers.kind} answers cannot go on with {kind} questions.")
    if len(known) < (fewest := min(len(SHOWN[kind]), 3)):
        raise InputError(f"A question needs {fewest} different items, and the list has {len(known)}.")
    if answers is None or not answers.n_rows:
        return Study(kind, known, ids, features=tables)
    return Study(kind, known, ids, answers, _about(answers, known), answers.n_rows, tables)


def _with_features(
    features: Any, items: Any, answers: Comparisons | None
) -> tuple[Sequence["FeatureTable"], Any]:
    """The checked sets, and the items to ask about."""
    from dcomp.models.space.features import all_items, check_match, feature_tables

    named = [] if answers is None else [answers.items]
    named += [] if items is None else [_listed(items, answers)[0]]
    known = all_items(named) if named else pd.RangeIndex(0)
    check_match(tables := feature_tables(features, known), known)
    if not tables:
        raise InputError("`features=` is empty. Give at least one set of features, or leave it out.")
    return tables, all_items([*named, *(each.items for each in tables)]) if items is None else items


def _from_lists(frame: pd.DataFrame, kind: str | None) -> Comparisons | None:
    kinds = [name for name, columns in SHOWN.items() if set(columns) <= set(frame.columns)]
    return Comparisons.from_frame(frame, kinds[0] if kinds else kind or "triplet") if len(frame) else None


def _listed(items: Any, answers: Comparisons | None) -> tuple[pd.Index, pd.Index]:
    if isinstance(items, Integral):
        if not 0 <= int(items) <= MOST_ITEMS:
            raise InputError(f"The number of items must be from 3 to {MOST_ITEMS:,}, not {items:,}.")
        items = range(int(items))
    if isinstance(items, str | pd.DataFrame) or not isinstance(items, Iterable):
        raise InputError(f"`items=` takes a list of ids, or their number, not {type(items).__name__}.")
    given = pd.Index(items if isinstance(items, np.ndarray | pd.Series | pd.Index) else list(items))
    if blank := canonical(given).null_count:
        raise InputError(f"The list of items has {counted(blank, 'blank id')}. Leave those out.")
    named = given
    if answers is not None and answers.items.dtype.kind != "i" and given.dtype.kind != "i":
        # A CSV list guards text such as "-ing" with an apostrophe, and its answers come back with that.
        texts = given.astype(str)
        guarded = texts.str.match(r"[=+\-@]") & ("'" + texts).isin(answers.items) & ~texts.isin(answers.items)
        named = given.where(~guarded, "'" + texts)
    known, codes = index_for(named, len(given))
    return known, given[np.argsort(codes)]


def _about(answers: Comparisons, items: pd.Index) -> Comparisons:
    if items.equals(answers.items):
        return answers
    codes = codes_of(items, answers.items)
    if (codes < 0).all():
        raise InputError(
            f"The answers are about {name_some(answers.items, 3)}, and `items=` has none of them, only "
            f"{name_some(items, 3)}. List all items of the study, old and new, with the same ids."
        )
    if (codes < 0).any():
        log.info("Not on the list, so not asked about again: %s.", name_some(answers.items[codes < 0]))
    table = after(answers, _recoded, inputs=[Shared(codes, "codes")])
    table.items, table.lasting_codes = items, None
    return table


def _recoded(block: Block, codes: Codes) -> Block:
    block = block.recoded(codes)
    return block.take(np.minimum.reduce(block.codes) >= 0)
