"""Removing runs from a job's output: old ones, and those that were computed before the store's last erasure."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from dcomp.data.store.folder import side_by_side
from dcomp.data.store.format.manifest import Manifest
from dcomp.data.store.outputs import erasure_mark
from dcomp.fronts.jobs.publishing import ERASED, FORMAT, SUMS, Output, Record, to_json

_LONGEST_RUN = timedelta(hours=24)


def remove_old_runs(output: Output, keep: int) -> int:
    """Keep the newest `keep` published runs, as many others, and those that may still be running."""
    present = {f"runs/{name}" for name in output.children("runs")}
    published = _published(output, present, keep)
    folders = sorted(present - set(published))
    records = zip(folders, side_by_side(output.record_in, folders), strict=True)
    ended = {folder: record["started"] for folder, record in records if record and not _may_go_on(record)}
    old = [*published[keep:], *sorted(ended, key=ended.__getitem__, reverse=True)[keep:]]
    for folder in reversed(old):
        output.remove_run(folder)
    return len(old)


def _published(output: Output, present: set[str], keep: int) -> list[str]:
    """The folders of published runs, the newest first, back to where they have been removed before."""
    folders: list[str] = []
    for number in range(output.published.newest(), 0, -1):
        folder = json.loads(output.published.read(number))["folder"]
        if folder not in present and len(folders) >= keep:
            break
        folders.append(folder)
    return folders


def _may_go_on(record: Record) -> bool:
    is_young = datetime.now(UTC) - datetime.fromisoformat(record["started"]) < _LONGEST_RUN
    return is_young and record["status"] in ("running", "finished")


def erase_results(output: Output, manifest: Manifest) -> int:
    """Remove those runs, blank their published records, and give the number of runs."""
    mark, latest = erasure_mark(manifest), output.latest()
    if mark is None:
        return 0
    # If the job has moved on to another store, the runs on that one are none of this store's business.
    is_ours = latest is None or latest["store"]["id"] == manifest.store

    def is_stale(record: Record | None) -> bool:
        if record is None or record["store"]["id"] != manifest.store:
            return is_ours
        return bool(record["store"].get("erasures") != mark)

    # The records go first, so that none names a missing file if this is killed.
    log = output.published
    for number, entry in enumerate(side_by_side(log.read, range(1, log.newest() + 1)), 1):
        record = json.loads(entry)
        if record["status"] != ERASED and is_stale(record):
            output.write(log.name(number), to_json(_blanked(record)))
    if latest:
        output.refresh_copy()

    output.remove(name for name in output.sizes(SUMS) if is_ours and not name.startswith(f"{SUMS}/{mark}-"))
    files: dict[str, list[str]] = defaultdict(list)
    for name in output.sizes("runs"):
        files["/".join(name.split("/")[:2])].append(name)
    # A run that has only a hidden draft is just writing its first record.
    folders = [folder for folder, names in files.items() if any("/." not in name for name in names)]
    records = side_by_side(output.record_in, folders)
    stale = [folder for folder, record in zip(folders, records, strict=True) if is_stale(record)]
    for folder in stale:
        output.remove_run(folder)
    return len(stale)


def _blanked(record: Record) -> Record:
    """The record without its parameters and counts, which may name a rater.

    Its number must stay taken, and the next run's gate needs its quarantine and its best accuracy.
    """
    store = {key: record["store"][key] for key in ("id", "version", "created", "rows")}
    kept = {key: record[key] for key in ("number", "folder", "started")}
    kept |= {"best": record["best"]} if "best" in record else {}
    if held := record.get("quarantined"):
        kept["quarantined"] = [{key: each[key] for key in ("batch", "version", "rows")} for each in held]
    empty: Record = {key: {} for key in ("parameters", "side_files", "steps", "files")}
    return {"format": FORMAT, "status": ERASED, **kept, "store": store, **empty}
