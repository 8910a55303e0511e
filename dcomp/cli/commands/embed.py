from typing import Annotated

import typer

from dcomp.cli.options import Source, with_source


@with_source
def command(
    source: Source,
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
    import logging

    from dcomp.cli.overwriting import spare_inputs
    from dcomp.embedding.estimator import Embedding
    from dcomp.errors import InputError
    from dcomp.io.writers import destination, write_frame

    spare_inputs(reads=[*source.urls], writes=[out])
    destination(out)
    table = source.table()
    training, held_out = (table, None) if holdout is None else table.split(holdout, random_state=seed)
    if held_out is not None and not (training.n_rows and held_out.n_rows):
        raise InputError(
            f"The table has too few questions to hold out a share of {holdout}. Leave out --holdout."
        )
    model = Embedding(method, dim, n_init=starts, max_iter=max_iter, random_state=seed).fit(training)
    write_frame(model.embedding_.reset_index(), out)
    tell = logging.getLogger("dcomp").info
    tell(f"The embedding agrees with {model.score(training):.1%} of the votes that it was fitted to.")
    if held_out is not None:
        tell(f"It agrees with {model.score(held_out):.1%} of the held-out votes.")
