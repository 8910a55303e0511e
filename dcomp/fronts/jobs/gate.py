"""The checks that a run must pass before it takes the place of the published one."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from dcomp.data.store.format.manifest import Manifest
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.question_sample import unseen
from dcomp.data.table.resampling import LASTING, hold_out
from dcomp.errors import InputError, counted
from dcomp.fronts.jobs.keys import Section
from dcomp.fronts.jobs.publishing import Record
from dcomp.fronts.jobs.quarantine import rows_used_by

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

Share = Annotated[float, Field(ge=0, le=1)]
_NEED_A_HOLDOUT = {"max_accuracy_drop", "max_accuracy_drop_from_best"}


class Gate(Section):
    """How much worse than the published run a new one may be."""

    max_rows_drop: Share | None = None
    max_rows_rise: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    max_accuracy_drop: Share | None = None
    max_accuracy_drop_from_best: Share | None = None
    quarantine: bool | None = None
    max_batch_drop: Annotated[float, Field(gt=0, le=2)] | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05

    @property
    def held_out(self) -> float:
        """The share of the questions that no space is fitted to."""
        return held_out_by({"gate": self.model_dump(exclude_none=True)})

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if not self.model_fields_set - {"holdout"}:
            raise ValueError("give a limit, such as max_rows_drop or max_accuracy_drop.")
        return self


class RefusedError(InputError):
    """The gate did not let a run be published. Running it again would not help."""

    event = "refused"


def held_out_by(parameters: dict[str, Any]) -> float:
    """The share of the questions that the run with this record's parameters held out."""
    gate = parameters.get("gate", {})
    return float(gate["holdout"]) if _NEED_A_HOLDOUT & gate.keys() else 0.0


def check_rows(gate: Gate, previous: Record, manifest: Manifest, now: int) -> dict[str, Any] | None:
    """What the record says of this check, with a `refusal` if it failed. Rows in quarantine do not count."""
    if gate.max_rows_drop is None and gate.max_rows_rise is None:
        return None
    before, deleted = rows_used_by(previous), rows_deleted(previous, manifest)
    facts: dict[str, Any] = {"before": before, "deleted": deleted, "now": now}
    but = f", of which {deleted:,} were deleted on request" if deleted else ""
    found = f"The run has {counted(now, 'row')}, where the published run had {before:,}{but}."
    if gate.max_rows_drop is not None and now < (1 - gate.max_rows_drop) * (before - deleted):
        facts["refusal"] = f"{found} The job allows a fall of {gate.max_rows_drop:.1%}."
    if gate.max_rows_rise is not None and now > (1 + gate.max_rows_rise) * before:
        facts["refusal"] = f"{found} The job allows a rise of {gate.max_rows_rise:.1%}."
    return facts


def check_accuracy(
    gate: Gate,
    step: str,
    spaces: tuple["Space", "Space"],
    tables: Mapping[str, Comparisons],
    held_out_before: float,
    deleted: float,
) -> dict[str, Any]:
    """Judge the earlier and the new space on the same questions that neither has seen.

    The `tables` are today's answers, and those of the published run: a flood of bad answers would otherwise vouch
    for the space that has learnt from it. `deleted` is the share of the earlier space's rows that have gone.
    """
    from dcomp.models.space.estimator import model_of

    (old, new), share = spaces, min(gate.held_out, held_out_before)
    facts: dict[str, Any] = {}
    for name, table in tables.items():
        _, held_out = hold_out(table, share or gate.held_out, stream=LASTING)
        # A space from before the gate was fitted to the held-out questions too, and remembers which.
        found = _compared(old, new, held_out if share else unseen(held_out, model_of(old).questions))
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


def check_best(
    gate: Gate,
    step: str,
    space: "Space",
    best: dict[str, Any] | None,
    answers_then: Comparisons | None,
    answers_now: Comparisons,
    version: int,
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Judge the space on the best run's held-out answers, or on today's if those are gone.

    Gives the facts, and the best run from now on. Only its accuracy is kept, so it outlasts its files. A run that
    fails and is published all the same becomes the best, since a person has accepted it.
    """

    def measured(table: Comparisons | None) -> "pd.Series | None":
        if table is None:
            return None
        result = _evaluated({"now": space}, hold_out(table, gate.held_out, stream=LASTING)[1])
        return None if result is None else result.loc["now"]

    today = measured(answers_now)
    own = best if today is None else {"version": version, "accuracy": float(today["accuracy"])}
    found = today if answers_then is None else measured(answers_then)
    if best is None or found is None:
        return None, own
    now, high = float(found["accuracy"]), float(found["accuracy_high"])
    facts = {"answers": int(found["answers"]), "best": best["accuracy"], "now": now, "now_high": high}
    if high < best["accuracy"] - (allowed := gate.max_accuracy_drop_from_best or 0):
        facts["refusal"] = (
            f'The space of the step "{step}" predicts {now:.1%} of {facts["answers"]:,} held-out answers, where '
            f"the best run, of version {best['version']}, predicted {best['accuracy']:.1%}. That is at least "
            f"{100 * (best['accuracy'] - high):.1f} points less, and the job allows {100 * allowed:.1f}."
        )
    is_better = own is not None and min(now, own["accuracy"]) >= best["accuracy"]
    return facts, own if is_better or "refusal" in facts else best


def rows_deleted(previous: Record, manifest: Manifest) -> int:
    """Those that deletions have taken since the published run, other than from its quarantine."""
    since = previous["store"]["version"] if previous["store"]["id"] == manifest.store else manifest.version
    total = sum(deletion.rows for deletion in manifest.deletions if deletion.version > since)
    left = {source.id: source.rows for source in manifest.sources}
    unused = sum(
        each["rows"] - left.get(each["batch"], each["rows"]) for each in previous.get("quarantined", ())
    )
    return max(0, total - max(0, int(unused)))


def _evaluated(spaces: dict[str, "Space"], answers: Comparisons) -> pd.DataFrame | None:
    """None if no answer is about items that all the spaces have."""
    from dcomp.models.evaluation.front import evaluate

    try:
        # New items are left out every night, which is no news.
        with warnings.catch_warnings(action="ignore"):
            return evaluate(spaces, answers)
    except InputError:
        return None


def _compared(old: "Space", new: "Space", answers: Comparisons) -> dict[str, Any] | None:
    if (result := _evaluated({"before": old, "now": new}, answers)) is None:
        return None
    now = result.loc["now"]
    limits = {
        name: None if np.isnan(now[name]) else float(now[name])
        for name in ("difference_low", "difference_high")
    }
    accuracies = {name: float(accuracy) for name, accuracy in result["accuracy"].items()}
    return {"answers": int(now["answers"]), "chance": float(now["chance"]), **accuracies, **limits}
