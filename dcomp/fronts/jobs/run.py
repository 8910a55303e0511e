"""One run of a job: take in what is new, compute, and publish all of it or nothing."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.failures import StorageError, explained
from dcomp.base.storage.files import StorageOptions
from dcomp.base.storage.scratch import scratch_options
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import Manifest
from dcomp.data.store.intake.ingesting import ingest_files
from dcomp.data.store.intake.new_files import Inputs, Intake
from dcomp.data.store.maintenance.compaction import compact_store, small_files
from dcomp.data.store.outputs import erasure_mark, note_output
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.versions import Store
from dcomp.data.table.ids import as_text, codes_of
from dcomp.errors import DcompError, check_type, name_some, warn
from dcomp.fronts.commands.shared.command import given
from dcomp.fronts.commands.shared.dask_cluster import on_cluster
from dcomp.fronts.jobs.answers import JobAnswers, Known
from dcomp.fronts.jobs.dask_settings import performance_reported, with_overrides
from dcomp.fronts.jobs.gate import RefusedError
from dcomp.fronts.jobs.gatekeeper import Gatekeeper, refusals
from dcomp.fronts.jobs.job_file import Job, read_job, with_keys
from dcomp.fronts.jobs.logs import tell
from dcomp.fronts.jobs.publishing import ERASED, FORMAT, Output, Record, same_basis, to_json
from dcomp.fronts.jobs.quarantine import Quarantine
from dcomp.fronts.jobs.records import (
    SideFiles,
    content_fingerprint,
    for_the_record,
    hidden,
    may_start_warm,
    noting_warnings,
    package_versions,
)
from dcomp.fronts.jobs.retention import erase_results, remove_old_runs
from dcomp.fronts.jobs.running_scores import RunningScores
from dcomp.fronts.jobs.steps import Made, Step, Turn

_MOST_SMALL_FILES = 100

Status = Literal["published", "unchanged", "superseded", "pending"]


@dataclass(frozen=True)
class Outcome:
    """How a run ended.

    Attributes:
        status: "published"; "unchanged" if there was nothing to do; "superseded" if a newer run was
            published first; "pending" if a dry run found work.
        folder: where the latest published results are, if there are any.
        record: the record of those results.
        quarantined: the names of the batches that this run put in quarantine.
    """

    status: Status
    folder: str | None = None
    record: Record | None = field(default=None, repr=False)
    quarantined: tuple[str, ...] = ()


@plain_numbers
def run_job(
    path: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    force: bool = False,
    skip_gate: bool = False,
    release: Sequence[str] | str = (),
    storage_options: StorageOptions = None,
    **dask_settings: Any,
) -> Outcome:
    """Run a job file. It is safe to kill a run, to repeat it, and to start two at once.

    Args:
        path: the job file, on the local disk. Its store, inputs and output may be URLs.
        dry_run: check the job and its inputs, say what would be done, and write nothing.
        force: compute even if nothing has changed since the latest published run, and without a warm start.
        skip_gate: publish even if the job's gate would refuse. Bad batches still go into quarantine.
        release: batches to take out of quarantine, each by its file's name, a pattern, its key or its id.
        storage_options: for fsspec, in place of credentials from the environment. Scratch space uses them too.
        dask_settings: keys of the file's `[dask]` table, which override it. Unless they name a
            cluster, the caller's `Client` is used if there is one.
    """
    check_type(path, (str, os.PathLike), "the path of a job file")
    started = _now()
    try:
        job = read_job(path)
        settings = with_overrides(job.dask, dask_settings)
        with noting_warnings() as warned:
            run = _Run(
                job, storage_options, started, [release] if isinstance(release, str) else release, warned
            )
            if dry_run:
                return run.dry_run(force)
            with (
                on_cluster(settings.cluster),
                scratch_options(storage_options, like=job.store if "://" in job.store else job.output),
            ):
                return run.perform(force, skip_gate, settings.performance_report)
    except DcompError as error:
        error.args = (with_keys(str(error)),)
        raise


class _Run:
    """One run, and the record of it, which is filled in as the run goes on."""

    def __init__(
        self,
        job: Job,
        storage_options: StorageOptions,
        started: str,
        release: Sequence[str],
        warned: list[str],
    ) -> None:
        self.release, self.warned, self.retired = release, warned, as_text(job.retire or ())
        self.job, self.storage_options = job, storage_options
        self.store, self.output = Store(job.store, storage_options), Output(job.output, storage_options)
        self.inputs = self._inputs()
        self.known: Known = []
        self.previous = self.output.latest()
        self.today = datetime.fromisoformat(started).date()
        self.side_files = SideFiles(storage_options)
        self.side_files.refresh(address for step in job.steps for address in step.side_files)
        name = f"{datetime.fromisoformat(started):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
        self.record: Record = {
            "format": FORMAT,
            "folder": f"runs/{name}",
            "status": "running",
            "started": started,
            "parameters": {},
            "side_files": {},
            "packages": package_versions(),
            "steps": {},
            "seconds": {},
        }

    def _inputs(self) -> list[Inputs]:
        """A column that is left out at the ingest is gone, so the inputs keep those that the steps need."""
        columns = self.job.columns_used if self.job.inputs else []
        if columns and (manifest := self.store.latest()):
            # In new rows alone, such a column would let a condition drop all the old rows.
            columns = [name for name in columns if name in manifest.carried_schema.names]
        return [each.to_ingest(columns, self.storage_options) for each in self.job.inputs]

    @property
    def _how_to_ingest(self) -> dict[str, Any]:
        return self.job.model_dump(include={"replace_changed", "mirror", "key", "overlap"}, exclude_none=True)

    def dry_run(self, force: bool) -> Outcome:
        manifest = self.store.latest() if self.inputs else self.store.require()
        decision = Intake(self.store, self.inputs, manifest, **self._how_to_ingest).decide(manifest)
        for source in decision.removed:
            what = f"Would remove the rows of {source.url or 'a table'}."
            if source in decision.returning:
                what = f"{source.url} has changed. The run would stop unless its rows are the same."
            tell("would-remove", what, url=source.url)
        for file in decision.fresh:
            tell("would-ingest", f"Would take in {file.url}.", url=file.url)
        if manifest:
            quarantine = Quarantine(self.store, manifest, self.previous, self.release)
            if decision.is_empty and self._is_published(quarantine) and not force:
                return self._outcome("unchanged")
        steps = [step.folder for step in self.job.steps]
        tell("would-run", f"Would run {', '.join(steps)}, and publish to {self.output}.", steps=steps)
        return self._outcome("pending")

    def perform(self, force: bool, skip_gate: bool, performance_report: bool) -> Outcome:
        tell("started", f"Checking {self.store} and its inputs.", folder=self.record["folder"])
        with self._timed("total"):
            manifest = self._ingest()
            note_output(self.store, self.output)
            self._catch_up(manifest)
            quarantine = Quarantine(self.store, manifest, self.previous, self.release)
            if self._is_published(quarantine) and not force:
                if quarantine.held:
                    warn(quarantine.advice())
                # The last run may have been killed after it published, and before it tidied up.
                self._tidy_up()
                return self._outcome("unchanged")
            try:
                sums = self._make_results(quarantine, force, skip_gate, performance_report)
            finally:
                erased = self._erase_if_overtaken(manifest)
        if erased:
            return self._outcome("superseded")
        won = self.output.publish(self.record, self.previous["number"] if self.previous else 0, self.store)
        won &= not self._erase_if_overtaken(manifest)
        if won:
            sums.remove_the_rest()
        self._tidy_up()
        return self._outcome("published", quarantine.newly_held) if won else self._outcome("superseded")

    def _make_results(
        self, quarantine: Quarantine, force: bool, skip_gate: bool, performance_report: bool
    ) -> RunningScores:
        folder, manifest = self.record["folder"], quarantine.manifest
        sieve, answers = Sieve.of(manifest), partial(self._answers, quarantine)
        gate = Gatekeeper(self.job, self.store, self.output, self.previous, quarantine, answers, folder)
        # This finds an output that cannot be written, or cannot publish, before any computing.
        self.output.save(self.record)
        report = f"{folder}/performance.html" if performance_report else None
        with self._discarded_on_failure(sieve), performance_reported(self.output, report):
            self.output.check_exclusive(f"{folder}/record.json", to_json(self.record), drafts=folder)
            checks = gate.before_the_steps()
            self.record |= quarantine.facts()
            if quarantine.held:
                warn(quarantine.advice())
            if not quarantine.rows_used:
                names = name_some([each["name"] for each in quarantine.held.values()])
                checks["batches"] = {"refusal": f"Every batch is in quarantine: {names}."}
            sums = RunningScores(self.store, manifest, self.output, quarantine.ids, afresh=force)
            if quarantine.rows_used and (skip_gate or not refusals(checks)):
                self._compute(quarantine, sums, force)
                checks |= gate.after_the_steps()
        files = self.output.files_of(self.record)
        if files.pop("record.json", None) is None and not self._erase_if_overtaken(manifest):
            raise DcompError(f"{self.output}/{folder} was removed while the run was under way. Run it again.")
        self.record |= {"status": "finished", "finished": _now(), "files": files}
        self.record |= {key: value for key, value in {"gate": checks, "best": gate.best}.items() if value}
        self._note_warnings(sieve)
        if (refusal := " ".join(refusals(checks))) and not (skip_gate and quarantine.rows_used):
            self.output.save(self.record | {"status": "refused", "error": refusal})
            again = "`skip_gate=True`" if quarantine.rows_used else '`release="*"`'
            raise RefusedError(
                f"Not published. {refusal} See {self.output}/{folder}. If that is as it should be, run the job "
                f"once with {again}."
            )
        self.output.save(self.record)
        return sums

    def _note_warnings(self, sieve: Sieve) -> None:
        if self.warned:
            self.record["warnings"] = [
                for_the_record(each, self.job, sieve, self.storage_options) for each in self.warned
            ]

    def _catch_up(self, manifest: Manifest) -> None:
        """Take account of an erasure, or of a restore from a backup, since the last published run."""
        if manifest.erased_before:
            erase_results(self.output, manifest)
        previous = self.previous
        if previous is None or previous["store"]["id"] != manifest.store:
            return
        then = previous["store"]
        if then.get("erasures") != erasure_mark(manifest) and manifest.erased_before:
            self.previous = previous | {"status": ERASED}
        elif not self._follows_previous():
            warn(
                f"The published results are of version {then['version']} of {self.store}, which it no longer has. "
                "If it was restored from a backup, repeat the deletions that were made since."
            )

    def _follows_previous(self) -> bool:
        """Whether the store has come by its own writes from the version of the last published run."""
        then = self.previous["store"] if self.previous else None
        return then is not None and self.store.had(then["id"], then["version"], then["created"])

    def _erase_if_overtaken(self, manifest: Manifest) -> bool:
        """If rows were erased while this run was under way, remove what it has made of them."""
        with contextlib.suppress(StorageError):
            if self.store.manifests.newest() != manifest.version:
                latest = self.store.require()
                if erasure_mark(latest) != erasure_mark(manifest):
                    erase_results(self.output, latest)
                    return True
        return False

    def _tidy_up(self) -> None:
        self.output.refresh_copy()
        if self.job.keep_runs and (n_removed := remove_old_runs(self.output, self.job.keep_runs)):
            tell("note", f"Old runs removed: {n_removed:,}.")

    def _ingest(self) -> Manifest:
        if not self.inputs:
            return self.store.require()
        with self._timed("ingest"):
            done = ingest_files(self.store, self.inputs, append=True, **self._how_to_ingest)
            if done.files_added and len(small_files(self.store.require())) > _MOST_SMALL_FILES:
                compact_store(self.store)
        counts = {
            "files_added": len(done.files_added),
            "files_skipped": len(done.files_skipped),
            "rows_added": done.rows_added,
            "rows_removed": done.rows_removed,
            "rows_kept_out": done.rows_kept_out,
            "rows_repeated": done.rows_repeated,
        }
        self.record["ingest"] = counts
        tell("ingested", f"New files: {len(done.files_added):,}. New rows: {done.rows_added:,}.", **counts)
        return self.store.require()

    def _is_published(self, quarantine: Quarantine) -> bool:
        """Note the store's version in the record, and tell whether the latest results are of just this run."""
        manifest = quarantine.manifest
        self.record |= quarantine.facts()
        self.record["store"] = {
            "url": str(self.store),
            "id": manifest.store,
            "version": manifest.version,
            "created": manifest.created,
            "rows": manifest.n_rows,
            "items": manifest.items.rows,
            "skipped": manifest.skipped,
            "fingerprint": content_fingerprint(manifest),
        }
        if mark := erasure_mark(manifest):
            self.record["store"]["erasures"] = mark
        self._note_inputs(Sieve.of(manifest))
        previous = self.previous
        if previous is None:
            return False
        records = [self.record]
        # A record that an erasure has blanked names no packages.
        if previous.get("packages") != self.record["packages"]:
            # A changed default alone starts no run.
            now = self.record["parameters"]
            steps = [
                step.former_defaults | keys for step, keys in zip(self.job.steps, now["steps"], strict=True)
            ]
            records.append(self.record | {"parameters": now | {"steps": steps}})
        return any(same_basis(each, previous) for each in records) and self.output.is_intact(previous)

    def _note_inputs(self, sieve: Sieve) -> None:
        """The job file may still name a rater who was erased, but the record must not."""
        parameters = self.job.parameters
        if any(step.last_days for step in self.job.steps):
            parameters["today"] = str(self.today)
        parameters["exclude_raters"] = [
            each if sieve.hidden(str(each)) == str(each) else str(each) for each in self.job.exclude_raters
        ]
        if self.retired:
            parameters["retire"] = list(self.retired)
        self.record["parameters"] = hidden(parameters, sieve)
        self.record["side_files"] = {
            sieve.hidden(url): digest for url, digest in self.side_files.hashes.items()
        }

    def _answers(self, quarantine: Quarantine, step: Step) -> JobAnswers:
        reading = self.job.reading_for(step, quarantine.manifest.version, self.today, self.storage_options)
        return JobAnswers((self.job.store,), reading, quarantine.ids, known=self.known)

    def _warn_of_unknown_retired(self, manifest: Manifest) -> None:
        items = ItemTable.read(self.store, manifest.items, manifest.next_code).to_index()
        codes = codes_of(items, self.retired)
        if unknown := [item for item, code in zip(self.retired, codes, strict=True) if code < 0]:
            warn(f"`retire=` names items that the store does not have: {name_some(unknown)}.")

    def _compute(self, quarantine: Quarantine, sums: RunningScores, force: bool) -> None:
        manifest = quarantine.manifest
        if self.retired:
            self._warn_of_unknown_retired(manifest)
        made: dict[str, Made] = {}
        held_out, sieve = self.job.gate.held_out if self.job.gate else 0.0, Sieve.of(manifest)
        for step in self.job.steps:
            if not force and (earlier := self._earlier_results(step, quarantine)[0]):
                step.prepare(self._answers(quarantine, step), earlier)
        for step in self.job.steps:
            tell("step-started", f"Running {step.folder}.", step=step.folder)
            # The record must name what the step reads, and hours may have passed since the start.
            self.side_files.refresh(step.side_files)
            self._note_inputs(sieve)
            out = f"{self.output.url}/{self.record['folder']}/{step.folder}"
            earlier, facts = (None, {}) if force else self._earlier_results(step, quarantine)
            answers, last = self._answers(quarantine, step), self._last_results(step)
            turn = Turn(answers, out, made, earlier, facts, held_out, sums, self.retired, last)
            start, origin = time.perf_counter(), given(space_from=step.space_from(turn))
            with explained("make the results in", out, self.storage_options):
                facts = step.perform(turn) | origin
            if self.previous and facts.get("warm_start"):
                facts["started_from"] = self.previous["folder"]
            seconds = round(time.perf_counter() - start, 3)
            self.record["steps"][step.folder] = facts | {"seconds": seconds}
            tell(
                "step-finished",
                f"Finished {step.folder} in {seconds:.1f} s.",
                step=step.folder,
                seconds=seconds,
            )

    def _earlier_results(self, step: Step, quarantine: Quarantine) -> tuple[str | None, dict[str, Any]]:
        """The step's folder in the last published run, and its facts, if it may go on from there."""
        previous, last = self.previous, self._last_results(step)
        if (
            previous
            and last
            and self._follows_previous()
            and may_start_warm(step, self.record, previous, quarantine)
        ):
            return last, previous["steps"][step.folder]
        return None, {}

    def _last_results(self, step: Step) -> str | None:
        """For a step that starts warm, the folder of its like in the last published run, if that is still whole."""
        previous = self.previous
        if previous is None or not step.starts_warm or not self.output.is_intact(previous):
            return None
        ran = {each.get("name", each["run"]): each["run"] for each in previous["parameters"]["steps"]}
        return (
            f"{self.output.url}/{previous['folder']}/{step.folder}"
            if ran.get(step.folder) == step.run
            else None
        )

    @contextlib.contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.record["seconds"][name] = round(time.perf_counter() - start, 3)

    @contextlib.contextmanager
    def _discarded_on_failure(self, sieve: Sieve) -> Iterator[None]:
        """Leave only a record of what went wrong."""
        try:
            yield
        except BaseException as error:
            status = "failed" if isinstance(error, Exception) else "stopped"
            with contextlib.suppress(StorageError):
                self.output.remove(self.output.sizes(self.record["folder"]))
                cause = for_the_record(str(error), self.job, sieve, self.storage_options)
                self._note_warnings(sieve)
                self.output.save(self.record | {"status": status, "finished": _now(), "error": cause})
            raise

    def _outcome(self, status: Status, quarantined: tuple[str, ...] = ()) -> Outcome:
        latest = self.output.latest()
        if latest is None or latest["status"] == ERASED:
            if status == "superseded":
                tell(
                    status, "Not published, because rows were erased from the store meanwhile. Run it again."
                )
            return Outcome(status)
        folder = f"{self.output}/{latest['folder']}"
        version = latest["store"]["version"]
        opening = {
            "published": "Published.",
            "unchanged": "Nothing has changed.",
            "superseded": "Not published, because a run at least as new has been.",
            "pending": "Nothing was written.",
        }[status]
        tell(
            status,
            f"{opening} The latest results, of store version {version}: {folder}",
            folder=folder,
            store_version=version,
        )
        return Outcome(status, folder, latest, quarantined)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
