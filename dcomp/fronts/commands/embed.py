"""An ordinal embedding, and how many answers it predicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from dcomp.base import defaults
from dcomp.base.options import option
from dcomp.errors import InputError
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    seed_option,
    source_argument,
    table_option,
)
from dcomp.fronts.commands.shared.display import note

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.embedding.estimator import Embedding


class Embedded(NamedTuple):
    """The model, and the rows of `dcomp.evaluate` for the answers that it was fitted to and for those held out."""

    model: Embedding
    fitted: pd.Series
    held_out: pd.Series | None


@dataclass(frozen=True, kw_only=True)
class EmbedCommand(Command[Embedded]):
    """Give each item coordinates by a published method: t-STE, FORTE or SOE."""

    source: AnswerSource = source_argument()
    out: str = table_option("Where to write item,x1,... By default, standard output.")
    method: str = option(str, "NAME", "tste, forte or soe.", default=defaults.EMBEDDING_METHOD)
    dim: int = option(int, "D", "The number of dimensions.", default=defaults.EMBEDDING_DIMENSIONS)
    seed: int = seed_option("The seed of the random starts.")
    starts: int | None = option(int, "N", "Random starts. By default 3, and more on a small table.")
    max_iter: int = option(
        int, "N", "The most iterations in one descent.", default=defaults.EMBEDDING_ITERATIONS
    )
    holdout: float | None = option(
        float, "SHARE", "Leave this share of the questions out of the fit, and score on it."
    )

    def check(self) -> None:
        from dcomp.models.embedding.estimator import check_starts

        check_starts(self.starts)
        self.check_outputs()

    def run(self) -> Embedded:
        from dcomp.models.embedding.estimator import Embedding
        from dcomp.models.evaluation.front import evaluate

        table, holdout = self.source.open_table(), self.holdout
        training, held_out = (
            (table, None) if holdout is None else table.split(holdout, random_state=self.seed)
        )
        if held_out is not None and not (training.n_rows and held_out.n_rows):
            raise InputError(
                f"The table has too few questions to hold out a share of {holdout}. Leave out `holdout=`."
            )
        model = Embedding(
            self.method, self.dim, n_init=self.starts, max_iter=self.max_iter, random_state=self.seed
        ).fit(training)
        self.write(model.embedding_.reset_index(), self.out)
        fitted = evaluate(model, training).iloc[0]
        return Embedded(model, fitted, None if held_out is None else evaluate(model, held_out).iloc[0])

    def show(self, done: Embedded) -> None:
        from dcomp.models.evaluation.front import in_words

        note(f"Fitted: the embedding agrees with {in_words(done.fitted)}.")
        if done.held_out is not None:
            note(f"Held out: it predicts {in_words(done.held_out)}.")
