from typing import Annotated

import typer

from dcomp.fronts.cli.display import note
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Where to write item,x1,... By default, standard output."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="tste, forte or soe.")] = "tste",
    dim: Annotated[int, typer.Option(metavar="D", help="The number of dimensions.")] = 2,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the random starts.")] = 0,
    starts: Annotated[
        int | None, typer.Option(metavar="N", help="Random starts. By default 3, and more on a small table.")
    ] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", help="The most iterations in one descent.")] = 1000,
    holdout: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Leave this share of the questions out of the fit, and score on it."
        ),
    ] = None,
) -> None:
    """Give each item coordinates whose distances agree with the answers."""
    from dcomp.fronts.workflows.embed import embed
    from dcomp.models.evaluation.wording import in_words

    done = embed(
        source,
        out=out or "-",
        method=method,
        dim=dim,
        starts=starts,
        max_iter=max_iter,
        holdout=holdout,
        seed=seed,
    )
    note(f"Fitted: the embedding agrees with {in_words(done.fitted)}.")
    if done.held_out is not None:
        note(f"Held out: it predicts {in_words(done.held_out)}.")
