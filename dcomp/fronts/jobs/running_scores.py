"""Counted scores that read only the data files which earlier runs have not.

A job keeps the `KeptSums` of each data file in its output, and their total. Tonight's total is last night's plus
the new files'. If a file has left, as from a window of days, the others' sums are added up again. The result is
what `dcomp.centrality` counts in the same rows.
"""

import contextlib
import dataclasses
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.failures import DeniedError, MissingFileError
from dcomp.base.storage.shared import Shared
from dcomp.data.io.options import ReadOptions
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import DataFile, Manifest
from dcomp.data.store.format.rows import read_rows
from dcomp.data.store.format.statistics import as_it_applies, may_meet
from dcomp.data.store.opening import sources_among, table_of, without_sources
from dcomp.data.store.outputs import erasure_mark
from dcomp.data.store.versions import Store
from dcomp.data.table.base import with_partitions
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.first_pass import SampleKeys, keys_from_ids
from dcomp.data.table.ids import as_text, sorted_index
from dcomp.data.table.kinds import CHOICES, PURPOSE, RATER
from dcomp.data.table.selection.conditions import ORDERS, Condition, parse_conditions
from dcomp.data.table.selection.matching import is_comparable, mask, values_found, warn_of_absent
from dcomp.fronts.jobs.publishing import SUMS, Output
from dcomp.models.scoring.from_table import Counted
from dcomp.models.scoring.kept_sums import FORMAT, Depth, KeptSums, add_sums, deep_total, finished, sums_of
from dcomp.models.scoring.scores_by_kind import IDENTIFIED, check_names

_TOTAL, _MARKER = "total", "marker"


class Scored(NamedTuple):
    """The counts, and how many data files were read for them."""

    counted: Counted
    files_read: int


class RunningScores:
    """The kept sums of one job. They leave out the batches `without`. With `afresh`, none is trusted."""

    def __init__(
        self, store: Store, manifest: Manifest, output: Output, without: frozenset[str], *, afresh: bool
    ) -> None:
        self.store, self.manifest, self.output, self.afresh = store, manifest, output, afresh
        self.without = without
        self._needed: set[str] = set()

    def score(
        self,
        step: str,
        reading: ReadOptions,
        scores: Sequence[str] | str | None,
        by: Sequence[str],
        *,
        cap: bool,
    ) -> Scored | None:
        """None where the scores do not add up by file, or the usual way has an error to report."""
        manifest, conditions = self.manifest, list(parse_conditions(reading.where))
        if reading.exclude_raters:
            conditions.append(Condition(RATER, "not in", as_text(reading.exclude_raters)))
        conditions.sort()
        if reading.cap_repeats or not self._adds_up(scores, [*by, *(each.column for each in conditions)]):
            return None
        files = {
            _digest(
                file.path,
                [as_it_applies(file.statistics, each) for each in conditions],
                *sorted(sources_among([file], self.without)),
            ): file
            for file in manifest.data
            if may_meet(file.statistics, conditions) and not self.without.issuperset(dict(file.runs))
        }
        if not files:
            return None
        table = table_of(self.store, manifest, without=self.without)
        items = ItemTable.read(self.store, manifest.items, manifest.next_code)
        by_ids = keys_from_ids(table.items) is not None
        schema = pa.schema(
            map(table.schema.field, dict.fromkeys([*by, *(each.column for each in conditions)]))
        )
        folder = f"{SUMS}/{erasure_mark(manifest)}-{_digest(FORMAT, step, by_ids, list(by), str(schema))}"
        self._needed |= {f"{folder}/{name}" for name in (*files, _TOTAL, _MARKER)}
        recipe = _Recipe(
            self.store,
            self.output,
            folder,
            manifest.kind,
            manifest.next_code,
            schema,
            tuple(by),
            tuple(conditions),
            self.without,
        )
        total, files_read = self._total(recipe, files, _keys_by_code(table, items))

        positions = items.positions()
        if (reading.where or self.without) and total.rows:
            table, positions = _with_used_items(table, positions, total.used)
        if not total.rows or by_ids != (keys_from_ids(table.items) is not None):
            return None
        if len(files) == len(manifest.data):
            _warn_of_absent(conditions, total.found, list(table.catch_trials))
        return Scored(finished(table, total, positions, by, cap=cap), files_read)

    def remove_the_rest(self) -> None:
        """Remove the sums that this run had no use for."""
        unused = self.output.sizes(SUMS).keys() - self._needed
        self.output.remove(name for name in unused if "/." not in name)
        for folder in {name.rpartition("/")[0] for name in unused}:
            self.output.remove_empty(folder)

    def _adds_up(self, scores: Sequence[str] | str | None, columns: Sequence[str]) -> bool:
        manifest = self.manifest
        carried = {field.name for field in manifest.carried_schema if is_comparable(field.type)}
        return (
            manifest.kind == ("triplet" if manifest.asked == CHOICES else manifest.asked)
            and len(plain := IDENTIFIED[manifest.asked][:1]) == 1
            and (scores is None or check_names(scores) == plain)
            and PURPOSE not in carried
            and carried.issuperset(columns)
        )

    def _total(self, recipe: "_Recipe", files: dict[str, DataFile], keys: SampleKeys) -> tuple[KeptSums, int]:
        last = None if self.afresh else recipe.load(_TOTAL)
        known = sum(file.rows for key, file in files.items() if last and key in last.files)
        selected = last.rows / known if last and known and last.files <= files.keys() else 1.0
        rows = sum(file.rows for file in files.values()) * selected
        if last and not last.files <= files.keys():
            rows = min(rows, last.rows)
        read: set[str] = set()

        def add_up(depth: Depth) -> KeptSums:
            total, newly_read = self._add_up(recipe, files, keys, depth, last)
            read.update(newly_read)
            return total

        total, kept = deep_total(add_up, int(rows), last, recipe.kind, keys)
        recipe.output.write(f"{recipe.folder}/{_TOTAL}", kept.to_bytes())
        return total, len(read)

    def _add_up(
        self,
        recipe: "_Recipe",
        files: dict[str, DataFile],
        keys: SampleKeys,
        depth: Depth,
        last: KeptSums | None,
    ) -> tuple[KeptSums, set[str]]:
        """The total, and the files that had to be read."""
        parts = []
        if last and last.files <= files.keys() and last.depth.covers(depth):
            parts.append((last.thinned(depth, recipe.kind, keys), set[str]()))
            files = {key: file for key, file in files.items() if key not in last.files}
        if files:
            recipe.output.write(f"{recipe.folder}/{_MARKER}", b"")
            recipe = dataclasses.replace(recipe, output=recipe.output.with_own_fence())
            shared, trusting = Shared(keys, "item-keys").node(), not self.afresh
            tasks = [
                task("count-votes", partial(recipe.sums, key, file, depth, trusting), shared)
                for key, file in files.items()
            ]
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(recipe.output.fence.close)
                parts.append(compute(tree_reduce("add-votes", _add, tasks), "Scoring"))
                on_failure.pop_all()
        return _add(parts)


