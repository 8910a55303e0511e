"""Deleting the rows that meet conditions, now and whenever they arrive again."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.catch_trials import read_catch_trials, revise_catch_trials, sift_catch_trials
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import DataFile, Deletion, File, Manifest, Rule
from dcomp.data.store.format.rows import read_rows, write_rows
from dcomp.data.store.format.statistics import may_meet
from dcomp.data.store.intake.batches import BATCH, with_batches
from dcomp.data.store.maintenance.removal import unused_codes
from dcomp.data.store.opening import sources_among
from dcomp.data.store.sieve import ANY_ITEM, Sieve, as_ids, column_among
from dcomp.data.store.versions import Store, VersionGoneError
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.kinds import COLUMNS, COUNT, RATER, TRIAL, fold
from dcomp.data.table.selection.conditions import Condition, as_period
from dcomp.data.table.selection.matching import has_value
from dcomp.errors import InputError, arguments, name_some


class _Sifted(NamedTuple):
    """What is left of a data file, the rows that each source lost, and the columns that some source lacks."""

    file: DataFile | None
    lost: Counter[str]
    lacking: frozenset[str]


def count_rows(store: Store, conditions: Sequence[Condition], *, erase: bool) -> tuple[Manifest, int]:
    """The latest version, and how many of its rows a deletion would take."""
    base = store.require()
    rules = _rules(base, conditions, erase)
    n_rows = _count(store, base, rules)
    if erase and not n_rows:
        _check_erasable(store, base, rules)
    return base, n_rows


def delete_rows(store: Store, conditions: Sequence[Condition], *, erase: bool) -> tuple[Manifest, int]:
    """The version without the rows, and their number. An erasure is complete only after a vacuum."""
    _rules(store.require(), conditions, erase)
    n_deleted = 0

    def revise(latest: Manifest | None) -> Manifest | None:
        nonlocal n_deleted
        base = latest or store.require()
        rules = _rules(base, conditions, erase)
        revised = _without_rows(writer, base, rules, erase)
        n_deleted = base.n_rows - revised.n_rows
        if erase and not n_deleted:
            _check_erasable(store, base, rules)
        if not n_deleted and revised.deletions == base.deletions:
            return None
        return dataclasses.replace(revised, erased_before=base.version + 1) if erase else revised

    with Writer(store, "erase" if erase else "delete") as writer:
        return writer.commit(revise), n_deleted


def lift_deletion(store: Store, conditions: Sequence[Condition]) -> Manifest:
    """The version that takes in such rows again."""

    def revise(latest: Manifest | None) -> Manifest:
        base = latest or store.require()
        rules = _rules(base, conditions, erase=False)
        others = tuple(each for each in base.deletions if each.rules != rules)
        if others == base.deletions:
            standing = [str(each) for each in others if not any(rule.hashed for rule in each.rules)]
            raise InputError(
                f"{store} has no deletion with just these conditions, and an erasure cannot be lifted. "
                f"It has: {name_some(standing, 10) or 'none to lift'}."
            )
        cut = {each.id for each in base.sources if not each.whole}
        sources = tuple(
            dataclasses.replace(each, stale=not cut.isdisjoint([each.id, *each.relies_on]))
            for each in base.sources
        )
        return dataclasses.replace(base, deletions=others, sources=sources)

    store.require()
    with Writer(store, "delete") as writer:
        return writer.commit(revise)


def _check_erasable(store: Store, latest: Manifest, rules: tuple[Rule, ...]) -> None:
    """An erasure costs all earlier versions and results, so a typo must not start one.

    One that was interrupted is among the recorded deletions.
    """
    sieve = Sieve([Deletion(rules)], latest.store)
    if any(_covers(sieve, deletion, rules, latest.kind) for deletion in latest.deletions):
        return
    for version in _unseen_parts(store, latest):
        raters = pa.array(list(read_catch_trials(store, version.catch_trials)), pa.string())
        if sieve.deleted_raters(raters).any() or _count(store, version, rules):
            return
    raise InputError(
        f"No row of any version that {store} keeps meets {Deletion(rules)}, and no deletion did. Nothing was "
        "erased. Check the spelling and letter case. If they are right, as when the rows left long ago, delete "
        "with these conditions first, and then erase."
    )


def _covers(sieve: Sieve, deletion: Deletion, rules: tuple[Rule, ...], kind: str) -> bool:
    """Whether a recorded deletion has each of the rules, or shares an id with it."""

    def alike(new: Rule, old: Rule) -> bool:
        shared = set(sieve.hashed(new).values) & set(sieve.hashed(old).values)
        columns = (ANY_ITEM, *COLUMNS[kind]) if new.column == ANY_ITEM else (new.column,)
        return bool(shared) and new.op == old.op and old.column in columns

    return all(any(alike(new, old) for old in deletion.rules) for new in rules)


def _unseen_parts(store: Store, latest: Manifest) -> Iterator[Manifest]:
    """Each version from the latest back, with only the data files that are still there and in no later one."""
    present = {name for area in ("data", "items", "catch-trials") for name in store.sizes(area)}
    yield dataclasses.replace(latest, data=())
    present -= {file.path for file in latest.data}
    for number in range(latest.version - 1, max(1, latest.erased_before) - 1, -1):
        with contextlib.suppress(VersionGoneError):
            version = store.manifest(number)
            data = tuple(file for file in version.data if file.path in present)
            present -= {file.path for file in data}
            trials = version.catch_trials
            if version.items.path in present:
                yield dataclasses.replace(
                    version, data=data, catch_trials=trials if trials and trials.path in present else None
                )


def _count(store: Store, version: Manifest, rules: tuple[Rule, ...]) -> int:
    return sum(each.lost.total() for each in _sift_all(store, version, rules, None, erase=False))


def _rules(base: Manifest, conditions: Sequence[Condition], erase: bool) -> tuple[Rule, ...]:
    carried = [name for name in base.carried_schema.names if name != TRIAL]
    own = (*COLUMNS[base.kind], ANY_ITEM)
    rules = set()
    for column, op, values in conditions:
        if column == BATCH:
            rules.add(Rule(BATCH, op, tuple(sorted(values)), as_ids=True))
            continue
        name = column_among(carried, column) or fold(column)
        if name not in (*carried, *own, COUNT):
            raise InputError(
                f'The store has no column "{column}". It has: {name_some([*own, *carried], 20)}. To delete by '
                f"another, ingest the sources again with {arguments(replace=True)} and `rater=` or `keep=`."
            )
        # A hash can be compared only with a whole id, so a date, which stands for a period, is never hashed.
        secret = erase and op == "in" and name != COUNT and not any(map(as_period, values))
        rules.add(Rule(name, op, tuple(sorted(values)), as_ids=secret or name in (RATER, *own)))
    return tuple(sorted(rules, key=lambda rule: (rule.column, rule.op, rule.values)))


def _without_rows(writer: Writer, base: Manifest, rules: tuple[Rule, ...], erase: bool) -> Manifest:
    sifted = _sift_all(writer.store, base, rules, writer, erase)
    data = tuple(each.file for each in sifted if each.file)
    if not data:
        raise InputError(
            "Every row meets the conditions, and a store cannot be empty. Nothing was deleted. To be rid of "
            f"all of it, remove {writer.store} and the outputs of its jobs."
        )
    lost = sum((each.lost for each in sifted), Counter())
    lacking = frozenset().union(*(each.lacking for each in sifted))
    required = tuple(sorted({rule.column for rule in rules} & set(base.carried_schema.names) - lacking))
    deletions = _including(base, Deletion(rules, required, base.version + 1, rows=lost.total()), erase)
    sieve = Sieve(deletions, base.store)

    touched = [file for file, each in zip(base.data, sifted, strict=True) if each.lost]
    known = ItemTable.read(writer.store, base.items, base.next_code)
    items = known.without(unused_codes(writer.store, base, touched, data))
    catch_trials = sift_catch_trials(writer, base.catch_trials, sieve)
    if [rule.column for rule in rules] == [BATCH]:
        catch_trials = revise_catch_trials(writer, catch_trials, rules[0].values, {})
    return dataclasses.replace(
        base,
        items=base.items if items is known else items.write(writer.store, writer.new_name("items")),
        data=data,
        catch_trials=catch_trials,
        sources=tuple(
            dataclasses.replace(
                each,
                rows=each.rows - lost[each.id],
                url=each.url and sieve.hidden(each.url),
                whole=each.whole and not lost[each.id],
            )
            for each in base.sources
        ),
        deletions=deletions,
    )


def _including(base: Manifest, new: Deletion, erase: bool) -> tuple[Deletion, ...]:
    """The store's deletions with the new one. An erasure also hashes its ids in the earlier ones."""
    deletions = [*base.deletions, new]
    if erase:
        sieve = Sieve.of(base)
        naming = [rule for rule in new.rules if rule.as_ids and rule.op == "in" and rule.column != BATCH]
        secrets = {each for rule in naming for each in _ids(rule)}
        deletions = [
            dataclasses.replace(
                deletion,
                rules=tuple(
                    sieve.hashed(rule) if rule.op in ("in", "not in") and secrets & _ids(rule) else rule
                    for rule in deletion.rules
                ),
                erased=deletion.erased or deletion is new,
            )
            for deletion in deletions
        ]
    *earlier, last = deletions
    repeated = any(each.rules == last.rules and each.erased >= last.erased for each in earlier)
    return tuple(earlier if repeated else deletions)


