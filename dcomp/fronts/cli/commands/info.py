import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dcomp.base.storage.json_text import json_text
from dcomp.base.storage.redaction import without_credentials
from dcomp.errors import InputError, counted
from dcomp.fronts.cli.display import print_table, say
from dcomp.fronts.cli.flags import quoted
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.cli.space_summary import show_space
from dcomp.fronts.workflows.answers import AnswerSource

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.evaluation.description import Description
    from dcomp.models.space.estimator import Space

_RATERS_SHOWN = 10


def _for_raters(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Checking raters", show_default=False)


@with_source
def command(
    source: AnswerSource,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every rater.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Examine every question, even in a huge table.")
    ] = False,
    times: Annotated[
        str | None,
        _for_raters("COLUMN", "The response times. By default, a column with a usual name such as rt."),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        _for_raters(
            "NAME=VALUE",
            "Set catches, attention, agreement, position, time or errors. May be repeated.",
        ),
    ] = None,
    doubtful: Annotated[
        str | None, _for_raters("FILE", "Write the doubtful raters here, for --exclude-raters @FILE.")
    ] = None,
) -> None:
    """Say what a table holds, and whether its answers are any good. For a space, say how well it predicts."""
    from dcomp.fronts.workflows.info import info

    if source.is_space and not (times or threshold or doubtful):
        _show_space(source.open_space(), as_json)
        return
    description, raters = info(
        source, exact=exact, times=times, thresholds=dict(map(_threshold, threshold or ())), doubtful=doubtful
    )
    if doubtful == "-":
        return
    if as_json:
        facts = description.to_dict()
        if raters is not None:
            facts["raters"] = json.loads(raters.reset_index().to_json(orient="records"))
        print(json_text(facts, indent=2))
        return
    _show_description(description)
    if raters is not None:
        _show_raters(raters, doubtful)


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().lower(), float(value)
    except ValueError:
        raise InputError(
            f'--threshold takes a name and a number, such as attention=0.3, not "{text}".'
        ) from None


def _show_space(space: "Space", as_json: bool) -> None:
    from dcomp.fronts.workflows.space import space_facts

    if as_json:
        print(json_text(space_facts(space), indent=2))
    else:
        show_space(space)


def _show_description(description: "Description") -> None:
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


def _show_raters(raters: "pd.DataFrame", written: str | None) -> None:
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
            "lapse": f"{row.lapse:.0%}" if row.lapse >= 0 else "",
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
