"""Fitting a similarity space."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dcomp.base.options import REQUIRED, option
from dcomp.errors import InputError
from dcomp.fronts.commands.shared.answers import SPACE_SUFFIX, AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    checkpoint_option,
    features_option,
    given,
    seed_option,
    source_argument,
    switch,
)
from dcomp.fronts.commands.shared.display import note
from dcomp.fronts.commands.shared.spaces import show_space

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space


@dataclass(frozen=True, kw_only=True)
class FitCommand(Command["Space"]):
    """Fit a similarity space, which predicts the answers to questions that were never asked."""

    source: AnswerSource = source_argument(
        "Files, globs or folders, or one store, at paths or URLs. With --features, there may be none.",
        required=False,
    )
    out: str = option(str, "FILE.space", "Where to write the space.", default=REQUIRED, writes="file")
    features: Sequence[str] = features_option()
    dim: int | str | None = option(
        int,
        "auto|D",
        "The number of dimensions. By default it is chosen.",
        fallback="auto",
        ge=1,
        choices=("auto",),
    )
    nonnegative: bool = switch("Fit sparse dimensions that can be read one by one.")
    similarity: str | None = option(
        str,
        "NAME",
        "distance or dot. By default it is chosen.",
        fallback="auto",
        choices=("auto", "distance", "dot"),
    )
    prior_weight: float | None = option(
        float, "W", "The strength of the regularisation. By default it is chosen.", gt=0
    )
    by: str | None = option(str, "COLUMN", "Give each value of this column, such as rater, terms of its own.")
    # Not among the inputs, because `out` may replace it.
    warm_start: str | None = option(
        str, "FILE.space", "Go on from this space, with new answers or new items."
    )
    checkpoint: str | None = checkpoint_option()
    seed: int | None = seed_option("One seed gives one space. By default, 0.", None)

    def check(self) -> None:
        from dcomp.data.io.input_file import FORMATS

        if self.out == "-" or posixpath.splitext(self.out.lower())[1] in FORMATS:
            raise InputError(
                f"A space is no table. Give it a name that ends in {SPACE_SUFFIX}, not {self.out}. "
                "dcomp export then writes its coordinates."
            )
        if not (self.source.urls or self.features):
            raise InputError("Give a SOURCE of answers, or `features=`, or both.")
        self.check_outputs()

    def run(self) -> Space:
        from dcomp.models.space.estimator import Space
        from dcomp.models.space.features import all_items

        space, source = self.estimator(), self.source
        if not source.urls:
            space.fit(None, source.read_features(self.features, None))
            space.save(self.out, storage_options=self.storage_options)
            return space
        if (column := self.by or space.by) is not None:
            source, space.by = source.grouped_by(str(column))
        answers = source.open_table()
        known = all_items([answers.items, space.items]) if self.warm_start else answers.items
        tables = source.read_features(self.features, known)
        evidence, seed = source.evidence(answers), self.seed or 0
        progress: dict[str, Any] = {"checkpoint": self.checkpoint, "storage_options": self.storage_options}
        if tables is None and space.get_params() == Space(random_state=seed).get_params():
            space = evidence.space(
                seed, **progress
            )  # An earlier step of a job may have fitted just this one.
        else:
            space.fit(answers, tables, **progress)
        space.save(self.out, storage_options=self.storage_options)
        return space

    def estimator(self) -> Space:
        """Settings that are not given are those of the `warm_start` space, if there is one."""
        from dcomp.models.space.estimator import Space

        space = self.load_space(self.warm_start).set_params(warm_start=True) if self.warm_start else Space()
        space.set_params(
            **given(similarity=self.similarity, prior_weight=self.prior_weight, random_state=self.seed)
        )
        if self.nonnegative:
            space.set_params(nonnegative=True)
        if self.dim is not None:
            space.set_params(n_components=None if self.dim == "auto" else self.dim)
        return space

    def show(self, space: Space) -> None:
        show_space(space)
        note(f"Wrote {self.out}.")