def _ids(rule: Rule) -> set[str]:
    return set(as_ids(pa.array(rule.values, pa.string())))


def _sift_all(
    store: Store, base: Manifest, rules: tuple[Rule, ...], writer: Writer | None, erase: bool
) -> list[_Sifted]:
    """For each data file, what is left of it. Without a writer the rows are only counted."""
    conditions = [Condition(rule.column, rule.op, rule.values) for rule in rules if rule.column != BATCH]
    batches = {source for rule in rules if rule.column == BATCH for source in rule.values}
    has_categories = any(pa.types.is_dictionary(field.type) for field in base.carried_schema)
    purging = erase and has_categories
    ids = task("load-items", partial(_ids_by_code, store, base.items, base.next_code))
    sift = partial(
        _sift, store, base.kind, base.carried_schema, Sieve([Deletion(rules)], base.store), purging
    )
    tasks = {
        file.path: task(
            "delete-rows", partial(sift, file, writer and (writer.space, writer.new_name("data"))), ids
        )
        for file in base.data
        if purging
        or (may_meet(file.statistics, conditions) and (not batches or sources_among([file], batches)))
    }
    found = dict(zip(tasks, compute(list(tasks.values()), "Deleting"), strict=True))
    return [found.get(file.path, _Sifted(file, Counter(), frozenset())) for file in base.data]


