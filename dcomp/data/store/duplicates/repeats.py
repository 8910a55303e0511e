"""Leaving out the new rows that a store has already, found by an exact join on hashes."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import DataFile, Manifest
from dcomp.data.store.format.parquet import read_parquet
from dcomp.data.store.format.rows import in_groups, read_rows, to_block, write_rows
from dcomp.data.store.format.samples import Bloom, row_hashes, stretches
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.block import Block
from dcomp.data.table.groups import cell_hashes
from dcomp.data.table.kinds import KINDS, RATER, TIE, TRIAL, fold, triplets_per_answer
from dcomp.data.table.questions import Hashes, asked_hashes, combined
from dcomp.data.table.selection.matching import is_comparable, moments_of, numbers_of, texts_of
from dcomp.data.table.shuffle import ROWS_AT_ONCE, Columns, regroup
from dcomp.errors import InputError

_MOST_FILES_IN_A_TASK = 32
_PLACE = {"file": np.int32, "row": np.int32, "source": np.int32}
_BY_ROW = {"hash": np.uint64, "layer": np.int32, **_PLACE}
_BY_KEY = {"hash": np.uint64, "check": np.uint64, "answer": np.uint64, "part": np.uint64, **_PLACE}
# Here `source` is that of the row that was there first.
_REPEATS = {**_PLACE, "conflict": np.bool_}


class Role(NamedTuple):
    """How a source takes part in a comparison by rows.

    Sources are compared within a `group`, on its carried `columns`. The sources of one `layer` hold different
    answers, even where rows are equal. A row is left out if a lower layer has it as often.
    """

    group: int
    layer: int
    columns: tuple[str, ...]


class Rest(NamedTuple):
    """What is left of a new data file, and the positions of the sources that had its other rows."""

    file: DataFile | None
    others: frozenset[int]


def without_equal_rows(writer: Writer, manifest: Manifest, roles: Mapping[str, Role]) -> dict[int, Rest]:
    """For each data file that loses rows, by position, what is left of it."""
    files = [at for at, file in enumerate(manifest.data) if any(source in roles for source, _ in file.runs)]
    names = {RATER, TIE, *(name for role in roles.values() for name in role.columns)}
    parts = _map_files(writer.store, manifest, files, names, partial(_hash_rows, manifest.kind, roles))
    n_parts = sum(manifest.data[at].rows for at in files) // ROWS_AT_ONCE + 1
    repeats = [task("match-rows", _match_rows, part) for part in regroup(parts, _BY_ROW, "hash", n_parts)]
    changing = [
        at
        for at in files
        if any(source in roles and roles[source].layer for source, _ in manifest.data[at].runs)
    ]
    return _rewrite(writer, manifest, changing, repeats, None)


def without_known_keys(writer: Writer, manifest: Manifest, new: Set[str], key: str) -> dict[int, Rest]:
    """The same for events: of the rows with one value in the column `key`, the first stays."""
    fresh = [at for at, file in enumerate(manifest.data) if file.runs[0][0] in new]
    names = {RATER, TIE, TRIAL, *(name for name in manifest.carried_schema.names if fold(name) == fold(key))}
    held = [
        at
        for at, file in enumerate(manifest.data)
        if file.runs[0][0] not in new and any(fold(key) in map(fold, each.columns) for each in file.samples)
    ]
    labels = {each.id: each.url or "The table" for each in manifest.sources if each.id in new}
    hashing = partial(_hash_keys, manifest.kind, manifest.asked, key, labels)
    parts = _map_files(writer.store, manifest, fresh, names, hashing)
    n_new, n_held = (sum(manifest.data[at].rows for at in files) for files in (fresh, held))
    # A Bloom filter of the new keys keeps nearly all stored rows out of the shuffle.
    blooms = [task("note-keys", _bloom, part, n_new) for part in parts]
    bloom = tree_reduce("note-keys", Bloom.union, blooms)
    parts += [
        task("filter-keys", _among, part, bloom)
        for part in _map_files(writer.store, manifest, held, names, hashing)
    ]
    # The filter passes at most one other key in 64, or more once it has its largest size.
    n_parts = (2 * n_new + min(n_held, n_held * max(n_new, 2**22) >> 28)) // ROWS_AT_ONCE + 1
    match = partial(_match_keys, fresh[0])
    repeats = [task("match-keys", match, part) for part in regroup(parts, _BY_KEY, "hash", n_parts)]
    return _rewrite(writer, manifest, fresh, repeats, key)


def _map_files(
    store: Folder,
    manifest: Manifest,
    files: Sequence[int],
    names: Set[str],
    function: Callable[[Block, DataFile], Columns],
) -> list[Delayed]:
    schema = pa.schema(field for field in manifest.carried_schema if field.name in names)
    read = partial(read_rows, store, kind=manifest.kind, carried=schema, lookup=manifest.next_code)
    places = {manifest.data[at].path: at for at in files}
    numbers = {each.id: at for at, each in enumerate(manifest.sources)}
    tasks = []
    for group in in_groups((manifest.data[at] for at in files), _MOST_FILES_IN_A_TASK):
        numbered = [(places[file.path], file, [numbers[source] for source, _ in file.runs]) for file in group]
        tasks.append(task("hash-rows", partial(_hash_files, read, function, numbered)))
    return tasks


def _hash_files(
    read: Callable[[Sequence[DataFile]], Block],
    function: Callable[[Block, DataFile], Columns],
    files: Sequence[tuple[int, DataFile, list[int]]],
) -> Columns:
    parts = []
    for at, file, sources in files:
        part = function(read([file]), file)
        owners = np.repeat(np.array(sources, np.int32), [rows for _, rows in file.runs])
        parts.append(part | {"file": np.full(len(part["row"]), at, np.int32), "source": owners[part["row"]]})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _hash_rows(kind: str, roles: Mapping[str, Role], block: Block, file: DataFile) -> Columns:
    hashes, layers = combined(row_hashes(block, kind), block.votes), np.full(len(block), -1, np.int32)
    for (source, _), rows in zip(file.runs, stretches(file.runs), strict=True):
        if role := roles.get(source):
            values = [_value_hashes(block.carried[name][rows]) for name in role.columns]
            hashes[rows] = combined(hashes[rows] + np.uint64(role.group), *values)
            layers[rows] = role.layer
    kept = np.flatnonzero(layers >= 0)
    return {"hash": hashes[kept], "layer": layers[kept], "row": kept}


def _value_hashes(cells: pa.Array) -> Hashes:
    """A rewrite may spell a time or a number in another way, as from CSV to Parquet."""
    hashes = cell_hashes(cells)
    if is_comparable(cells.type):
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        (numbers, is_number), (moments, is_moment) = numbers_of(cells), moments_of(cells)
        numbers = numbers.astype(np.float64)
        hashes = np.where(is_number & (np.abs(numbers) < 2**53), numbers.view(np.uint64), hashes)
        hashes = np.where(is_moment, moments.view(np.uint64), hashes)
    return hashes


def _match_rows(rows: Columns) -> Columns:
    """The k-th equal row of a layer is a repeat if a lower layer has a k-th one."""
    rows = _sorted(rows, "hash", "layer", "file", "row")
    rows["rank"] = np.arange(len(rows["row"])) - _firsts(rows["hash"], rows["layer"])
    rows = _sorted(rows, "hash", "rank", "layer")
    first = _firsts(rows["hash"], rows["rank"])
    return _repeats(rows, first != np.arange(len(first)), first, np.zeros(len(first), bool))


def _hash_keys(
    kind: str, asked: str, key: str, labels: Mapping[str, str], block: Block, file: DataFile
) -> Columns:
    keys = _keys_in(block, key)
    given = np.asarray(keys.is_valid())
    if not given.all() and (label := labels.get(file.runs[0][0])):
        raise InputError(
            f'{label}: {int((~given).sum()):,} of its rows have no "{key}", so a second delivery of them could not '
            "be told. Nothing was taken in. Fill that column in."
        )
    parts = answers = combined(row_hashes(block, kind), block.votes)
    # Some answers are stored as several rows.
    if TRIAL in block.carried or (kind != asked and triplets_per_answer(asked) > 1):
        picked = (
            block.carried[TRIAL].fill_null(0).to_numpy()
            if TRIAL in block.carried
            else block.codes[(0, 1, -1)[KINDS[asked].triplets[0].index(0)]]
        )
        raters = [cell_hashes(block.carried[RATER])] if RATER in block.carried else []
        answers = combined(asked_hashes(block, kind, asked), picked, block.votes, *raters)
    # Among billions of keys, two would share 64 bits.
    columns = {"hash": cell_hashes(keys), "check": cell_hashes(keys, "the second half."), "answer": answers}
    return {
        name: values[given]
        for name, values in (columns | {"part": parts, "row": np.arange(len(block))}).items()
    }


def _keys_in(block: Block, key: str) -> pa.Array:
    """Null where blank. Files may spell the column's name in different letter case."""
    texts = [texts_of(cells) for name, cells in block.carried.items() if fold(name) == fold(key)]
    return pc.coalesce(
        *(pc.if_else(pc.equal(each, ""), None, each) for each in texts), pa.nulls(len(block), pa.string())
    )


