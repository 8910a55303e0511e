from typing import Annotated

import typer

from dcomp.fronts.cli.display import note
from dcomp.fronts.cli.options import Features, with_source
from dcomp.fronts.cli.space_summary import show_space
from dcomp.fronts.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    out: Annotated[
        str, typer.Option(metavar="FILE.space", help="Where to write the space.", show_default=False)
    ],
    features: Features = None,
    dim: Annotated[
        str | None, typer.Option(metavar="auto|D", help="The number of dimensions. By default it is chosen.")
    ] = None,
    nonnegative: Annotated[
        bool, typer.Option("--nonnegative", help="Fit sparse dimensions that can be read one by one.")
    ] = False,
    similarity: Annotated[
        str | None, typer.Option(metavar="NAME", help="distance or dot. By default it is chosen.")
    ] = None,
    prior_weight: Annotated[
        float | None,
        typer.Option(metavar="W", help="The strength of the regularisation. By default it is chosen."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Give each value of this column, such as rater, terms of its own."
        ),
    ] = None,
    warm_start: Annotated[
        str | None,
        typer.Option(metavar="FILE.space", help="Go on from this space, with new answers or new items."),
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep progress here; the same command resumes from it.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="One seed gives one space. By default, 0.")
    ] = None,
) -> None:
    """Fit a similarity space, which predicts the answers to questions that were never asked."""
    from dcomp.fronts.workflows.space import fit

    space = fit(
        source,
        out=out,
        features=features or (),
        dim=dim,
        nonnegative=nonnegative,
        similarity=similarity,
        prior_weight=prior_weight,
        by=by,
        warm_start=warm_start,
        checkpoint=checkpoint,
        seed=seed,
    )
    show_space(space)
    note(f"Wrote {out}.")
