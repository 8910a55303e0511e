from typing import Annotated

import typer

from dcomp.fronts.cli.display import note, print_table, say
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource

_MOST_ROWS = 10


@with_source
def command(
    source: AnswerSource,
    by: Annotated[
        str,
        typer.Option(
            metavar="COLUMN", help="The column of groups or conditions, or rater.", show_default=False
        ),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the results.", show_default=False)],
    space: Annotated[
        str | None,
        typer.Option(metavar="FILE.space", help="Use this space, fitted to these answers."),
    ] = None,
    permutations: Annotated[
        int, typer.Option(metavar="N", help="How often the test exchanges the labels, or simulates.")
    ] = 1000,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one result.")] = 0,
) -> None:
    """Test whether groups, conditions or raters see the items differently, and show how."""
    from dcomp.fronts.workflows.compare import compare

    found = compare(source, by=by, out=out, space=space, permutations=permutations, seed=seed)
    for sentence in found._facts().values():
        say(sentence)
    if len(found.values) <= _MOST_ROWS:
        rows = [
            (value, f"{row['answers']:,.0f}", f"{row['common_accuracy']:.1%}", f"{row['own_accuracy']:.1%}")
            for value, row in found.values.iterrows()
        ]
        print_table(
            "Held-out answers predicted", [found.by, "answers", "by the common view", "by its own"], rows
        )
    if len(moved := found.items[found.items["moved"]].head(_MOST_ROWS)):
        rows_moved = [
            (item, f"{row['shift']:.2f}", f"{row['p_value']:.2g}") for item, row in moved.iterrows()
        ]
        print_table("The items that move most clearly", ["item", "shift", "p"], rows_moved)
        say()
        say("A shift of 1 is the radius of the cloud of items. Each p is corrected for the number of items.")
    note(f"Wrote {out}.")
