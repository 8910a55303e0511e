"""From a source to the merges of a tree, by the answers or through a space."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from dcomp.base.runtime.tasks import compute
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import TRIPLE_KINDS
from dcomp.data.table.repeats import warn_of_repeats
from dcomp.errors import InputError, warn
from dcomp.models.evidence.cautions import warn_of_doubts
from dcomp.models.evidence.via import Way
from dcomp.models.hierarchy.adds import Survey, Wanted, survey
from dcomp.models.hierarchy.inferred import inferred_merges
from dcomp.models.hierarchy.limits import check_size, matrix_fits
from dcomp.models.hierarchy.linkages import Asking, Linkage, Merges
from dcomp.models.hierarchy.pair_votes import sum_pair_votes
from dcomp.models.hierarchy.positions import contracted, no_positions, positions_in
from dcomp.models.hierarchy.sources import as_table, budget_for, need_oracle
from dcomp.models.hierarchy.start import Start
from dcomp.models.hierarchy.ways import Density
from dcomp.models.space.estimator import Space
from dcomp.models.space.posterior import Posterior


class Built(NamedTuple):
    """What a way gives.

    Attributes:
        positions: a row for each initial cluster, if any were wanted and could be had.
        answers: the table, or an oracle's answers to random questions. None if there are none.
        asked: the questions that were put to the source, if it is an oracle.
    """

    way: Way
    merges: Merges
    positions: Posterior | None
    answers: Comparisons | None = None
    asked: int = 0
    space: Space | None = None


@dataclass(frozen=True)
class Builder:
    """`n_axes` is the most dimensions that groups will use, or 0 if none are wanted.

    `space` is one that was fitted to the table already, and serves if the way goes through a space.
    """

    linkage: Linkage
    start: Start
    asking: Asking
    n_axes: int
    seed: int
    space: Space | None = None

    def build(self, source: Comparisons | Oracle, via: str, reason: str) -> Built:
        """`reason` says why `via` holds, unless that is "auto"."""
        if isinstance(source, Space):
            way = Way("space", "the source is a space, so every answer is inferred")
            way.announce()
            if not source.found_signal_:
                warn("This space found nothing in its answers, so the tree and its groups mean nothing.")
            return self._through(source, way)
        if isinstance(source, Oracle) and self.linkage.from_oracle and via != "space":
            way = Way("answers", "this linkage chooses its own questions")
            way.announce()
            merges = self._ask(source)
            return Built(way, merges, None, asked=merges.rows)
        if via == "answers":
            if not self.linkage.from_table:
                need_oracle(source)
            check_size(self.start.n_clusters)
        answers, asked = as_table(source, budget_for(source, self.asking.budget), self.asking.random_state)
        return self._from_table(answers, via, reason, collected=answers is source)._replace(
            answers=answers, asked=asked
        )

    def _from_table(self, answers: Comparisons, via: str, reason: str, *, collected: bool) -> Built:
        quadruplets, found, way = answers.to_kind("quadruplet"), None, Way(via, reason)
        if via == "auto":
            way, found = self._choose(answers, quadruplets)
        if way.name == "answers":
            built = self._count(quadruplets, way, found)
            if collected:
                warn_of_doubts(answers)
            return built
        way.announce()
        counts = (
            found.counts
            if found
            else compute(sum_pair_votes(quadruplets, self.start, 0), "Counting votes").counts()
        )
        counts.check(self.start)
        if collected:
            warn_of_repeats(answers)
        space = self.space or Space(random_state=self.seed).fit(answers)
        can_count = via == "auto" and self.linkage.from_table and matrix_fits(self.start.n_clusters)
        if space.found_signal_ or not can_count:
            # The budget was for the source, and has been spent.
            return replace(self, asking=self.asking._replace(budget=None))._through(space, way)
        way = Way("answers", "a space found nothing in them, so the tree may be noise")
        built = self._count(quadruplets, way, None, positions=no_positions(self.start.n_clusters))
        return built._replace(space=space)

    def _choose(self, answers: Comparisons, quadruplets: Comparisons) -> tuple[Way, Survey | None]:
        """The pass that shows a table to be dense also builds its tree."""
        n_clusters = self.start.n_clusters
        if not self.linkage.from_table:
            return Way("space", "this linkage chooses its own questions, which a table cannot answer"), None
        at_most = None
        if answers.known_rows is not None and not answers.weighted:
            at_most = Density(answers.known_rows * (2 if answers.kind in TRIPLE_KINDS else 1), n_clusters)
        if at_most and at_most.is_tiny:
            check_size(n_clusters)
        elif not matrix_fits(n_clusters):
            return Way("space", f"there is no room for a matrix over the pairs of {n_clusters:,} items"), None
        elif at_most and not at_most.suffices:
            return at_most.way, None
        found = survey(quadruplets, self.start, self._wanted(self.n_axes)._replace(only_if_dense=True))
        return found.density.way, found

    def _count(
        self, quadruplets: Comparisons, way: Way, found: Survey | None, positions: Posterior | None = None
    ) -> Built:
        way.announce()
        n_axes = self.n_axes if positions is None else 0
        if found is None and (self.linkage.on_adds_matrix or n_axes):
            found = survey(quadruplets, self.start, self._wanted(n_axes))
        if found and found.merges:
            merges = found.merges
            if positions is None:
                found.counts.check(self.start)
        else:
            merges = self.linkage.function(str(self.linkage.from_table))(quadruplets, self.start)
        return Built(way, merges, found.positions if found and positions is None else positions)

    def _wanted(self, n_axes: int) -> Wanted:
        return Wanted(self.linkage.options.get("regraft"), n_axes)

    def _through(self, space: Space, way: Way) -> Built:
        positions = contracted(positions_in(space), self.start)
        if self.linkage.on_adds_matrix and self.asking.budget is None:
            dot, sizes = space.similarity_ == "dot", self.start.sizes
            merges = Merges(
                inferred_merges(positions.means, sizes, dot=dot, seed=self.seed, **self.linkage.options)
            )
        elif not positions.n_components:
            raise InputError("The space found nothing, so it can answer none of this linkage's questions.")
        elif self.linkage.from_oracle:
            merges = self._ask(space)
        else:
            check_size(self.start.n_clusters)
            quadruplets, _ = as_table(space, self.asking.budget, self.asking.random_state)
            merges = self.linkage.function(str(self.linkage.from_table))(quadruplets, self.start)
        # Rows and revenue of inferred answers would pass for evidence.
        return Built(way, Merges(merges.children), positions, space=space)

    def _ask(self, oracle: Oracle) -> Merges:
        check_size(self.start.n_clusters, here=True)
        return self.linkage.function(str(self.linkage.from_oracle))(oracle, self.start, self.asking)
