"""A table's rows summed by pair, and passes over those sums: in the caller if they are few, or else on the workers."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, frozen
from dcomp.data.table.cache import Cache, Piece, cache_parts
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels
from dcomp.data.table.kinds import POSITION, PURPOSE, RATER, TIE, TRIAL
from dcomp.data.table.purposes import ADAPTIVE, has_purpose
from dcomp.data.table.questions import question_hashes, questions_of
from dcomp.data.table.resampling import Stream
from dcomp.data.table.shuffle import Columns, regroup
from dcomp.data.table.tally import number_groups
from dcomp.data.table.ties import tied_rows
from dcomp.models.scales.kernels import SECOND, TIED, Cells

CELLS_A_PIECE = 2**21
MOST_LOCAL_CELLS = 2**22
_CELL_BYTES, _ITEM_BYTES = 16, 32
# While rows are summed, no column is negative: a side is one more, and folds have two more values.
_UNDEALT, _NEVER_HELD_OUT = 0, 6


class Tallying(NamedTuple):
    """How rows become cells.

    Attributes:
        kind: "preference", or "quadruplet" for levels.
        folds: the share of the votes in each.
        holds_out_chosen: chosen questions are close calls, so they are held out only if there are no others.
    """

    kind: str
    n_items: int
    folds: Sequence[float] = (1.0,)
    seed: int = 0
    holds_out_chosen: bool = True

    def rows(self, block: Block, raters: Labels | None = None) -> Columns:
        """The columns that tell cells apart. Those that would be all 0 are left out."""
        items, winner = questions_of(block, self.kind)
        columns: Columns = {f"item{place}": codes for place, codes in enumerate(items)}
        columns["outcome"] = winner * np.int8(SECOND)
        if TIE in block.carried:
            columns["outcome"][tied_rows(block)] = TIED
        if POSITION in block.carried and block.carried[POSITION].type == pa.int8():
            position = np.asarray(block.carried[POSITION].fill_null(0))
            columns["side"] = 1 + (position > 0) * (
                1 - 2 * ((position == 2) ^ winner.view(bool)).view(np.int8)
            )
        if TRIAL in block.carried:  # The pairs of one trial stay together.
            numbers = Stream("scale folds", self.seed).numbers(block, self.kind)
            columns["fold"] = (1 + np.cumsum(self.folds[:-1]).searchsorted(numbers)).astype(np.int8)
        if PURPOSE in block.carried and not self.holds_out_chosen:
            fold = columns.get("fold", np.int8(_UNDEALT))
            columns["fold"] = np.where(has_purpose(block, ADAPTIVE), np.int8(_NEVER_HELD_OUT), fold)
        if raters is not None:
            columns["rater"] = raters.codes(block)
        return columns

    def ballots(self, keyed: bool, block: Block, raters: Labels | None) -> Columns:
        """A block's rows for the shuffle. They are summed first if many must share a question."""
        columns = self.rows(block, raters)
        if self.n_items ** len(block.codes) < 8 * len(block):
            columns = _summed(columns, block.counts)
        else:
            columns["votes"] = block.votes
        if keyed:
            codes = [column for name, column in columns.items() if name.startswith("item")]
            columns["key"] = question_hashes(Block(codes), self.kind).astype(np.uint32)
        return columns

    def piece(self, ballots: Columns) -> Columns:
        """All ballots of some questions as the arrays of `Cells`, with every vote dealt into a fold."""
        columns = {name: values for name, values in ballots.items() if name != "votes"}
        columns = _summed(columns, None if (ballots["votes"] == 1).all() else ballots["votes"])
        votes = columns["votes"]
        fold = columns.get("fold", np.zeros(len(votes), np.int8))
        # The cells are in order, so their draws depend on neither the rows' order nor the partitions.
        random = np.random.default_rng([self.seed, len(votes), *columns["item0"][:1], *columns["item1"][:1]])
        several = np.flatnonzero((fold == _UNDEALT) & (votes > 1))
        drawn = np.cumsum(self.folds[:-1]).searchsorted(random.random(len(votes))).astype(np.int8)
        columns["fold"] = np.where(fold == _UNDEALT, drawn, fold - np.int8(1))
        if len(several):
            shares = random.multinomial(votes[several], self.folds)
            copies = np.ones(len(votes), np.intp)
            copies[several] = np.count_nonzero(shares, axis=1)
            split = np.isin(np.arange(len(votes)), several, kind="table").repeat(copies)
            columns = {name: values.repeat(copies) for name, values in columns.items()}
            columns["fold"][split], columns["votes"][split] = shares.nonzero()[1], shares[shares > 0]
        return as_arrays(columns)


def as_arrays(columns: Columns) -> Columns:
    votes = columns["votes"]
    return {
        "codes": np.column_stack([values for name, values in columns.items() if name.startswith("item")]),
        "outcome": columns["outcome"],
        "side": columns["side"] - np.int8(1) if "side" in columns else np.zeros(len(votes), np.int8),
        "fold": columns.get("fold", np.zeros(len(votes), np.int8)),
        "rater": columns.get("rater", np.zeros(0, np.int32)),
        "votes": votes.astype(np.min_scalar_type(votes.max(initial=0))),
    }


