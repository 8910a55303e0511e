"""`dcomp.delete`: removing rows from a store, and on request all trace of them from it and its jobs' results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.store.intake.batches import BATCH, find_batches
from dcomp.data.store.maintenance.deleting import count_rows, delete_rows, lift_deletion
from dcomp.data.store.maintenance.vacuuming import vacuum_store
from dcomp.data.store.outputs import address, noted_outputs
from dcomp.data.store.versions import Store
from dcomp.data.table.selection.conditions import Condition, Where, parse_conditions
from dcomp.errors import InputError, name_some, warn
from dcomp.fronts.jobs.publishing import Output
from dcomp.fronts.jobs.retention import erase_results


@dataclass(frozen=True)
class Deleted:
    """What a deletion did.

    Attributes:
        version, rows: the version that now stands, and its rows.
        rows_deleted: those that met the conditions.
        outputs: for an erasure, the jobs' outputs that it went through.
        runs_removed: the runs that it removed from them.
    """

    version: int
    rows: int
    rows_deleted: int = 0
    outputs: tuple[str, ...] = ()
    runs_removed: int = 0


@plain_numbers
def delete(
    store: Url,
    where: Where = (),
    *,
    batch: Sequence[Url] | Url = (),
    erase: bool = False,
    outputs: Sequence[Url] | Url = (),
    lift: bool = False,
    dry_run: bool = False,
    storage_options: StorageOptions = None,
) -> Deleted:
    """Remove the rows that meet all the conditions from a store, and keep such rows out of later ingests.

    Args:
        where: conditions such as "rater=u7". The column "item" stands for all of a row's items.
        batch: one or more batches whose rows to delete, each by its file's name, its key or its id.
        erase: also remove every earlier version and the earlier runs of the store's jobs, and keep the ids
            only as hashes. This cannot be undone. If it is interrupted, run it again. Conditions that
            nothing in the store meets are an error.
        outputs: with `erase`, jobs' outputs other than those that the store knows of.
        lift: stop keeping out the rows of an earlier deletion with the same conditions.
        dry_run: count the rows, and change nothing.
    """
    conditions, target = parse_conditions(where), Store(store, storage_options)
    named = _listed(outputs)
    if names := _listed(batch):
        found = find_batches(target.require().sources, names, f"the batches of {target}")
        conditions = (*conditions, Condition(BATCH, "in", tuple(each.id for each in found)))
    if not conditions:
        raise InputError('Say which rows to delete, as in `where="rater=u7"` or `batch="monday.csv"`.')
    if lift and (erase or dry_run):
        raise InputError("`lift=True` goes with neither `erase=True` nor `dry_run=True`.")
    if named and not erase:
        raise InputError(
            "`outputs=` needs `erase=True`. A plain deletion leaves earlier results as they are."
        )
    if lift:
        manifest = lift_deletion(target, conditions)
        return Deleted(manifest.version, manifest.n_rows)

    places = _outputs(target, named) if erase else {}
    manifest, n_deleted = (count_rows if dry_run else delete_rows)(target, conditions, erase=erase)
    if not n_deleted and not erase:
        later = "" if dry_run else " Such rows will be kept out if they arrive."
        warn(
            f"No row of the latest version meets the conditions. Check their spelling and letter case.{later}"
        )
    n_runs = 0
    if erase and not dry_run:
        vacuum_store(target, keep=1, grace=0, abandon_after=0, dry_run=False)
        manifest = target.require()
        n_runs = sum(erase_results(output, manifest) for output in places.values())
    return Deleted(manifest.version, manifest.n_rows, n_deleted, tuple(places), n_runs)


def _listed(urls: Sequence[Url] | Url) -> list[str]:
    return [os.fspath(each) for each in ([urls] if isinstance(urls, str | os.PathLike) else urls)]


def _outputs(store: Store, named: Sequence[Url]) -> dict[str, Output]:
    store_id, notes = store.require().store, noted_outputs(store)
    outputs = [Output(url, store.storage_options) for url in named]
    for output in outputs:
        latest = output.latest()
        if latest is None or latest["store"]["id"] != store_id:
            raise InputError(f"{output} is not the output of a job on {store}. Nothing was deleted.")
    outputs += [Output(note.output, store.storage_options) for note in notes if note.store == address(store)]
    places = {address(output): output for output in outputs}
    if others := sorted({note.output for note in notes} - places.keys()):
        warn(
            f"Jobs have published to {name_some(others)} from this store at another address, or from its original. "
            "Those results are left as they are. To erase them too, name them in `outputs=`."
        )
    if unseen := [url for url, output in places.items() if not output.children()]:
        warn(
            f"A job has published to {name_some(unseen)}, where this machine sees nothing. Check it yourself."
        )
    return places
