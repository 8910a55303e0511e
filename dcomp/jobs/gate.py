"""The checks that a run must pass before it takes the place of the published one."""

import contextlib
import dataclasses
import warnings
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dcomp.errors import InputError, counted
from dcomp.jobs.keys import Section
from dcomp.jobs.publishing import Record
from dcomp.reading import narrowed
from dcomp.storage.shared import Shared
from dcomp.store.manifest import Manifest
from dcomp.store.opening import table_of
from dcomp.store.sieve import Sieve
from dcomp.store.versions import Store, VersionGoneError
from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.graph import after, question_columns
from dcomp.table.ids import canonical
from dcomp.table.kinds import CHOICES
from dcomp.table.question_sample import QuestionSample, id_hashes, lasting_hashes
from dcomp.table.questions import Hashes, combined
from dcomp.table.trials import as_asked
from dcomp.workflows.answers import AnswerSource

if TYPE_CHECKING:
    from dcomp.space.estimator import Space

Share = Annotated[float, Field(ge=0, le=1)]


class Gate(Section):
    """How much worse than the published run a new one may be."""

    max_rows_drop: Share | None = None
    max_accuracy_drop: Share | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05

    @property
    def held_out(self) -> float:
        """The share of the questions that no space is fitted to."""
        return 0.0 if self.max_accuracy_drop is None else self.holdout

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.max_rows_drop is None and self.max_accuracy_drop is None:
            raise ValueError("give max_rows_drop, max_accuracy_drop or both.")
        return self


class RefusedError(InputError):
    """The gate did not let a run be published. Running it again would not help."""

    event = "refused"


@dataclasses.dataclass(frozen=True)
class OneSide(AnswerSource):
    """The answers to the questions that are `held_out`, or to all the others. `share` is that of the former."""

    share: float
    held_out: bool

    def open(self) -> Comparisons:
        whole = AnswerSource(self.urls, self.options).open_table()
        return _side(whole, self.share, held_out=self.held_out)


def held_out_by(parameters: dict[str, Any]) -> float:
    """The share of the questions that the run with this record's parameters held out."""
    gate = parameters.get("gate", {})
    return float(gate["holdout"]) if "max_accuracy_drop" in gate else 0.0


def check_rows(gate: Gate, previous: Record, manifest: Manifest) -> dict[str, Any] | None:
    """What the record says of this check, with a `refusal` if it failed. None if there is nothing to check."""
    if gate.max_rows_drop is None:
        return None
    before, deleted = previous["store"]["rows"], _rows_deleted(previous, manifest)
    facts: dict[str, Any] = {"before": before, "deleted": deleted, "now": manifest.n_rows}
    if manifest.n_rows < (1 - gate.max_rows_drop) * (before - deleted):
        but = f", of which {deleted:,} were deleted on request" if deleted else ""
        facts["refusal"] = (
            f"The store has {counted(manifest.n_rows, 'row')}, where the published run had {before:,}{but}. "
            f"The job allows a fall of {gate.max_rows_drop:.1%}."
        )
    return facts


def check_accuracy(
    gate: Gate, step: str, spaces: tuple[str, str], source: AnswerSource, previous: Record, manifest: Manifest
) -> dict[str, Any]:
    """Judge the published and the new space, at these URLs, on the same questions that neither has seen.

    They are judged on today's answers, and on those that were there at the published run: a flood of bad answers
    would otherwise vouch for the space that has learnt from it.
    """
    from dcomp.space.estimator import Space

    old, new = (Space.load(url, storage_options=source.storage_options) for url in spaces)
    share = min(gate.held_out, held_out_by(previous["parameters"]))
    # A space from before the gate was fitted to the held-out questions too, and remembers which.
    seen = None if share else old._questions
    deleted = min(1.0, _rows_deleted(previous, manifest) / previous["store"]["rows"])
    facts: dict[str, Any] = {}
    for name, table in _answers(source, previous, manifest).items():
        found = _compared(old, new, _side(table, share or gate.held_out, held_out=True, seen=seen))
        facts[name] = found
        if found is None:
            continue
        # Accuracy grows ever more slowly with the answers, so it falls by no more than their share.
        allowed = (gate.max_accuracy_drop or 0) + deleted * max(0, found["before"] - found["chance"])
        if found["difference_high"] is not None and found["difference_high"] < -allowed:
            facts["refusal"] = (
                f'The space of the step "{step}" predicts {found["now"]:.1%} of {found["answers"]:,} held-out '
                f"answers{' from before' * (name == 'earlier_answers')}, where the published one predicts "
                f"{found['before']:.1%}. That is at least {-100 * found['difference_high']:.1f} points less, beyond "
                f"sampling error, and the job allows {100 * allowed:.1f}."
            )
    return facts


