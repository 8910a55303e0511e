"""One run of a job: take in what is new, compute, and publish all of it or nothing."""

import contextlib
import importlib.metadata
import os
import platform
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import dcomp
from dcomp.errors import DcompError, check_type
from dcomp.jobs.dask_settings import performance_reported, with_overrides
from dcomp.jobs.job_file import Job, read_job, with_keys
from dcomp.jobs.logs import tell
from dcomp.jobs.publishing import FORMAT, Output, Record, same_basis
from dcomp.jobs.side_files import SideFiles
from dcomp.jobs.steps import Step, Turn
from dcomp.storage.failures import StorageError, explained
from dcomp.storage.files import StorageOptions
from dcomp.storage.redaction import redact
from dcomp.store.compaction import compact_store, small_files
from dcomp.store.ingesting import ingest_files
from dcomp.store.manifest import Manifest
from dcomp.store.new_files import Inputs, Intake
from dcomp.store.versions import Store
from dcomp.workflows.answers import AnswerSource
from dcomp.workflows.dask_cluster import on_cluster

_PACKAGES = ("dask", "distributed", "fsspec", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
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
    """

    status: Status
    folder: str | None = None
    record: Record | None = field(default=None, repr=False)


def run_job(
    path: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    force: bool = False,
    storage_options: StorageOptions = None,
    **dask_settings: Any,
) -> Outcome:
    """Run a job file. It is safe to kill a run, to repeat it, and to start two at once.

    Args:
        dry_run: check the job and its inputs, say what would be done, and write nothing.
        force: compute even if nothing has changed since the latest published run, and without a warm start.
        storage_options: for fsspec, in place of credentials from the environment.
        dask_settings: keys of the file's `[dask]` table, which override it. Unless they name a
            cluster, the caller's `Client` is used if there is one.
    """
    check_type(path, (str, os.PathLike), "the path or URL of a job file")
    started = _now()
    try:
        job = read_job(path)
        settings = with_overrides(job.dask, dask_settings)
        run = _Run(job, storage_options, started)
        if dry_run:
            return run.dry_run(force)
        with on_cluster(**settings.model_dump(exclude={"performance_report"})):
            return run.perform(force, settings.performance_report)
    except DcompError as error:
        error.args = (with_keys(str(error)),)
        raise


class _Run:
    """One run, and the record of it, which is filled in as the run goes on."""

    def __init__(self, job: Job, storage_options: StorageOptions, started: str) -> None:
        self.job, self.storage_options = job, storage_options
        self.store, self.output = Store(job.store, storage_options), Output(job.output, storage_options)
        self.inputs = self._inputs()
        self.previous = self.output.latest()
        self.side_files = SideFiles(storage_options)
        self.side_files.refresh(address for step in job.steps for address in step.side_files)
        name = f"{datetime.fromisoformat(started):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}"
        self.record: Record = {
            "format": FORMAT,
            "folder": f"runs/{name}",
            "status": "running",
            "started": started,
            "parameters": job.parameters,
            "side_files": self.side_files.hashes,
            "packages": _package_versions(),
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

    def dry_run(self, force: bool) -> Outcome:
        manifest = self.store.latest() if self.inputs else self.store.require()
        decision = Intake(self.store, self.inputs, manifest, replace_changed=self.job.replace_changed).decide(
            manifest
        )
        for file in decision.fresh:
            tell("would-ingest", f"Would take in {file.url}.", url=file.url)
        if (
            manifest
            and not (decision.fresh or decision.removed)
            and self._is_published(manifest)
            and not force
        ):
            return self._outcome("unchanged")
        steps = [step.folder for step in self.job.steps]
        tell("would-run", f"Would run {', '.join(steps)}, and publish to {self.output}.", steps=steps)
        return self._outcome("pending")

    def perform(self, force: bool, performance_report: bool) -> Outcome:
        tell("started", f"Checking {self.store} and its inputs.", folder=self.record["folder"])
        with self._timed("total"):
            manifest = self._ingest()
            if self._is_published(manifest) and not force:
                # The last run may have been killed after it published, and before it wrote latest.json.
                self.output.refresh_copy()
                return self._outcome("unchanged")
            # Writing the record first finds an output that cannot be written, before any computing.
            self.output.save(self.record)
            report = f"{self.record['folder']}/performance.html" if performance_report else None
            with self._discarded_on_failure(), performance_reported(self.output, report):
                self._compute(manifest, force)
        files = self.output.files_of(self.record)
        files.pop("record.json")
        self.record |= {"status": "finished", "finished": _now(), "files": files}
        self.output.save(self.record)
        won = self.output.publish(self.record, self.previous["number"] if self.previous else 0)
        self.output.refresh_copy()
        return self._outcome("published" if won else "superseded")

    def _ingest(self) -> Manifest:
        if not self.inputs:
            return self.store.require()
        with self._timed("ingest"):
            done = ingest_files(
                self.store, self.inputs, append=True, replace_changed=self.job.replace_changed
            )
            if done.files_added and len(small_files(self.store.require())) > _MOST_SMALL_FILES:
                compact_store(self.store)
        counts = {
            "files_added": len(done.files_added),
            "files_skipped": len(done.files_skipped),
            "rows_added": done.rows_added,
            "rows_removed": done.rows_removed,
        }
        self.record["ingest"] = counts
        tell("ingested", f"New files: {len(done.files_added):,}. New rows: {done.rows_added:,}.", **counts)
        return self.store.require()

    def _is_published(self, manifest: Manifest) -> bool:
        """Note the store's version in the record, and tell whether the latest results are of just this run."""
        self.record["store"] = {
            "url": str(self.store),
            "id": manifest.store,
            "version": manifest.version,
            "created": manifest.created,
            "rows": manifest.n_rows,
            "items": manifest.items.rows,
            "skipped": manifest.skipped,
        }
        previous = self.previous
        return previous is not None and same_basis(self.record, previous) and self.output.is_intact(previous)

    def _compute(self, manifest: Manifest, force: bool) -> None:
        made: dict[str, tuple[str, str]] = {}
        for step in self.job.steps:
            tell("step-started", f"Running {step.folder}.", step=step.folder)
            # The record must name what the step reads, and hours may have passed since the start.
            self.side_files.refresh(step.side_files)
            out = f"{self.output.url}/{self.record['folder']}/{step.folder}"
            reading = self.job.reading_for(step, manifest.version, self.storage_options)
            earlier = None if force else self._earlier_results(step, manifest)
            start = time.perf_counter()
            with explained("make the results in", out, self.storage_options):
                facts = step.perform(Turn(AnswerSource((self.job.store,), reading), out, made, earlier))
            seconds = round(time.perf_counter() - start, 3)
            self.record["steps"][step.folder] = facts | {"seconds": seconds}
            tell(
                "step-finished",
                f"Finished {step.folder} in {seconds:.1f} s.",
                step=step.folder,
                seconds=seconds,
            )

    def _earlier_results(self, step: Step, manifest: Manifest) -> str | None:
        """The step's folder in the last published run, if only new rows have come since.

        A warm start from other results could keep the effect of answers that are no longer wanted.
        """
        previous, now = self.previous, self.record["parameters"]
        if previous is None or previous["store"]["id"] != manifest.store:
            return None
        version, before = previous["store"]["version"], previous["parameters"]
        rows_kept = sum(source.rows for source in manifest.sources if source.version <= version)
        usable = (
            rows_kept == previous["store"]["rows"]
            and all(before.get(key) == now.get(key) for key in ("exclude_raters", "where", "cap_repeats"))
            and step.model_dump(mode="json", exclude_none=True) in before["steps"]
            and self.output.is_intact(previous)
        )
        return f"{self.output.url}/{previous['folder']}/{step.folder}" if usable else None

    @contextlib.contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.record["seconds"][name] = round(time.perf_counter() - start, 3)

    @contextlib.contextmanager
    def _discarded_on_failure(self) -> Iterator[None]:
        """Leave only a record of what went wrong."""
        try:
            yield
        except BaseException as error:
            status = "failed" if isinstance(error, Exception) else "stopped"
            with contextlib.suppress(StorageError):
                self.output.remove(self.output.sizes(self.record["folder"]))
                cause = redact(with_keys(str(error)), self.storage_options)
                self.output.save(self.record | {"status": status, "finished": _now(), "error": cause})
            raise

    def _outcome(self, status: Status) -> Outcome:
        latest = self.output.latest()
        if latest is None:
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
        return Outcome(status, folder, latest)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"dcomp": dcomp.__version__, "python": platform.python_version(), **versions}
