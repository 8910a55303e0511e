"""The answers that a job's steps read: some batches of one version, and some of their questions."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Self

from dcomp.data.reading import narrowed
from dcomp.data.store.opening import table_of
from dcomp.data.store.versions import Store
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.resampling import LASTING, hold_out
from dcomp.data.table.selection.filtering import with_used_items
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.jobs.retiring import without_items
from dcomp.models.evidence.facts import Evidence

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

Known = list[tuple["JobAnswers", Evidence]]


@dataclasses.dataclass(frozen=True)
class JobAnswers(AnswerSource):
    """A version of a store.

    Attributes:
        without: the ids of the batches to leave out.
        share, held_out: the share of the questions that the gate holds out, and whether to read those or the
            others. With a share of 0, all are read.
        hidden: items to leave out, with every question that shows one.
        known: the evidence of each set of rows that a step of the run has read. Steps that read the same rows
            share it, and so the space that one of them has fitted.
    """

    without: frozenset[str] = frozenset()
    share: float = 0.0
    held_out: bool = False
    hidden: tuple[str, ...] = ()
    known: Known = dataclasses.field(default_factory=list, compare=False, repr=False)
    shares_evidence: ClassVar[bool] = True

    def but(self, **changes: object) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def _read(self) -> Comparisons:
        store = Store(self.urls[0], self.storage_options)
        table = table_of(store, store.require(self.options.version), without=self.without)
        table = narrowed(with_used_items(table) if self.without else table, self.options)
        if self.share:
            table = hold_out(table, self.share, stream=LASTING)[self.held_out]
        return without_items(table, self.hidden)

    def evidence(self, table: Comparisons, space: "Space | None" = None) -> Evidence:
        evidence = next((each for answers, each in self.known if answers == self), None)
        if evidence is None:
            self.known.append((self, evidence := Evidence(table)))
        return evidence if space is None else Evidence(evidence.table, space)

    def carrying(self, columns: Iterable[str]) -> Self:
        """A store's table carries all its columns anyway."""
        return self

    def with_times(self) -> Self:
        return self
