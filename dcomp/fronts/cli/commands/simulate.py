import enum
from typing import Annotated, Any

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.data.table.kinds import COLUMNS
from dcomp.fronts.cli.display import note
from dcomp.fronts.cli.options import with_cluster, with_reading


class ItemModel(enum.StrEnum):
    GAUSSIAN = "gaussian"
    PLANTED = "planted"


def _of_model(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Without a SOURCE", show_default=False, **settings)


@with_cluster
@with_reading()
def command(
    reading: ReadOptions,
    source: Annotated[str | None, typer.Argument(help="Points, distances or ratings to ask about.")] = None,
    ask: Annotated[str, typer.Option(metavar="KIND", help=f"One of {', '.join(COLUMNS)}.")] = "triplet",
    questions: Annotated[int | None, typer.Option(metavar="N", help="How many questions to ask.")] = None,
    share: Annotated[float | None, typer.Option(help="Or ask this share of all possible questions.")] = None,
    flip: Annotated[float, typer.Option(help="The chance that an answer is wrong.")] = 0.0,
    repeats: Annotated[int, typer.Option(help="How many times each question is answered.")] = 1,
    seed: Annotated[int, typer.Option(help="One seed gives one table.")] = 0,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A file, or with no extension a folder of Parquet files."),
    ] = None,
    model: Annotated[
        ItemModel | None, _of_model("Gaussian points (the default), or a planted hierarchy.")
    ] = None,
    items: Annotated[int | None, _of_model("Gaussian: the number of points. By default 100.", min=3)] = None,
    dim: Annotated[int | None, _of_model("Gaussian: the number of dimensions. By default 2.", min=1)] = None,
    levels: Annotated[int | None, _of_model("Planted: the levels of the tree. By default 3.")] = None,
    cluster_size: Annotated[
        int | None, _of_model("Planted: the items in a leaf cluster. By default 30.")
    ] = None,
    delta: Annotated[
        float | None, _of_model("Planted: the similarity lost at each level. By default 0.1.")
    ] = None,
    sigma: Annotated[
        float | None, _of_model("Planted: the noise on each similarity. By default 0.1.")
    ] = None,
    truth: Annotated[
        str | None, _of_model("Write the points, or the planted clusters, here.", metavar="FILE")
    ] = None,
) -> None:
    """Write simulated answers about your own items, Gaussian points or a planted hierarchy."""
    from dcomp.fronts.workflows.simulate import simulate

    table = simulate(
        source,
        reading,
        out=out or "-",
        ask=ask,
        questions=questions,
        share=share,
        flip=flip,
        repeats=repeats,
        seed=seed,
        model=model and model.value,
        truth=truth,
        items=items,
        dim=dim,
        levels=levels,
        cluster_size=cluster_size,
        delta=delta,
        sigma=sigma,
    )
    if out is not None:
        note(f"Wrote simulated {ask} answers about {len(table.items):,} items to {out}.")