def _rows_deleted(previous: Record, manifest: Manifest) -> int:
    since = previous["store"]["version"] if previous["store"]["id"] == manifest.store else manifest.version
    return sum(deletion.rows for deletion in manifest.deletions if deletion.version > since)


def _answers(source: AnswerSource, previous: Record, manifest: Manifest) -> dict[str, Comparisons]:
    tables = {"all_answers": source.open_table()}
    store, then = Store(source.urls[0], source.storage_options), previous["store"]
    if store.had(then["id"], then["version"], then["created"]) and then["version"] < manifest.version:
        # A vacuum may have removed that version, or none of its rows may meet today's conditions.
        with contextlib.suppress(InputError, VersionGoneError), warnings.catch_warnings(action="ignore"):
            earlier = store.manifest(then["version"])
            superseded = earlier.paths - manifest.paths
            areas = {path.partition("/")[0] for path in superseded}
            if superseded <= {path for area in areas for path in store.sizes(area)}:
                table, sieve = table_of(store, earlier), Sieve.of(manifest)
                if sieve.deletions != earlier.deletions:
                    step = partial(_without_deleted, sieve, table.kind)
                    table = after(table, step, needs=table.carried, inputs=[Shared(canonical(table.items))])
                tables["earlier_answers"] = narrowed(table, source.options)
    return tables


def _compared(old: "Space", new: "Space", answers: Comparisons) -> dict[str, Any] | None:
    """None if no answer is about items that both spaces have."""
    from dcomp.evaluation.front import evaluate

    try:
        # New items are left out every night, which is no news.
        with warnings.catch_warnings(action="ignore"):
            result = evaluate({"before": old, "now": new}, answers)
    except InputError:
        return None
    now = result.loc["now"]
    limits = {
        name: None if np.isnan(now[name]) else float(now[name])
        for name in ("difference_low", "difference_high")
    }
    accuracies = {name: float(accuracy) for name, accuracy in result["accuracy"].items()}
    return {"answers": int(now["answers"]), "chance": float(now["chance"]), **accuracies, **limits}


def _side(
    table: Comparisons, share: float, *, held_out: bool, seen: QuestionSample | None = None
) -> Comparisons:
    """A question's side depends only on its ids, so it is the same in every run."""
    if table.kind != ("triplet" if table.asked == CHOICES else table.asked):
        table = as_asked(table)
    step = partial(_on_side, table.kind, share, held_out)
    return after(table, step, question_columns(table), [Shared(id_hashes(table.items)), Shared(seen)])


def _on_side(
    kind: str, share: float, held_out: bool, block: Block, ids: Hashes, seen: QuestionSample | None
) -> Block:
    hashes = lasting_hashes(block, kind, ids)
    # Hashed again, because a space remembers the questions whose hashes are smallest.
    chosen = (combined(np.ones(len(block), np.uint64), hashes) < np.uint64(share * 2**64)) == held_out
    if seen is not None:
        chosen &= ~seen.holds(hashes) & ((hashes <= seen.hashes[-1]) if seen.share < 1 else True)
    return block.take(chosen)


def _without_deleted(sieve: Sieve, kind: str, block: Block, ids: pa.Array) -> Block:
    return block.take(~sieve.deleted(block, kind, ids))
