"""The next batch of questions, as a file for a survey tool."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.errors import InputError, counted
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    features_option,
    seed_option,
    source_argument,
    space_option,
    table_option,
)
from dcomp.fronts.commands.shared.display import note, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.data.table.comparisons import Comparisons


@dataclass(frozen=True, kw_only=True)
class AskCommand(Command["pd.DataFrame"]):
    """Write the next batch of questions, for a survey tool or a program to answer.

    Start with --items or --features. Later, give all filled-in lists as SOURCE. With --goal medoid or outliers,
    --questions 0 only says who leads, and how sure that is.
    """

    source: AnswerSource = source_argument(required=False)
    questions: int = option(int, "N", "The trials in the list, over all raters.", default=REQUIRED, ge=0)
    out: str = table_option("A new .csv or .json file. By default, standard output.")
    items: str | None = option(
        str, "FILE", "The items to ask about. By default, those of the answers and features.", reads=True
    )
    features: Sequence[str] = features_option()
    goal: str = option(str, "NAME", "space, groups, medoid or outliers.", default=defaults.GOAL)
    top: int | None = option(
        int, "K", "How many to find. By default 1 medoid or 5 outliers. Or the K most preferred."
    )
    clusters: int | None = option(int, "K", "For --goal groups: about how many there are.", ge=2)
    raters: str | None = option(str, "R", "Split the list among so many raters, or among these: ann,bo.")
    random_share: float = option(
        float, "SHARE", "Questions drawn at random, to judge accuracy on.", default=defaults.RANDOM_SHARE
    )
    shared_share: float = option(
        float, "SHARE", "The part of a rater's trials that all raters get.", default=defaults.SHARED_SHARE
    )
    catch_share: float = option(
        float, "SHARE", "The part of a rater's trials that tests attention.", default=defaults.CATCH_SHARE
    )
    space: str | None = space_option()
    seed: int = seed_option("The seed. Every batch can use the same.")

    def check(self) -> None:
        from dcomp.base.storage.files import locate

        if (self.goal == "groups") != (self.clusters is not None):
            raise InputError(
                '`goal="groups"` and `n_clusters=` go together. A rough number of groups will do.'
            )
        if self.out != "-":
            filesystem, path = locate(self.out, self.storage_options)
            if filesystem.isfile(path):
                raise InputError(
                    f"{self.out} exists, and may hold answers. Give each batch a name of its own."
                )
        self.check_outputs()

    def run(self) -> pd.DataFrame:
        from dcomp.models.design.front import ask

        source = self.source
        answers = source.open_table() if source.urls else None
        items = source.read_items(
            self.items,
            known=None if answers is None else answers.items,
            once=True,
            header=None if source.urls else source.options.header,
            sep=None if source.urls else source.options.sep,
        )
        trials = ask(
            answers,
            items=items,
            features=source.read_features(self.features, _known(answers, items)),
            n_questions=self.questions,
            goal=self.goal,
            kind=source.options.kind,
            top=self.top,
            n_clusters=self.clusters,
            raters=None if self.raters is None else _number_or_names(self.raters),
            random_share=self.random_share,
            shared_share=self.shared_share,
            catch_share=self.catch_share,
            space=self.given_space(self.space),
            random_state=self.seed,
        )
        if len(trials):
            self.write(trials.astype({"choice": "string"}), self.out, id_columns=list(trials.columns))
        return trials

    def show(self, trials: pd.DataFrame) -> None:
        from dcomp.models.design.race import in_words

        standing = trials.attrs.get("standing")
        if standing and standing["leaders"]:
            (note if len(trials) and self.out == "-" else say)(in_words(standing))
        if len(trials):
            purposes = ", ".join(
                f"{count:,} {name}" for name, count in trials["purpose"].value_counts().items()
            )
            note(f'Wrote {counted(len(trials), "trial")} ({purposes}). Fill in the column "choice".')


def _known(answers: Comparisons | None, items: Any) -> pd.Index | None:
    import pandas as pd

    from dcomp.data.table.ids import sorted_index

    if items is not None:
        return sorted_index(pd.Index(items))
    return None if answers is None else answers.items


def _number_or_names(raters: str) -> int | list[str]:
    return int(raters) if raters.lstrip("-").isdecimal() else [name.strip() for name in raters.split(",")]