@dataclasses.dataclass(frozen=True)
class _Recipe:
    """How a task gets the sums of one data file."""

    store: Store
    output: Folder
    folder: str
    kind: str
    n_codes: int
    schema: pa.Schema
    by: tuple[str, ...]
    conditions: tuple[Condition, ...]
    without: frozenset[str]

    def load(self, name: str) -> KeptSums | None:
        try:
            return KeptSums.from_bytes(self.output.read(f"{self.folder}/{name}"))
        except (MissingFileError, DeniedError):
            return None

    def sums(
        self, key: str, file: DataFile, depth: Depth, trusting: bool, keys: SampleKeys
    ) -> tuple[KeptSums, set[str]]:
        if trusting and (kept := self.load(key)) and kept.depth.covers(depth):
            return kept.thinned(depth, self.kind, keys), set()
        block = read_rows(self.store, [file], self.kind, self.schema, self.n_codes)
        block = without_sources(block, [file], sources_among([file], self.without))
        found, met = set[str](), np.ones(len(block), bool)
        for place, each in enumerate(self.conditions):
            met &= mask(each, block.carried[each.column], as_ids=each.column == RATER)
            if each.op not in ORDERS:
                occurring = values_found(each, block.carried[each.column], as_ids=each.column == RATER)
                found |= {f"{place} {at}" for at, value in enumerate(each.values) if value in occurring}
        groups = {str(at): _plain(block.carried[name]) for at, name in enumerate(self.by)}
        block = Block(block.codes, block.counts, groups)
        sums = sums_of(
            block if met.all() else block.take(met),
            self.kind,
            self.n_codes,
            keys,
            depth,
            key,
            frozenset(found),
        )
        # The output may lie on the caller's disk, or be closed to the workers. Then only the total is kept.
        with contextlib.suppress(DeniedError):
            if self.output.holds(f"{self.folder}/{_MARKER}"):
                self.output.write(f"{self.folder}/{key}", sums.to_bytes(), durable=False)
        return sums, {key}


def _add(parts: list[tuple[KeptSums, set[str]]]) -> tuple[KeptSums, set[str]]:
    return add_sums([sums for sums, _ in parts]), set[str]().union(*(read for _, read in parts))


def _warn_of_absent(conditions: Sequence[Condition], found: frozenset[str], catch_raters: list[str]) -> None:
    for place, each in enumerate(conditions):
        occurring = frozenset(value for at, value in enumerate(each.values) if f"{place} {at}" in found)
        if each.column == RATER:
            occurring |= values_found(each, pa.array(catch_raters, pa.string()), as_ids=True)
        if each.op not in ORDERS:
            warn_of_absent([each], [occurring])


def _plain(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogatepass")).hexdigest()[:24]


def _keys_by_code(table: Comparisons, items: ItemTable) -> SampleKeys:
    """What `sample_keys` gives for each item, by the store's code for it."""
    if keys_from_ids(table.items) is None:
        return 0
    keys = np.zeros(items.next_code, np.int32)
    keys[items.codes] = table.items
    return frozen(keys, np.int32)


def _with_used_items(table: Comparisons, positions: Codes, used_codes: Codes) -> tuple[Comparisons, Codes]:
    """As when a store is read with conditions, only the items of the rows that meet them."""
    used = np.zeros(len(table.items), bool)
    used[positions[used_codes]] = True
    fewer = with_partitions(table, [])
    fewer.items = table.items if used.all() else sorted_index(table.items[used])
    fewer.lasting_codes = None if table.lasting_codes is None else table.lasting_codes[used]
    return fewer, (np.cumsum(used, dtype=np.int32) - 1)[positions]
