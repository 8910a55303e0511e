from typing import Annotated

import typer

from dcomp.errors import counted
from dcomp.fronts.cli.display import note, say
from dcomp.fronts.cli.options import with_optional_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_optional_source
def command(
    source: AnswerSource,
    questions: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="The trials in the list, over all raters.", show_default=False),
    ],
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A new .csv or .json file. By default, standard output."),
    ] = None,
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The items to ask about. By default, those of the answers."),
    ] = None,
    goal: Annotated[str, typer.Option(metavar="NAME", help="space, medoid or outliers.")] = "space",
    top: Annotated[
        int | None, typer.Option(metavar="K", help="How many to find. By default 1 medoid, or 5 outliers.")
    ] = None,
    raters: Annotated[
        str | None,
        typer.Option(metavar="R", help="Split the list among so many raters, or among these: ann,bo."),
    ] = None,
    random_share: Annotated[
        float, typer.Option(metavar="SHARE", help="Questions drawn at random, to judge accuracy on.")
    ] = 0.1,
    shared_share: Annotated[
        float, typer.Option(metavar="SHARE", help="The part of a rater's trials that all raters get.")
    ] = 0.1,
    catch_share: Annotated[
        float, typer.Option(metavar="SHARE", help="The part of a rater's trials that tests attention.")
    ] = 0.05,
    space: Annotated[
        str | None, typer.Option(metavar="FILE", help="A space fitted to the answers, to save fitting one.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed. Every batch can use the same.")] = 0,
) -> None:
    """Write the next batch of questions, for a survey tool or a program to answer.

    Start with --items. Later, give all filled-in lists as SOURCE. With --goal medoid or outliers,
    --questions 0 only says who leads, and how sure that is.
    """
    from dcomp.fronts.workflows.ask import ask
    from dcomp.models.design.race import in_words

    names = None if raters is None else [name.strip() for name in raters.split(",")]
    trials = ask(
        source,
        out=out or "-",
        items=items,
        space=space,
        n_questions=questions,
        goal=goal,
        top=top,
        raters=int(raters) if raters is not None and raters.lstrip("-").isdecimal() else names,
        random_share=random_share,
        shared_share=shared_share,
        catch_share=catch_share,
        random_state=seed,
    )
    standing = trials.attrs.get("standing")
    if standing and standing["leaders"]:
        (note if len(trials) and out in (None, "-") else say)(in_words(standing))
    if len(trials):
        purposes = ", ".join(f"{count:,} {name}" for name, count in trials["purpose"].value_counts().items())
        note(f'Wrote {counted(len(trials), "trial")} ({purposes}). Fill in the column "choice".')
