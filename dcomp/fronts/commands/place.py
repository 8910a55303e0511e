"""The places of new items in a fitted space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.errors import InputError, counted, name_some, warn
from dcomp.fronts.commands.shared.answers import SPACE_SUFFIX, AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    features_option,
    source_argument,
    space_argument,
    table_option,
)
from dcomp.fronts.commands.shared.display import note

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class PlaceCommand(Command["pd.Index"]):
    """Place new items in a space, by a few answers, by their features, or by both. The others do not move."""

    space: str = space_argument()
    source: AnswerSource = source_argument(
        "Answers that compare the new items with known ones.", required=False
    )
    features: Sequence[str] = features_option()
    out: str = table_option(
        "Their coordinates, by default to standard output. A FILE.space gets the space with them in it."
    )

    @property
    def _writes_space(self) -> bool:
        return self.out.lower().endswith(SPACE_SUFFIX)

    def check(self) -> None:
        from dcomp.fronts.commands.shared.files import check_outputs

        if self._writes_space:  # It may replace the space that it extends.
            reads = [*self.source.urls, *self.features]
            check_outputs(reads=reads, files=[self.out], storage_options=self.storage_options)
        else:
            self.check_outputs()

    def run(self) -> pd.Index:
        """Gives the new items."""
        from dcomp.models.space.estimator import placed_rows, with_new_items
        from dcomp.models.space.features import all_items, feature_tables

        space, source = self.load_space(self.space), self.source
        if not space.n_components_:
            warn(f"{self.space} found nothing in its answers, so it has no place for any item.")
        if self.features and not source.urls and not self._writes_space:
            features = source.read_features(self.features, space.items, checked=False)
            self.write((places := space.transform(None, features)).rename_axis("item"), self.out)
            return places.index
        answers = source.open_table() if source.urls else None
        known = space.items if answers is None else all_items([space.items, answers.items])
        tables = feature_tables(source.read_features(self.features, known, adding=True))
        extended, new = with_new_items(space, answers, tables)
        if not len(new):
            raise InputError(
                f"There is no new item: {self.space} was fitted to answers about all of these. To learn from more "
                "answers, run dcomp fit with `warm_start=`."
            )
        if (
            space.n_components_
            and not self.features
            and len(rare := new[~extended.well_answered_[new].to_numpy()])
        ):
            warn(f"These items have few answers, which leaves them near the centre: {name_some(rare)}.")
        if self._writes_space:
            extended.save(self.out, storage_options=self.storage_options)
        else:
            self.write(placed_rows(extended, new, tables).rename_axis("item"), self.out)
        return new

    def show(self, new: pd.Index) -> None:
        note(f"Placed {counted(len(new), 'new item')}: {name_some(new)}.")
