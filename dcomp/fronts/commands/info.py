"""What a table holds, and how good its answers and raters are."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from dcomp.base.options import option
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.table.kinds import RATER
from dcomp.errors import InputError, counted
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    source_argument,
    space_option,
    switch,
)
from dcomp.fronts.commands.shared.display import print_table, quoted, say
from dcomp.fronts.commands.shared.spaces import show_space, space_facts

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.evaluation.description import Description


_RATERS_SHOWN = 10
_RATERS = "Checking raters"


class Examined(NamedTuple):
    """`raters` is None if the table does not say who answered."""

    description: Description
    raters: pd.DataFrame | None


@dataclass(frozen=True, kw_only=True)
class InfoCommand(Command[Examined]):
    """Say what a table holds, and whether its answers are any good. For a space, say how well it predicts."""

    source: AnswerSource = source_argument()
    as_json: bool = switch("Print JSON, with every rater.", flag="--json", job=False)
    exact: bool = switch("Examine every question, even in a huge table.")
    space: str | None = space_option()
    times: str | None = option(
        str,
        "COLUMN",
        "The response times. By default, a column with a usual name such as rt.",
        panel=_RATERS,
        job=False,
    )
    threshold: Sequence[str] = option(
        str,
        "NAME=VALUE",
        "Set catches, attention, agreement, position, time or errors. May be repeated.",
        default=(),
        repeated=True,
        panel=_RATERS,
        job=False,
    )
    doubtful: str | None = option(
        str,
        "FILE",
        "Write the doubtful raters here, for --exclude-raters @FILE.",
        writes="table",
        panel=_RATERS,
    )

    @property
    def _checks_raters(self) -> bool:
        return bool(self.times or self.threshold or self.doubtful)

    def run(self) -> Examined:
        from dcomp.models.evaluation.description import describe
        from dcomp.models.raters.concerns import Thresholds
        from dcomp.models.raters.front import rater_quality

        source, thresholds = self.source, dict(map(_threshold, self.threshold))
        Thresholds.of(thresholds)
        table = (source.with_times() if self.times is None else source.carrying([self.times])).open_table()
        if RATER not in table.carried and self._checks_raters:
            raise InputError(
                "The table does not say who answered, so raters cannot be checked. Name the column with `rater=`."
            )
        # A space that other steps share warns if it found nothing. Otherwise the verdict says so.
        answers = source.evidence(table) if source.shares_evidence else table
        description = describe(answers, space=self.given_space(self.space), exact=self.exact)
        if RATER not in table.carried:
            return Examined(description, None)
        raters = rater_quality(table, exact=self.exact, times=self.times, thresholds=thresholds)
        if self.doubtful is not None:
            self.write(_to_leave_out(raters, source.options.exclude_raters), self.doubtful)
        return Examined(description, raters)

    def main(self) -> None:
        if not self.source.is_space or self._checks_raters or self.space:
            self.show(self())
        elif self.as_json:
            _print_json(space_facts(self.source.open_space()))
        else:
            show_space(self.source.open_space())

    def show(self, result: Examined) -> None:
        description, raters = result
        if self.doubtful == "-":
            return
        if self.as_json:
            facts = description.to_dict()
            if raters is not None:
                facts["raters"] = json.loads(raters.reset_index().to_json(orient="records"))
            _print_json(facts)
            return
        _show_description(description)
        if raters is not None:
            _show_raters(raters, self.doubtful)


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().lower(), float(value)
    except ValueError:
        raise InputError(
            f'`threshold=` takes a name and a number, such as attention=0.3, not "{text}".'
        ) from None


def _to_leave_out(raters: pd.DataFrame, left_out: Sequence[object]) -> pd.DataFrame:
    """With those who were left out already, since the list may replace the one that named them."""
    import pandas as pd

    found = raters[raters["doubtful"]]
    rows = [*zip(map(str, found.index), found["concerns"], found["seen"], strict=True)]
    rows += [(rater, "", "Was left out already.") for rater in dict.fromkeys(map(str, left_out))]
    return pd.DataFrame(rows, columns=[RATER, "concerns", "seen"], dtype="string")


def _print_json(facts: dict[str, Any]) -> None:
    from dcomp.base.storage.json_text import json_text

    print(json_text(facts, indent=2))


def _show_description(description: Description) -> None:
    for line in repr(description).split("\n"):
        say(line)
    rows = [
        (
            name,
            "yes" if verdict.enough else "no",
            f"{verdict.needed:,}" if verdict.needed else "",
            verdict.rule,
        )
        for name, verdict in description.enough.items()
    ]
    print_table("Enough answers?", ["command", "enough", "questions needed", "by this measure"], rows)


def _show_raters(raters: pd.DataFrame, written: str | None) -> None:
    shown = raters.head(_RATERS_SHOWN)
    rows = [
        {
            "rater": row.Index,
            "answers": f"{row.answers:,}",
            "failed catches": f"{row.failed_catch_trials} of {row.catch_trials}" if row.catch_trials else "",
            "others predict": (
                f"{row.accuracy:.0%} ({row.accuracy_low:.0%} to {row.accuracy_high:.0%})"
                if row.predicted
                else ""
            ),
            "lapse": f"{row.lapse:.0%} ({row.lapse_low:.0%} to {row.lapse_high:.0%})"
            if row.lapse >= 0
            else "",
            "agreement": f"{row.agreement:.0%} of {row.compared:,}" if row.compared else "",
            "position": f"{row.position_share:.0%} on {row.position}" if row.position_share > 0 else "",
            "time": f"{row.time:,.{2 * (row.time < 100)}f}" if row.time > 0 else "",
            "concerns": row.concerns,
        }
        for row in shown.itertuples()
    ]
    header = [name for row in rows[:1] for name in row if any(each[name] != "" for each in rows)]
    title = f"Raters, the most doubtful first ({len(shown)} of {len(raters):,})"
    print_table(title, header, [[row[name] for name in header] for row in rows])
    if shown["seen"].any():
        say()
    for rater, seen in shown["seen"][shown["seen"].ne("")].items():
        say(f"{rater}: {seen}")
    found, minority = (
        counted(int(raters["doubtful"].sum()), "doubtful rater"),
        raters["pattern"].eq("minority").sum(),
    )
    if minority:
        say()
        say(f"Consistent but different: {counted(minority, 'rater')}. That is no reason to leave anyone out.")
    if written is not None:
        name = without_credentials(written)
        say()
        say(
            f"Listed {found} in {name}. Any command leaves them out with --exclude-raters {quoted('@' + name)}."
        )
    elif raters["doubtful"].any():
        say()
        say(
            f"Found {found}. List them with --doubtful FILE. Any command leaves them out with --exclude-raters @FILE."
        )
