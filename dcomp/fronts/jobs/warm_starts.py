"""When a step may go on from its results in the last published run."""

from dcomp.data.store.sieve import Sieve
from dcomp.fronts.jobs.gate import held_out_by
from dcomp.fronts.jobs.publishing import Record
from dcomp.fronts.jobs.quarantine import Quarantine, rows_used_by
from dcomp.fronts.jobs.records import hidden
from dcomp.fronts.jobs.steps import Step


def may_start_warm(step: Step, record: Record, previous: Record, quarantine: Quarantine) -> bool:
    """Whether only new rows have come since. Otherwise, answers that are no longer wanted could keep their effect."""
    now, before, sieve = record["parameters"], previous["parameters"], Sieve.of(quarantine.manifest)
    keys = ("exclude_raters", "where", "cap_repeats", *["today"] * bool(step.last_days))
    side_files = [sieve.hidden(url) for url in step.side_files if step.run == "train"]
    return (
        sum(source.rows for source in quarantine.accepted) == rows_used_by(previous)
        and all(before.get(key) == now.get(key) for key in keys)
        and hidden(step.model_dump(mode="json", exclude_none=True), sieve) in before["steps"]
        and held_out_by(before) == held_out_by(now)
        and all(previous["side_files"].get(url) == record["side_files"][url] for url in side_files)
    )
