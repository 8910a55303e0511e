"""One run's way through the gate: its new batches before the steps, and its rows and spaces after them."""

import contextlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from dcomp.base.storage.shared import Shared
from dcomp.data.reading import narrowed
from dcomp.data.store.opening import table_of
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.versions import Store, VersionGoneError
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after
from dcomp.data.table.ids import canonical
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError
from dcomp.fronts.jobs.answers import JobAnswers
from dcomp.fronts.jobs.gate import check_accuracy, check_best, check_rows, held_out_by, rows_deleted
from dcomp.fronts.jobs.job_file import Job
from dcomp.fronts.jobs.publishing import ERASED, Output, Record
from dcomp.fronts.jobs.quarantine import Quarantine, quarantined_in, rows_used_by, version_seen
from dcomp.fronts.jobs.steps import FitStep, Step
from dcomp.fronts.jobs.verdicts import PASSED, QUARANTINED, USUAL_DROP, BatchJudge, Verdict, unjudged

if TYPE_CHECKING:
    import pyarrow as pa

    from dcomp.models.space.estimator import Space

Checks = dict[str, Any]


class Gatekeeper:
    """`answers` gives what a step reads, and `folder` is the run's. Each check may hold a `refusal`."""

    def __init__(
        self,
        job: Job,
        store: Store,
        output: Output,
        previous: Record | None,
        quarantine: Quarantine,
        answers: Callable[[Step], JobAnswers],
        folder: str,
    ) -> None:
        self.gate, self.store, self.output, self.previous = job.gate, store, output, previous
        self.quarantine, self.manifest = quarantine, quarantine.manifest
        self.answers, self.folder = answers, folder
        self.fits = [step for step in job.steps if isinstance(step, FitStep)]
        self.judges_batches = bool(self.fits) and not (job.gate and job.gate.quarantine is False)
        self.best: dict[str, Any] = {}
        self._earlier_spaces: dict[str, Space | None] = {}

    def before_the_steps(self) -> Checks:
        checks: Checks = {}
        if self.judges_batches and self.quarantine.new:
            self.quarantine.take(self._verdicts())
        if self.previous is None:
            return checks
        if self.gate and (
            found := check_rows(self.gate, self.previous, self.manifest, self.quarantine.rows_used)
        ):
            checks["rows"] = found
        is_judged = self.judges_batches or (self.gate and self.gate.held_out)
        if is_judged and self.previous["status"] == ERASED and not self.quarantine.accepted:
            checks["earlier answers"] = {
                "refusal": "An erasure has removed the published space, and other batches have replaced all that it "
                "was fitted to, so there is nothing to judge them by."
            }
        return checks

    def after_the_steps(self) -> Checks:
        from dcomp.models.space.estimator import Space

        gate, previous, checks = self.gate, self.previous, {}
        if not (gate and gate.held_out):
            return {}
        for step in self.fits:
            new = Space.load(self._url(self.folder, step), storage_options=self.output.storage_options)
            today = self.answers(step).open_table()
            if previous and gate.max_accuracy_drop is not None and (old := self._earlier_space(step)):
                tables = {"all_answers": today} | self._earlier_answers(step, previous)
                # A space that was fitted just now has lost the deleted rows too, and has today's hold-out.
                published = self._is_published(step)
                deleted = min(1.0, rows_deleted(previous, self.manifest) / rows_used_by(previous)) * published
                share = held_out_by(previous["parameters"]) if published else gate.held_out
                checks[f"accuracy of {step.folder}"] = check_accuracy(
                    gate, step.folder, (old, new), tables, share, deleted
                )
            if gate.max_accuracy_drop_from_best is not None:
                best, answers = self._best_run(step)
                found, self.best[step.folder] = check_best(
                    gate, step.folder, new, best, answers, today, self.manifest.version
                )
                checks |= {f"accuracy of {step.folder} against the best": found} if found else {}
        return checks

    def _verdicts(self) -> dict[str, Verdict]:
        """A batch fails if it does so for any fit step, which sees only the rows that meet its conditions."""
        new = [each.id for each in self.quarantine.new]
        by_step = []
        for step in self.fits:
            if (space := self._earlier_space(step)) is None:
                by_step.append(dict.fromkeys(new, unjudged("there is no earlier space")))
                continue
            others, reading = self.quarantine.all_but(self.quarantine.new), self.answers(step).options
            table = table_of(self.store, self.manifest, without=others, batches=True)
            # The steps warn of values that no row has. These are only the new rows.
            with warnings.catch_warnings(action="ignore"):
                table = table.where(reading.where)
                table = table.exclude(RATER, reading.exclude_raters) if reading.exclude_raters else table
            judge = BatchJudge(space, (self.gate and self.gate.max_batch_drop) or USUAL_DROP)
            found = judge.verdicts(table, new)
            by_step.append({batch: verdict | {"step": step.folder} for batch, verdict in found.items()})
        weight = {QUARANTINED: 2, PASSED: 1}
        return {
            batch: max((each[batch] for each in by_step), key=lambda found: weight.get(found["verdict"], 0))
            for batch in new
        }

    def _url(self, folder: str, step: Step) -> str:
        return f"{self.output.url}/{folder}/{step.folder}/model.space"

    def _is_published(self, step: Step) -> bool:
        previous = self.previous
        if previous is None or previous["status"] == ERASED:
            return False
        return f"{step.folder}/model.space" in self.output.files_of(previous)

    def _earlier_space(self, step: FitStep) -> "Space | None":
        """The published space. If that is erased or expired, one of the batches that it had."""
        from dcomp.models.space.estimator import Space

        if step.folder not in self._earlier_spaces:
            space = None
            if self.previous and self._is_published(step):
                url = self._url(self.previous["folder"], step)
                space = Space.load(url, storage_options=self.output.storage_options)
            elif self.quarantine.accepted and (self.quarantine.new or self.quarantine.released):
                name = f"{self.folder}/{step.folder}/earlier.space"
                answers = self._accepted(step).but(share=self.gate.held_out if self.gate else 0.0)
                with warnings.catch_warnings(action="ignore"):
                    if _opened(answers) is not None:
                        space = step.fit(answers, f"{self.output.url}/{name}")
                self.output.remove([name])
            self._earlier_spaces[step.folder] = space
        return self._earlier_spaces[step.folder]

    def _accepted(self, step: Step) -> JobAnswers:
        return self.answers(step).but(without=self.quarantine.all_but(self.quarantine.accepted))

    def _earlier_answers(self, step: Step, previous: Record) -> dict[str, Comparisons]:
        """Those that the published run used, less any that were deleted."""
        version = version_seen(self.store, self.manifest, previous)
        if version == self.manifest.version and not self.quarantine.released:
            return {}
        table = self._version(version, quarantined_in(previous), step) if version else None
        table = _opened(self._accepted(step)) if table is None else table
        return {} if table is None else {"earlier_answers": table}

    def _version(self, version: int, without: frozenset[str], step: Step) -> Comparisons | None:
        """None if a vacuum or an erasure has removed it, or if none of its rows meets today's conditions."""
        with contextlib.suppress(InputError, VersionGoneError), warnings.catch_warnings(action="ignore"):
            earlier, sieve = self.store.manifest(version), Sieve.of(self.manifest)
            superseded = earlier.paths - self.manifest.paths
            areas = {path.partition("/")[0] for path in superseded}
            if superseded <= {path for area in areas for path in self.store.sizes(area)}:
                table = table_of(self.store, earlier, without=without, batches=True)
                if sieve.deletions != earlier.deletions:
                    sift = partial(_without_deleted, sieve, table.kind)
                    table = after(
                        table, sift, needs=table.carried, inputs=[Shared(canonical(table.items), "ids")]
                    )
                return narrowed(table, self.answers(step).options)
        return None

    def _best_run(self, step: Step) -> tuple[dict[str, Any] | None, Comparisons | None]:
        """What the published record says of the step's best run, and what is left of that run's answers."""
        best = (self.previous or {}).get("best", {}).get(step.folder)
        if best is None or not version_seen(self.store, self.manifest, self.previous):
            return None, None
        sources = [each for each in self.quarantine.accepted if each.version <= best["version"]]
        return best, _opened(self.answers(step).but(without=self.quarantine.all_but(sources)))


def refusals(checks: Checks) -> list[str]:
    return [facts["refusal"] for facts in checks.values() if "refusal" in facts]


def _opened(answers: JobAnswers) -> Comparisons | None:
    """None if no row is left of them."""
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        return answers.open_table()
    return None


def _without_deleted(sieve: Sieve, kind: str, block: Block, ids: "pa.Array") -> Block:
    return block.take(~sieve.deleted(block, kind, ids))
