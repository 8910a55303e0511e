"""Simulated answers about the user's items, about Gaussian points, or about a planted hierarchy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dcomp.base.options import option
from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.table.kinds import COLUMNS, check_kind
from dcomp.errors import InputError, arguments
from dcomp.fronts.commands.shared.command import (
    Command,
    given,
    reading_options,
    seed_option,
)
from dcomp.fronts.commands.shared.display import note

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.data.oracles.base import Oracle
    from dcomp.data.table.comparisons import Comparisons


_MOST_COORDINATES = 10**9
# For each model of items, the settings that it takes.
_SETTINGS = {"gaussian": ("items", "dim"), "planted": ("levels", "cluster_size", "delta", "sigma")}


def _of_model(type: type, metavar: str, help: str, **facts: Any) -> Any:
    return option(type, metavar, help, panel="Without a SOURCE", **facts)


@dataclass(frozen=True, kw_only=True)
class SimulateCommand(Command["Comparisons"]):
    """Write simulated answers about your own items, Gaussian points or a planted hierarchy."""

    source: str | None = option(
        str, None, "Points, distances or ratings to ask about.", argument=True, reads=True
    )
    reading: ReadOptions = reading_options()
    ask: str = option(str, "KIND", f"One of {', '.join(COLUMNS)}.", default="triplet")
    questions: int | None = option(int, "N", "How many questions to ask.")
    share: float | None = option(float, "SHARE", "Or ask this share of all possible questions.")
    flip: float = option(float, "SHARE", "The chance that an answer is wrong.", default=0.0)
    repeats: int = option(int, "N", "How many times each question is answered.", default=1)
    seed: int = seed_option("One seed gives one table.")
    out: str = option(
        str, "FILE", "A file, or with no extension a folder of Parquet files.", default="-", writes="other"
    )
    model: str | None = _of_model(
        str, "|".join(_SETTINGS), "Gaussian points (the default), or a planted hierarchy."
    )
    items: int | None = _of_model(int, "N", "Gaussian: the number of points. By default 100.", ge=3)
    dim: int | None = _of_model(int, "D", "Gaussian: the number of dimensions. By default 2.", ge=1)
    levels: int | None = _of_model(int, "N", "Planted: the levels of the tree. By default 3.")
    cluster_size: int | None = _of_model(int, "N", "Planted: the items in a leaf cluster. By default 30.")
    delta: float | None = _of_model(float, "X", "Planted: the similarity lost at each level. By default 0.1.")
    sigma: float | None = _of_model(float, "X", "Planted: the noise on each similarity. By default 0.1.")
    truth: str | None = _of_model(
        str, "FILE", "Write the points, or the planted clusters, here.", writes="table"
    )

    def check(self) -> None:
        from dcomp.fronts.commands.shared.files import check_not_read

        check_kind(self.ask)
        if self.model not in (None, *_SETTINGS):
            raise InputError(f'`model=` is one of {", ".join(_SETTINGS)}, not "{self.model}".')
        self.check_outputs()
        check_not_read(self.out, [self.source] if self.source else [])
        if self.reading.kind in COLUMNS or (self.source is not None and self.reading.kind is None):
            raise InputError(
                f"Say with `kind=` what SOURCE holds ({', '.join(ORACLE_KINDS)}), and with `ask=` the kind of question."
            )

    def run(self) -> Comparisons:
        from dcomp.data.io.writers import write_table

        oracle, hidden = self._oracle()
        if self.questions is None and self.share is None:
            raise InputError("Say how much to ask, with `questions=` or `share=`.")
        table: Comparisons = oracle.sample(
            self.ask,
            self.questions,
            share=self.share,
            flip=self.flip,
            repeats=self.repeats,
            random_state=self.seed,
        )
        write_table(table, self.out)
        if hidden is not None:
            self.write(hidden.reset_index(), self.truth)
        return table

    def _oracle(self) -> tuple[Any, pd.DataFrame | pd.Series | None]:
        """What answers the questions. For a model, also its points or clusters."""
        from dcomp.data.datasets.planted import make_planted
        from dcomp.data.reading import read_with

        settings = given(**{name: getattr(self, name) for names in _SETTINGS.values() for name in names})
        if self.source is not None:
            _refuse([*settings, *given(model=self.model, truth=self.truth)], "with a SOURCE")
            return read_with(self.source, self.reading), None
        model = self.model or "gaussian"
        _refuse([name for name, value in vars(self.reading).items() if value], "without a SOURCE")
        _refuse([name for name in settings if name not in _SETTINGS[model]], f"to {arguments(model=model)}")
        return (make_planted if model == "planted" else _make_gaussian)(**settings, random_state=self.seed)

    def show(self, table: Comparisons) -> None:
        if self.out != "-":
            note(f"Wrote simulated {self.ask} answers about {len(table.items):,} items to {self.out}.")


def _make_gaussian(*, items: int = 100, dim: int = 2, random_state: int) -> tuple[Oracle, pd.DataFrame]:
    import numpy as np
    import pandas as pd

    from dcomp.base.runtime.hashing import seed_from
    from dcomp.data.oracles.points import Points

    if items * dim > _MOST_COORDINATES:
        raise InputError(f"`items=` times `dim=` may be at most {_MOST_COORDINATES:,}.")
    coordinates = np.random.default_rng(seed_from(random_state)).normal(size=(items, dim))
    oracle = Points(coordinates)
    return oracle, pd.DataFrame(coordinates, oracle.items, [f"x{axis}" for axis in range(1, dim + 1)])


def _refuse(options: list[str], where: str) -> None:
    if options:
        raise InputError(f"`{options[0]}=` does not apply {where}.")