def _ids_by_code(store: Folder, file: File, next_code: int) -> pa.Array:
    items = ItemTable.read(store, file, next_code)
    positions = items.positions()
    return items.ids.take(pa.array(positions, mask=positions < 0))


def _sift(
    store: Folder,
    kind: str,
    schema: pa.Schema,
    sieve: Sieve,
    purging: bool,
    file: DataFile,
    target: tuple[Workspace, str] | None,
    ids: pa.Array,
) -> _Sifted:
    """With `purging`, the file is written again in any case: a category can outlive its last row."""
    tested = {rule.column for rule in sieve.deletions[0].rules}
    block = read_rows(
        store, [file], kind, pa.schema(each for each in schema if each.name in tested), len(ids)
    )
    deleted = sieve.deleted(with_batches(block, file.runs) if BATCH in tested else block, kind, ids)
    starts = np.cumsum([0, *(rows for _, rows in file.runs)])[:-1]
    lacking = frozenset(
        name
        for name, cells in block.carried.items()
        if not np.logical_or.reduceat(has_value(cells), starts).all()
    )
    losses = list(zip(file.runs, np.add.reduceat(deleted, starts, dtype=np.int64).tolist(), strict=True))
    lost: Counter[str] = Counter()
    for (source, _), n_lost in losses:
        lost[source] += n_lost
    if deleted.all():
        return _Sifted(None, +lost, lacking)
    if target is not None and (purging or deleted.any()):
        space, name = target
        space.check_announced()
        rest = read_rows(store, [file], kind, schema, len(ids)).take(~deleted)
        runs = [(source, rows - n_lost) for (source, rows), n_lost in losses if rows > n_lost]
        file = write_rows(space.store, name, kind, rest, runs)
    return _Sifted(file, +lost, lacking)
