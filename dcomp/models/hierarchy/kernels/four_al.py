"""The rows and the index of 4-AL (Ghoshdastidar, Perrot and von Luxburg, 2019).

The cell of the clusters (p, q) holds the sum, over the rows that compare them with another pair
(r, s), of plus or minus votes x weight(r, s), where the weight is `scale / (|r| |s|)` rounded to
an integer. Divided by |p| |q|, that is the paper's W up to a factor common to all pairs. A merge
changes only the weights of pairs that hold one of the two clusters, so only their rows are read.
Integers make the sum the same in any order, and the same whether or not equal rows were added up.

A row is a `key` of four 15-bit cluster names, smaller pair first, and its net votes. An index
lists each row four times, once under each name, as an `entry`: the name's partner, the opposite
pair, and the signed votes that the opposite pair receives.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import (
    CHUNK,
    Codes,
    Floats,
    Ints,
    Whole,
    pair_count,
    row_starts,
    writable,
)

NAME = 2**15 - 1
PAIR = 2**30 - 1
#: The most votes that one entry holds. A row with more is listed several times.
ENTRY_VOTES = 2**18 - 1


class PackedRows(NamedTuple):
    """Comparisons between pairs of clusters."""

    keys: Ints
    votes: Ints


class Index(NamedTuple):
    """The entries of cluster c are `entries[offsets[c]:offsets[c + 1]]`."""

    offsets: Ints
    entries: Ints


def pack(near1: Codes, near2: Codes, far1: Codes, far2: Codes, votes: Ints, labels: Codes) -> PackedRows:
    """Return the rows that compare two different pairs of clusters."""
    keys, signed = np.empty(len(votes), np.int64), np.empty(len(votes), np.int64)
    kept = _pack(near1, near2, far1, far2, votes, labels, keys, signed)
    return PackedRows(keys[:kept], signed[:kept])


@kernel
def _put(a: Whole, b: Whole, c: Whole, d: Whole, votes: int, keys: Ints, signed: Ints, at: Whole) -> Whole:
    near, far = min(a, b) << 15 | max(a, b), min(c, d) << 15 | max(c, d)
    keys[at] = min(near, far) << 30 | max(near, far)
    signed[at] = votes if near < far else -votes
    return at + ((a != b) & (c != d) & (near != far) & (votes != 0))


@kernel
def _pack(
    a: Codes, b: Codes, c: Codes, d: Codes, votes: Ints, labels: Codes, keys: Ints, signed: Ints
) -> Whole:
    kept = np.int64(0)
    for row in range(len(votes)):
        i, j = np.int64(labels[a[row]]), np.int64(labels[b[row]])
        k, m = np.int64(labels[c[row]]), np.int64(labels[d[row]])
        kept = _put(i, j, k, m, votes[row], keys, signed, kept)
    return kept


@kernel
def _relabel(keys: Ints, votes: Ints, labels: Codes, new_keys: Ints, new_votes: Ints) -> Whole:
    kept = np.int64(0)
    for row in range(len(keys)):
        key = keys[row]
        i, j = np.int64(labels[key >> 45]), np.int64(labels[key >> 30 & NAME])
        k, m = np.int64(labels[key >> 15 & NAME]), np.int64(labels[key & NAME])
        kept = _put(i, j, k, m, votes[row], new_keys, new_votes, kept)
    return kept


@kernel
def _tally(keys: Ints, votes: Ints, slots: Ints) -> None:
    """Add rows to an open-addressed table of (key, votes). No row has the key 0.

    Unlike `runtime.hash_table`, it can have any size, because it may fill most of a worker's memory. It also
    keeps a key beside its votes, which halves the cache misses.
    """
    size = np.uint64(len(slots))
    for row in range(len(keys)):
        key = keys[row]
        mixed = np.uint64(key ^ key >> 29) * np.uint64(0x9E3779B97F4A7C15)
        slot: Whole = np.int64((mixed >> np.uint64(32)) * size >> np.uint64(32))
        while slots[slot, 0] != key and slots[slot, 0] != 0:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        slots[slot, 0] = key
        slots[slot, 1] += votes[row]


def most_rows(n_clusters: int) -> int:
    """Return how many different rows there can be."""
    return pair_count(pair_count(n_clusters))


def contract(parts: Sequence[PackedRows], labels: Codes) -> PackedRows:
    """Rename the clusters, add up equal rows, and drop those that no longer count."""
    distinct = min(sum(len(part.keys) for part in parts), most_rows(int(labels.max()) + 1))
    slots = np.zeros((distinct * 3 // 2 + 1, 2), np.int64)
    step = 32 * CHUNK
    keys, votes = np.empty(step, np.int64), np.empty(step, np.int64)
    for part in parts:
        for first in range(0, len(part.keys), step):
            some = slice(first, first + step)
            kept = _relabel(writable(part.keys[some]), writable(part.votes[some]), labels, keys, votes)
            _tally(keys[:kept], votes[:kept], slots)
    used = np.flatnonzero(slots[:, 1])
    return PackedRows(slots[used, 0], slots[used, 1])


@kernel
def _list_entries(keys: Ints, votes: Ints, ends: Ints, entries: Ints) -> None:
    """Write entries at `ends` and advance them. With no room in `entries`, only count."""
    write = len(entries) > 0
    for row in range(len(keys)):
        near, far = keys[row] >> 30, keys[row] & PAIR
        left = votes[row]
        while left != 0:
            part = max(-ENTRY_VOTES, min(ENTRY_VOTES, left))
            left -= part
            for own, opposite, signed in ((near, far, -part), (far, near, part)):
                a, b = np.uint64(own >> 15), np.uint64(own & NAME)
                if write:
                    entries[np.uint64(ends[a])] = signed << 45 | opposite << 15 | own & NAME
                    entries[np.uint64(ends[b])] = signed << 45 | opposite << 15 | own >> 15
                ends[a] += 1
                ends[b] += 1


def build_index(parts: Sequence[PackedRows], n_clusters: int) -> Index:
    """Arrange rows by cluster, with a counting sort."""
    offsets = np.zeros(n_clusters + 1, np.int64)
    for keys, votes in parts:
        _list_entries(writable(keys), writable(votes), offsets[1:], np.empty(0, np.int64))
    np.cumsum(offsets, out=offsets)
    entries, ends = np.empty(offsets[-1], np.int64), offsets[:-1].copy()
    for keys, votes in parts:
        _list_entries(writable(keys), writable(votes), ends, entries)
    return Index(offsets, entries)


def weights(scale: float, size: float, sizes: Floats) -> Ints:
    """Return the weight of a cluster of `size` paired with each of `sizes`; 0 for unused names."""
    # Only a cluster paired with itself, which no row is, can exceed the clip.
    return np.rint(np.fmin(np.fmax(scale / (size * sizes), 0.0), 2.0**62)).astype(np.int64)


@kernel
def _add_rows(matrix: Ints, starts: Ints, keys: Ints, votes: Ints, sizes: Floats, scale: float) -> None:
    cells, amounts = np.empty((CHUNK, 2), np.uint64), np.empty((CHUNK, 2), np.int64)
    for first in range(0, len(keys), CHUNK):
        count = min(CHUNK, len(keys) - first)
        for at in range(count):
            key, vote = keys[first + at], votes[first + at]
            p, q, r, s = key >> 45, key >> 30 & NAME, key >> 15 & NAME, key & NAME
            cells[at, 0], cells[at, 1] = starts[p] + q, starts[r] + s
            amounts[at, 0] = vote * np.int64(np.rint(scale / (sizes[r] * sizes[s])))
            amounts[at, 1] = -vote * np.int64(np.rint(scale / (sizes[p] * sizes[q])))
        for at in range(count):
            matrix[cells[at, 0]] += amounts[at, 0]
            matrix[cells[at, 1]] += amounts[at, 1]


def add_rows(matrix: Ints, rows: PackedRows, sizes: Ints, scale: float) -> None:
    """Add what the rows give to the matrix."""
    starts, keys, votes = row_starts(len(sizes)), writable(rows.keys), writable(rows.votes)
    _add_rows(matrix, starts, keys, votes, sizes.astype(np.float64), scale)


@kernel
def _decode(entries: Ints, labels: Codes, steps: Ints, pairs: Codes, amounts: Ints) -> Whole:
    kept = np.uint64(0)
    for index in range(len(entries)):
        entry = entries[index]
        r, s = labels[np.uint64(entry >> 30 & NAME)], labels[np.uint64(entry >> 15 & NAME)]
        step = steps[np.uint64(entry & NAME)]
        pairs[kept] = min(r, s) << 15 | max(r, s)
        amounts[kept] = (entry >> 45) * step
        kept += np.uint64((r != s) & (step != 0))
    return np.int64(kept)


class Change(NamedTuple):
    """Amounts to add to the cells of some pairs, each packed as two 15-bit names."""

    pairs: Codes
    amounts: Ints


def decode(entries: Ints, labels: Codes, steps: Ints) -> Change:
    """Return the change when the weight of each entry's own pair moves by `steps[partner]`."""
    pairs, amounts = np.empty(len(entries), np.int32), np.empty(len(entries), np.int64)
    # Bytes from a file are read-only, so all entries are made so, for one compiled version.
    entries = entries.view()
    entries.flags.writeable = False
    kept = _decode(entries, labels, steps, pairs, amounts)
    return Change(pairs[:kept], amounts[:kept])


