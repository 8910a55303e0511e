"""Removing a job's old runs."""

import json
from datetime import UTC, datetime, timedelta

from dcomp.data.store.folder import side_by_side
from dcomp.fronts.jobs.publishing import Output, Record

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