def as_cells(arrays: Columns | Piece) -> Cells:
    types: tuple[Any, ...] = (np.int32, np.int8, np.int8, np.int8, np.int32, np.int64)
    return Cells(*(frozen(arrays[name], dtype) for name, dtype in zip(Cells._fields, types, strict=True)))


def _merged(parts: list[Columns]) -> Columns:
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    # Few rows are summed only once, when they are dealt into folds.
    return joined if len(joined["votes"]) <= MOST_LOCAL_CELLS else _summed(joined, joined.pop("votes"))


def _summed(columns: Columns, votes: NDArray[np.integer] | None) -> Columns:
    """The distinct rows that have votes, in order, with those. None stands for one vote each."""
    sizes = [int(values.max(initial=0)) + 1 for values in columns.values()]
    span, n_rows = math.prod(sizes), len(columns["outcome"])
    if span >= 2**63 or (votes is not None and span > n_rows):
        group, first = number_groups(list(columns.values()))
        totals = np.bincount(group, votes, len(first)).astype(np.int64)
        return {name: values[first[totals > 0]] for name, values in columns.items()} | {
            "votes": totals[totals > 0]
        }
    keys: NDArray[Any] = np.zeros(n_rows, np.int32 if span < 2**31 else np.int64)
    for values, size in zip(columns.values(), sizes, strict=True):
        keys *= size
        keys += values
    if span <= n_rows:
        totals = np.bincount(keys, votes, span).astype(np.int64)
        keys, totals = np.flatnonzero(totals), totals[totals > 0]
    else:
        keys, totals = np.unique(keys, return_counts=True)
    found = {}
    for (name, values), size in reversed([*zip(columns.items(), sizes, strict=True)]):
        rest = keys // size
        found[name], keys = (keys - rest * size).astype(values.dtype), rest
    return dict(reversed(found.items())) | {"votes": totals}


class Sums(NamedTuple):
    """A table's cells, which are `local` or in a `cache`. All cells of a question lie in one piece.

    Attributes:
        n_raters: their codes, of which the last is for rows that name none.
    """

    n_items: int
    n_raters: int
    local: Cells | None = None
    cache: Cache | None = None

    def total(
        self,
        name: str,
        function: Callable[..., Any],
        *args: Any,
        combine: Callable[[list[Any]], Any] | None = None,
    ) -> Any:
        """One pass. `function(pieces, *args)` gives a tuple of sums, unless `combine` joins its results."""
        if self.cache is None:
            return function([self.local], *args)
        shared = [(each if isinstance(each, Shared) else Shared(each, "arguments")).node() for each in args]
        parts = self.cache.map_groups(name, partial(_on_pieces, function), *shared)
        return compute(tree_reduce(name, combine or _added, parts, fan_in=4))


def _on_pieces(function: Callable[..., Any], pieces: Iterable[Piece], *args: Any) -> Any:
    return function(map(as_cells, pieces), *args)


def _added(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(sum(values[1:], values[0]) for values in zip(*parts, strict=True))


def used_columns(table: Table) -> list[str]:
    """What `Tallying.rows` reads. For levels, the sides and ties of preferences have no meaning."""
    names = (RATER, PURPOSE, *((TIE, POSITION) if table.kind == "preference" else ()))
    return [*(name for name in names if name in table.carried), *question_columns(table)]


@contextlib.contextmanager
def sum_by_pair(table: Table, n_rows: int, tallying: Tallying, raters: Labels | None) -> Iterator[Sums]:
    n_raters, carried = len(raters) if raters else 1, used_columns(table)
    empty = Block(
        [[]] * (2 if tallying.kind == "preference" else 4),
        None,
        {
            name: pa.array([], pa.int64() if name == TRIAL else table.schema.field(name).type)
            for name in carried
        },
    )
    dtypes: dict[str, Any] = {name: each.dtype for name, each in tallying.rows(empty, raters).items()}
    # Three outcomes, two sides, and half as many questions as there are orders of items.
    most = min(n_rows, 3 * tallying.n_items ** len(empty.codes) * n_raters * len(tallying.folds))
    listed = partial(tallying.ballots, most > MOST_LOCAL_CELLS)
    ballots = map_blocks(table, "list-pairs", listed, Shared(raters, "raters").node(), carried=carried)
    if most <= MOST_LOCAL_CELLS:
        whole = task("deal-folds", tallying.piece, tree_reduce("sum-by-pair", _merged, ballots))
        yield Sums(tallying.n_items, n_raters, as_cells(compute(whole, "Summing by pair")))
        return
    once = not table.weighted and n_rows * 8 <= tallying.n_items ** len(empty.codes)
    n_pieces = math.ceil(n_rows / CELLS_A_PIECE)
    parts = regroup(ballots, dtypes | {"votes": np.int8 if once else np.int64}, "key", n_pieces)
    # Each piece that is held in memory also has its own sums by item in every pass.
    n_bytes = most * _CELL_BYTES + n_pieces * tallying.n_items * _ITEM_BYTES
    with cache_parts(parts, "sum-by-pair", tallying.piece, n_bytes=n_bytes, title="Summing by pair") as cache:
        yield Sums(tallying.n_items, n_raters, cache=cache)