@kernel
def apply_change(
    matrix: Ints, starts: Ints, sizes: Floats, bounds: Floats, pairs: Codes, amounts: Ints
) -> None:
    """Add a change, and raise the `bounds` of rows to match unless there are none to keep."""
    if len(bounds) == 0:
        for index in range(len(pairs)):
            pair = pairs[index]
            matrix[np.uint64(starts[np.uint64(pair >> 15)] + (pair & NAME))] += amounts[index]
        return
    for index in range(len(pairs)):
        r, s = np.uint64(pairs[index] >> 15), np.uint64(pairs[index] & NAME)
        cell = np.uint64(starts[r]) + s
        value = matrix[cell] + amounts[index]
        matrix[cell] = value
        score = value / (sizes[r] * sizes[s])
        if score > bounds[r]:
            bounds[r] = score


@kernel
def apply_entries(
    matrix: Ints,
    starts: Ints,
    sizes: Floats,
    bounds: Floats,
    offsets: Ints,
    entries: Ints,
    names: Ints,
    labels: Codes,
    steps: Ints,
) -> None:
    """`decode` and `apply_change` in one, for the entries of `names`."""
    tracked = len(bounds) > 0
    for name in names:
        for index in range(offsets[name], offsets[name + 1]):
            entry = entries[np.uint64(index)]
            a, b = labels[np.uint64(entry >> 30 & NAME)], labels[np.uint64(entry >> 15 & NAME)]
            if a != b:
                r, s = np.uint32(min(a, b)), np.uint32(max(a, b))
                cell = np.uint64(starts[r] + s)
                matrix[cell] = value = matrix[cell] + (entry >> 45) * steps[np.uint64(entry & NAME)]
                if tracked and value / (sizes[r] * sizes[s]) > bounds[r]:
                    bounds[r] = value / (sizes[r] * sizes[s])


def add_changes(changes: Iterable[Change], width: int) -> Change:
    """Join changes into one, with no more amounts than a matrix of this width has cells."""
    held, count, stream = [Change(np.empty(0, np.int32), np.empty(0, np.int64))], 0, iter(changes)
    for change in stream:
        held.append(change)
        count += len(change.pairs)
        if count > pair_count(width):
            break
    else:
        return Change(*(np.concatenate(column) for column in zip(*held, strict=True)))
    matrix, starts, untracked = np.zeros(pair_count(width), np.int64), row_starts(width), np.empty(0)
    for pairs, amounts in itertools.chain(held, stream):
        apply_change(matrix, starts, untracked, untracked, writable(pairs), writable(amounts))
    rows = np.arange(width)
    shifts = np.repeat(((rows << 15) - starts).astype(np.int32), width - 1 - rows)
    return Change(np.arange(len(matrix), dtype=np.int32) + shifts, matrix)
