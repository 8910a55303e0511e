"""Simulated answers about the user's items, about Gaussian points, or about a planted hierarchy."""

from typing import Any

import numpy as np
import pandas as pd

from dcomp.base.runtime.hashing import seed_from
from dcomp.data.datasets.planted import make_planted
from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.io.writers import write_frame, write_table
from dcomp.data.oracles.base import Oracle
from dcomp.data.oracles.points import Points
from dcomp.data.reading import read_with
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import COLUMNS, check_kind
from dcomp.errors import InputError, arguments
from dcomp.fronts.workflows.files import check_not_read, check_outputs

_MOST_COORDINATES = 10**9
# For each model of items, the settings that it takes.
_SETTINGS = {"gaussian": ("items", "dim"), "planted": ("levels", "cluster_size", "delta", "sigma")}


def simulate(
    source: str | None,
    reading: ReadOptions,
    *,
    out: str,
    ask: str = "triplet",
    questions: int | None = None,
    share: float | None = None,
    flip: float = 0.0,
    repeats: int = 1,
    seed: int = 0,
    model: str | None = None,
    truth: str | None = None,
    **settings: float | None,
) -> Comparisons:
    """Ask about the points, distances or ratings at `source`, or else about the items of `model`.

    `settings` are the model's, and `truth` is a file for its points or clusters.
    """
    check_kind(ask)
    check_outputs(reads=[source], tables=[truth])
    check_not_read(out, [source] if source else [])
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if reading.kind in COLUMNS or (source is not None and reading.kind is None):
        raise InputError(
            f"Say with `kind=` what SOURCE holds ({', '.join(ORACLE_KINDS)}), and with `ask=` the kind of question."
        )
    if source is not None:
        _refuse([*given, *(["model"] if model else []), *(["truth"] if truth else [])], "with a SOURCE")
        oracle, hidden = read_with(source, reading), None
    else:
        model = model or "gaussian"
        _refuse([name for name, value in vars(reading).items() if value], "without a SOURCE")
        _refuse([name for name in given if name not in _SETTINGS[model]], f"to {arguments(model=model)}")
        oracle, hidden = (make_planted if model == "planted" else _make_gaussian)(**given, random_state=seed)
    assert isinstance(oracle, Oracle)

    if questions is None and share is None:
        raise InputError("Say how much to ask, with `questions=` or `share=`.")
    table = oracle.sample(ask, questions, share=share, flip=flip, repeats=repeats, random_state=seed)
    write_table(table, out)
    if truth is not None and hidden is not None:
        write_frame(hidden.reset_index(), truth)
    return table


def _make_gaussian(*, items: int = 100, dim: int = 2, random_state: int) -> tuple[Oracle, pd.DataFrame]:
    if items * dim > _MOST_COORDINATES:
        raise InputError(f"`items=` times `dim=` may be at most {_MOST_COORDINATES:,}.")
    coordinates = np.random.default_rng(seed_from(random_state)).normal(size=(items, dim))
    oracle = Points(coordinates)
    return oracle, pd.DataFrame(coordinates, oracle.items, [f"x{axis}" for axis in range(1, dim + 1)])


def _refuse(options: list[str], where: str) -> None:
    if options:
        raise InputError(f"`{options[0]}=` does not apply {where}.")
