import json
from typing import TYPE_CHECKING, Annotated

import typer

from dcomp.cli.display import print_table, say
from dcomp.cli.options import with_source
from dcomp.cli.space_summary import show_space
from dcomp.workflows.answers import AnswerSource

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.quality.summary import Description
    from dcomp.space.estimator import Space

_RATERS_SHOWN = 10


@with_source
def command(
    source: AnswerSource,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every rater.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Examine every question, even in a huge table.")
    ] = False,
) -> None:
    """Say what a table holds, and whether its answers are any good. For a space, say how well it predicts."""
    from dcomp.workflows.info import info

    if source.is_space:
        _show_space(source.open_space(), as_json)
        return
    description, raters = info(source, exact=exact)
    if as_json:
        facts = description.to_dict()
        if raters is not None:
            facts["raters"] = json.loads(raters.reset_index().to_json(orient="records"))
        print(json.dumps(facts, indent=2))
        return
    _show_description(description)
    if raters is not None:
        _show_raters(raters)


def _show_space(space: "Space", as_json: bool) -> None:
    from dcomp.workflows.space import space_facts

    if as_json:
        print(json.dumps(space_facts(space), indent=2))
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


def _show_raters(raters: "pd.DataFrame") -> None:
    shown = raters.head(_RATERS_SHOWN)
    rows = [
        (
            row.Index,
            f"{row.answers:,}",
            f"{row.failed_catch_trials} of {row.catch_trials}" if row.catch_trials else "",
            f"{row.agreement:.0%} of {row.compared:,}" if row.compared else "",
            f"{row.position_share:.0%} on {row.position}" if row.position_share > 0 else "",
            row.concerns,
        )
        for row in shown.itertuples()
    ]
    title = f"Raters, the most doubtful first ({len(shown)} of {len(raters):,})"
    print_table(title, ["rater", "answers", "failed catches", "agreement", "position", "concerns"], rows)
    if raters["concerns"].any():
        say()
        say("Any command leaves raters out with --exclude-raters.")