def _bloom(rows: Columns, capacity: int) -> Bloom:
    return Bloom.of(rows["hash"], capacity)


def _among(rows: Columns, bloom: Bloom) -> Columns:
    kept = bloom.rows(rows["hash"])
    return {name: values[kept] for name, values in rows.items()}


def _match_keys(first_new: int, rows: Columns) -> Columns:
    """New data files come after all others."""
    rows = _sorted(rows, "hash", "check", "file", "row")
    rows["conflict"] = rows["answer"] != rows["answer"][_firsts(rows["hash"], rows["check"])]
    rows = _sorted(rows, "hash", "check", "part", "file", "row")
    first = _firsts(rows["hash"], rows["check"], rows["part"])
    repeated = first != np.arange(len(first))
    # Rows from before the store had a key may hold one key with several answers. A copy of any is no conflict.
    conflict = rows["conflict"] & ~repeated
    return _repeats(rows, (rows["file"] >= first_new) & (repeated | conflict), first, conflict)


def _sorted(rows: Columns, *names: str) -> Columns:
    order = np.lexsort([rows[name] for name in reversed(names)])
    return {name: values[order] for name, values in rows.items()}


def _firsts(*columns: NDArray[np.integer]) -> NDArray[np.intp]:
    """For each of some sorted rows, the position of the first that equals it."""
    starts = np.zeros(len(columns[0]), np.intp)
    changes = np.flatnonzero(np.logical_or.reduce([each[1:] != each[:-1] for each in columns])) + 1
    starts[changes] = changes
    return np.maximum.accumulate(starts)


