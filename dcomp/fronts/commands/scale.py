"""One number for each item, from preferences or from judgements of ordered levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dcomp.base.options import option
from dcomp.errors import InputError, counted
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import Command, seed_option, source_argument, switch, table_option
from dcomp.fronts.commands.shared.display import note, print_table
from dcomp.fronts.commands.shared.pictures import check_picture, write_picture

if TYPE_CHECKING:
    from dcomp.models.scales.estimator import Scale

_ITEMS_SHOWN = 15


@dataclass(frozen=True, kw_only=True)
class ScaleCommand(Command["Scale"]):
    """Give each item a score and a rank, with intervals: from preferences, or from comparisons of ordered levels."""

    source: AnswerSource = source_argument()
    out: str = table_option("Where to write item,score,low,high,rank,... By default, standard output.")
    order: str | None = option(
        str, "FILE", "The levels, lowest first. Needed unless their ids are numbers.", reads=True
    )
    by: Sequence[str] = option(
        str, "COLUMN", "Give each value of this column a scale. May be repeated.", default=(), repeated=True
    )
    plain: bool = switch("Plain Bradley-Terry: no prior, side bias or lapses, and a tie is half a win.")
    plot: str | None = option(str, "FILE", "Draw the scale into a .png, .svg or .pdf file.", writes="file")
    misfits: str | None = option(
        str, "FILE", "Write the pairs that do not fit the scale here.", writes="table"
    )
    save: str | None = option(str, "FILE.scale", "Keep the fitted scale, for dcomp evaluate.", writes="file")
    seed: int = seed_option("The seed, which picks the held-out answers.")

    def check(self) -> None:
        if (self.out or "").lower().endswith(".scale"):
            raise InputError(
                "`out=` names the table of scores, such as scores.csv. For a .scale file, use `save=`."
            )
        check_picture(self.plot)
        self.check_outputs()

    def run(self) -> Scale:
        from dcomp.models.scales.estimator import Scale

        source, by = self.source, []
        for name in self.by:
            source, column = source.grouped_by(name)
            by.append(column)
        answers = source.open_table()
        order = source.read_items(self.order, known=answers.items, once=True)
        plain: dict[str, Any] = {"ties": False, "side_bias": False, "lapses": False, "prior_weight": 0.0}
        scale = Scale(order=order, by=by or None, random_state=self.seed, **(plain if self.plain else {}))
        scores = scale.fit(answers).scores_
        self.write(scores, self.out)
        self.write(scale.misfits_, self.misfits, id_columns=scale.misfits_.columns[:-3])
        if self.save is not None:
            scale.save(self.save, storage_options=self.storage_options)
        if self.plot is not None:
            from dcomp.fronts.plot import scales

            rows = min(scores.index.get_level_values("item").nunique(), 61) * (2 if by else 1)
            inches = 7, max(1 + 0.18 * rows, 2.5) if answers.kind == "preference" else 4.5
            write_picture(lambda ax: scales.scale(scale, ax=ax), inches, self.plot, self.storage_options)
        return scale

    def show(self, scale: Scale) -> None:
        from dcomp.models.scales.cautions import summary
        from dcomp.models.scales.estimator import model_of

        if "-" not in (self.out, self.misfits):
            scores = scale.scores_.query("answers > 0")
            print_table(
                f"{min(len(scores), _ITEMS_SHOWN)} of {counted(len(scores), 'score')}, with 95% intervals",
                [*scores.index.names, "score", "rank", "answers"],
                [
                    [
                        *(row.Index if self.by else [row.Index]),
                        f"{row.score:.2f} ({row.low:.2f} to {row.high:.2f})",
                        f"{row.rank} ({row.rank_low} to {row.rank_high})",
                        f"{row.answers:,}",
                    ]
                    for row in scores.head(_ITEMS_SHOWN).itertuples()
                ],
            )
        for sentence in summary(model_of(scale)).values():
            note(sentence)
