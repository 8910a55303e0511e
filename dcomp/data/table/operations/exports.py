"""A table's rows as a Dask dataframe or a NumPy array."""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, current_client, in_one_graph
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table, add_catch_trials
from dcomp.data.table.block import Block
from dcomp.data.table.graph import empty_block, exported_schema, map_blocks, map_numbered_blocks
from dcomp.data.table.kinds import BASIC_KINDS, COLUMNS, COUNT, TRIAL
from dcomp.data.table.operations.conversions import converted
from dcomp.data.table.partition import Fetched, Load, Partition
from dcomp.data.table.questions import questions_of, trial_keys
from dcomp.data.table.ties import decided
from dcomp.errors import InputError, warn

if TYPE_CHECKING:
    import dask.dataframe as dd

FORMATS = ("list-order", "list-boolean", "list-count")


FACTS = "dcomp"
"""The key in a frame's `attrs` for what its columns cannot hold: the question asked, and the catch trials."""

# Dask joins by the index, and without a shuffle only if it knows each partition's range of labels. Consecutive
# labels would take a pass to count the rows, so each partition gets more labels than it can have rows.
_LABELS_PER_PARTITION = 10**10

# The same table gives the same keys, so that Dask shares the work between two uses of its frame.
_frames: "WeakKeyDictionary[Table, dict[tuple[bool, str | None], dd.DataFrame]]" = WeakKeyDictionary()


def row_index(number: int, block: Block) -> pd.RangeIndex:
    """The labels of the rows of the partition with this number, which no other row of its table has."""
    first = number * _LABELS_PER_PARTITION
    return pd.RangeIndex(first, first + len(block))


def _divisions(table: Table) -> tuple[int, ...]:
    return tuple(number * _LABELS_PER_PARTITION for number in range(table.n_partitions + 1))


def lazy_rows(
    table: Table, name: str, function: Callable[..., Any], *args: Any, meta: Any, carried: Sequence[str]
) -> Any:
    """A Dask frame or series of `function(number, block, *args)`, whose results have the `row_index`."""
    import dask.dataframe as dd

    parts = in_one_graph(map_numbered_blocks(table, name, function, *args, carried=carried))
    return dd.from_delayed(parts, meta=meta, divisions=_divisions(table), verify_meta=False)


@dataclass(frozen=True)
class FrameMaker:
    """Turns a block into a pandas frame: of ids, given the table's items, or else of codes."""

    kind: str
    weighted: bool
    carried: tuple[str, ...]
    facts: str | None

    @classmethod
    def of(cls, table: Table) -> "FrameMaker":
        facts = {
            "kind": table.kind,
            "asked": table.asked,
            "carried": table.carried,
            "catch_trials": table.catch_trials,
        }
        special = table.asked != table.kind or table.catch_trials or table.carried
        return cls(
            table.kind,
            table.weighted,
            tuple(exported_schema(table).names),
            json.dumps(facts) if special else None,
        )

    def __call__(
        self, number: int, block: Block, items: pd.Index | None, wanted: Sequence[str] | None = None
    ) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for name in self.columns if wanted is None else wanted:
            if name == TRIAL:  # A blank would turn the keys into floats, and round them.
                columns[name] = trial_keys(block)
            elif name in self.carried:
                columns[name] = block.carried[name].to_pandas()
            elif name == COUNT:
                columns[name] = block.votes
            else:
                codes = block.codes[COLUMNS[self.kind].index(name)]
                columns[name] = codes if items is None else items.array.take(codes)
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(block)))
        frame.index = row_index(number, block)
        if self.facts:
            frame.attrs[FACTS] = self.facts
        return frame

    @property
    def columns(self) -> list[str]:
        return [*COLUMNS[self.kind], *[COUNT] * self.weighted, *self.carried]


def dask_frame(table: Table, *, with_ids: bool) -> "dd.DataFrame":
    client = current_client()
    frames, key = _frames.setdefault(table, {}), (with_ids, client.id if client else None)
    if key not in frames:
        frames[key] = _new_frame(table, table.items if with_ids else None)
    frame: dd.DataFrame = frames[key].copy()  # Assigning a column changes a Dask frame in place.
    return frame


def carried_by(frame: Any) -> list[str]:
    """The columns of a frame that `to_frame` made which its table carried."""
    return [name for name in _facts(frame).get("carried", ()) if name in frame.columns]


