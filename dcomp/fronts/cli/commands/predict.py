from typing import Annotated

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.fronts.cli.options import Features, with_cluster, with_reading
from dcomp.fronts.workflows.answers import AnswerSource


@with_cluster
@with_reading()
def command(
    reading: ReadOptions,
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from dcomp train.")],
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Answers about the items: files, globs or folders, or one store. A model that holds a space needs "
            "them only for new items.",
        ),
    ] = None,
    features: Features = None,
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The items to predict. By default, all that were not trained on."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many labels to give for each item.")] = 1,
    probabilities: Annotated[
        bool | None,
        typer.Option(
            "--probabilities/--no-probabilities",
            help="Add the column probability. By default, a model that holds a space does.",
            show_default=False,
        ),
    ] = None,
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
    from dcomp.fronts.workflows.classify import predict

    predict(
        AnswerSource(tuple(source or ()), reading),
        model=model,
        out=out or "-",
        items=items,
        features=features or (),
        top=top,
        probabilities=probabilities,
        explain=explain,
        explain_top=explain_top,
    )
