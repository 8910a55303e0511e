import enum
import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dcomp.cli.options import with_cluster, with_reading
from dcomp.errors import InputError
from dcomp.io.options import ORACLE_KINDS, ReadOptions
from dcomp.table.kinds import COLUMNS, check_kind

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.oracles.base import Oracle

_MOST_COORDINATES = 10**9


class Model(enum.StrEnum):
    GAUSSIAN = "gaussian"
    PLANTED = "planted"


def _of_model(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Without a SOURCE", show_default=False, **settings)


@with_cluster
@with_reading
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
        Model | None, _of_model("Gaussian points (the default), or a planted hierarchy.")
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
    from dcomp.cli.overwriting import spare_inputs
    from dcomp.datasets.planted import make_planted
    from dcomp.io.writers import destination, write_frame, write_table
    from dcomp.reading import read

    check_kind(ask)
    spare_inputs(reads=[source], writes=[out, truth])
    destination(truth)
    gaussian = _given(items=items, dim=dim)
    planted = _given(levels=levels, cluster_size=cluster_size, delta=delta, sigma=sigma)
    if reading.kind in COLUMNS or (source is not None and reading.kind is None):
        raise InputError(
            f"Say with --kind what SOURCE holds ({', '.join(ORACLE_KINDS)}), and with --ask the kind of question."
        )
    if source is not None:
        _refuse(gaussian | planted | _given(model=model, truth=truth), "with a SOURCE")
        oracle, hidden = read(source, **vars(reading)), None
    else:
        _refuse({name: value for name, value in vars(reading).items() if value}, "without a SOURCE")
        _refuse(gaussian if model == Model.PLANTED else planted, f"to --model {model or Model.GAUSSIAN}")
        maker: Any = make_planted if model == Model.PLANTED else _make_gaussian
        oracle, hidden = maker(**gaussian, **planted, random_state=seed)

    if questions is None and share is None:
        raise InputError("Say how much to ask, with --questions or --share.")
    table = oracle.sample(ask, questions, share=share, flip=flip, repeats=repeats, random_state=seed)
    write_table(table, out)
    if truth is not None and hidden is not None:
        write_frame(hidden.reset_index(), truth)
    if out is not None:
        logging.getLogger("dcomp").info(
            "Wrote simulated %s answers about %s items to %s.", ask, f"{len(table.items):,}", out
        )


def _make_gaussian(*, items: int = 100, dim: int = 2, random_state: int) -> "tuple[Oracle, pd.DataFrame]":
    import numpy as np
    import pandas as pd

    from dcomp.oracles.points import Points
    from dcomp.runtime.hashing import seed_from

    if items * dim > _MOST_COORDINATES:
        raise InputError(f"--items times --dim may be at most {_MOST_COORDINATES:,}.")
    coordinates = np.random.default_rng(seed_from(random_state)).normal(size=(items, dim))
    oracle = Points(coordinates)
    return oracle, pd.DataFrame(coordinates, oracle.items, [f"x{axis}" for axis in range(1, dim + 1)])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], where: str) -> None:
    if options:
        raise InputError(f"--{next(iter(options)).replace('_', '-')} does not apply {where}.")