def _repeats(
    rows: Columns, which: NDArray[np.bool_], first: NDArray[np.intp], conflict: NDArray[np.bool_]
) -> Columns:
    found = {"file": rows["file"], "row": rows["row"], "source": rows["source"][first], "conflict": conflict}
    return {name: values[which] for name, values in found.items()}


def _rewrite(
    writer: Writer, manifest: Manifest, files: Sequence[int], repeats: Sequence[Delayed], key: str | None
) -> dict[int, Rest]:
    labels = {each.id: each.url or "the table" for each in manifest.sources}
    targets = {
        at: (manifest.data[at], writer.new_name("data"), labels[manifest.data[at].runs[0][0]]) for at in files
    }
    drop = partial(_drop, writer.space, manifest.kind, key)
    shared = task("list-files", partial(dict, targets))
    parts = [
        task("skip-repeats", drop, shared, part) for part in regroup(repeats, _REPEATS, "file", len(repeats))
    ]
    return {at: rest for part in compute(parts, "Skipping repeats") for at, rest in part.items()}


def _drop(
    space: Workspace,
    kind: str,
    key: str | None,
    targets: Mapping[int, tuple[DataFile, str, str]],
    repeats: Columns,
) -> dict[int, Rest]:
    space.check_announced()
    repeats, rests = _sorted(repeats, "file", "row"), {}
    files, starts, sizes = np.unique(repeats["file"], return_index=True, return_counts=True)
    for at, start, size in zip(files.tolist(), starts, sizes, strict=True):
        file, name, label = targets[at]
        own = {column: values[start : start + size] for column, values in repeats.items()}
        rest = None
        if size < file.rows or own["conflict"].any():
            block = to_block(read_parquet(space.store, file), kind)
            if own["conflict"].any():
                value = _keys_in(block, key or "")[int(own["row"][own["conflict"]][0])]
                raise InputError(
                    f'{label}: the {key} "{value}" stands for two different answers, here or in the store. A key '
                    "must name one answer of one rater. Nothing was taken in. Correct the row, or delete the "
                    "stored one and lift that deletion."
                )
            block = block.take(np.delete(np.arange(file.rows), own["row"]))
            rest = write_rows(space.store, name, kind, block, [(file.runs[0][0], len(block))])
        rests[at] = Rest(rest, frozenset(np.unique(own["source"]).tolist()))
    return rests
