from typing import Annotated

import typer

from dcomp.cli.options import with_source
from dcomp.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from dcomp train.")],
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The items to predict. By default, all that were not trained on."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many labels to give for each item.")] = 1,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
    explain: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the comparisons that weighed most on each top label."),
    ] = None,
    explain_top: Annotated[
        int, typer.Option(metavar="K", min=1, help="How many of those for each item.")
    ] = 5,
) -> None:
    """Predict the labels of items from how they compare with a model's training items."""
    from dcomp.workflows.classify import predict

    predict(
        source, model=model, out=out or "-", items=items, top=top, explain=explain, explain_top=explain_top
    )