def with_facts_of(frame: object, table: AnyTable) -> AnyTable:
    """The table that was made from a frame, with the facts that `to_frame` left in its `attrs`."""
    if not (facts := _facts(frame)):
        return table
    if facts["kind"] == table.kind:
        table.asked = facts["asked"]
    earlier = {rater: (shown, failed) for rater, (shown, failed) in facts["catch_trials"].items()}
    table.catch_trials = add_catch_trials([earlier, table.catch_trials])
    return table


def _facts(frame: object) -> dict[str, Any]:
    if is_dask_collection(frame):
        from dask.dataframe.dispatch import make_meta

        frame = make_meta(frame)
    return dict(json.loads(getattr(frame, "attrs", {}).get(FACTS, "{}")))


def _new_frame(table: Table, items: pd.Index | None) -> "dd.DataFrame":
    import dask.dataframe as dd

    to_frame, shared = FrameMaker.of(table), Shared(items, "ids")
    meta = to_frame(0, empty_block(table), items)
    loaders = [_FrameLoader.of(partition, to_frame, shared) for partition in table.partitions]
    if None not in loaders:
        mapped = dd.from_map(
            _load_frame,
            range(table.n_partitions),
            loaders,
            meta=meta,
            divisions=_divisions(table),
            label="load-rows",
            enforce_metadata=False,
        )
        return cast("dd.DataFrame", mapped)
    # Dask pushes a selection of columns only into tasks that depend on no others. These follow a shuffle,
    # a persist or a user's frame, which have made all columns anyway.
    frame = lazy_rows(table, "load-rows", to_frame, shared.node(), meta=meta, carried=to_frame.carried)
    return cast("dd.DataFrame", frame)


class _FrameLoader:
    """One partition, with the means to get its inputs inside its own task."""

    def __init__(self, load: Load, to_frame: FrameMaker, getters: Sequence[Callable[[], Any]]) -> None:
        self.load, self.to_frame, self.getters, self._token = load, to_frame, getters, uuid.uuid4().hex

    @classmethod
    def of(cls, partition: Partition, to_frame: FrameMaker, items: Shared) -> "_FrameLoader | None":
        inputs = [each for each in partition.inputs if isinstance(each, Shared | Fetched)]
        if len(inputs) < len(partition.inputs):
            return None
        return cls(partition.load, to_frame, [each.getter() for each in (items, *inputs)])

    def __dask_tokenize__(self) -> str:
        return self._token


def _load_frame(number: int, loader: _FrameLoader, columns: Sequence[str] | None = None) -> pd.DataFrame:
    items, *inputs = (get() for get in loader.getters)
    carried = [name for name in loader.to_frame.carried if columns is None or name in columns]
    return loader.to_frame(number, loader.load(carried, *inputs), items, columns)


def to_array(table: Table, form: str | None, positions: bool) -> Any:
    if form not in (None, *FORMATS):
        raise InputError(f'Unknown format "{form}". The formats are: {", ".join(FORMATS)}.')
    if form is not None and table.kind not in BASIC_KINDS:
        table = converted(table, "triplet")
    whole = Block.joined(compute(map_blocks(decided(table), "load-rows", Block.itself), "Collecting"))
    codes, votes = whole.codes, whole.votes
    labels = np.arange(len(table.items)) if positions else _labels(table.items, for_cblearn=form is not None)
    if form in (None, "list-order"):
        return labels[np.column_stack(codes).repeat(votes, axis=0)]
    question, winner = questions_of(Block(codes), table.kind)
    rows = labels[np.column_stack(question)]
    if form == "list-count":
        return rows, np.where(winner == 0, votes, -votes)
    return rows.repeat(votes, axis=0), (winner == 0).repeat(votes)


def _labels(items: pd.Index, *, for_cblearn: bool) -> NDArray[Any]:
    """cblearn takes ids as row numbers of its embedding, so ids that can be such stay as they are."""
    if not for_cblearn or (items.dtype.kind == "i" and items[0] >= 0 and items[-1] < 2**31):
        return np.asarray(items)
    if items.inferred_type == "integer":
        warn("These ids cannot be row numbers for cblearn, so the array holds positions in `items` instead.")
    return np.arange(len(items))
