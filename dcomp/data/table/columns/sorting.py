"""Options that stand in the order of their ids. Read as winner and loser, they would pass for perfect answers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.block import Codes
from dcomp.data.table.kinds import KINDS

_LEAST_ROWS = 30
_LEAST_DISTINCT = 15  # Repeats of a few questions may be sorted by chance.
_COUNTED_ROWS = 10_000


class Sorting(NamedTuple):
    """The orders of the ids that all rows follow, and how many rows bear that out."""

    orders: frozenset[str]
    n_rows: int
    n_distinct: int

    @classmethod
    def of(cls, ids: pa.Array, codes: Sequence[Codes], kind: str) -> "Sorting":
        """For rows in the kind's order, without blanks or catch trials."""
        orders = set()
        for name, ranks in _rankings(ids):
            pairs = [(ranks[codes[option[0]]], ranks[codes[option[-1]]]) for option in KINDS[kind].options]
            winner, *losers = (np.minimum(*pair) << 32 | np.maximum(*pair) for pair in pairs)
            orders |= {f"{name} up"} if all((winner < loser).all() for loser in losers) else set()
            orders |= {f"{name} down"} if all((winner > loser).all() for loser in losers) else set()
        some = np.column_stack([column[:_COUNTED_ROWS] for column in codes]) if orders else np.zeros((0, 1))
        return cls(frozenset(orders), len(codes[0]), len(np.unique(some, axis=0)))


def is_sorted(parts: Sequence[Sorting | None]) -> bool:
    """Whether these pieces together are too many rows in one order for chance. None is a piece that has none."""
    found = [part for part in parts if part is not None]
    return (
        len(found) == len(parts)
        and sum(part.n_rows for part in found) >= _LEAST_ROWS
        and sum(part.n_distinct for part in found) >= _LEAST_DISTINCT
        and bool(frozenset.intersection(*(part.orders for part in found)))
    )


def _rankings(ids: pa.Array) -> Iterator[tuple[str, NDArray[np.int64]]]:
    """Each id's place as text, and by value. Names such as img9 and img10 go by their length first."""
    text = ids.cast(pa.string()).fill_null("0")
    try:
        value = text.cast(pa.float64())
    except pa.ArrowInvalid:
        value = pc.binary_length(text)
    keys = pa.table({"value": value, "text": text})
    for name, by in [("text", ["text"]), ("value", ["value", "text"])]:
        order = pc.sort_indices(keys, sort_keys=[(each, "ascending") for each in by])
        yield name, np.argsort(order.to_numpy()).astype(np.int64)
