"""From a source to the merges of a tree, by the answers or through a space."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import triplets_per_answer
from dcomp.errors import InputError, warn
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import NO_SIGNAL, NothingFoundError, PairDensity, Way, choose
from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.adds import Survey, Wanted, survey
from dcomp.models.hierarchy.groups import Groups, Request, find_groups
from dcomp.models.hierarchy.inferred import Leaves, inferred_merges
from dcomp.models.hierarchy.limits import check_size, matrix_fits
from dcomp.models.hierarchy.linkages import Asking, Linkage, Merges
from dcomp.models.hierarchy.pair_votes import VoteCounts, warn_of_parts
from dcomp.models.hierarchy.positions import contracted, no_positions, positions_in
from dcomp.models.hierarchy.sources import as_table, budget_for, need_oracle
from dcomp.models.hierarchy.start import Start
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.posterior import Posterior


class Built(NamedTuple):
    """What a way gives.

    Attributes:
        positions: a row for each initial cluster, if any were wanted and could be had.
        posterior: that of the space, if the way went through one or it found nothing.
        evidence: the table, or an oracle's answers to random questions. None if there are none.
        asked: the questions that were put to the source, if it is an oracle.
        groups: those that the tree keeps as branches, if the linkage does.
        grouped_in: for a counted tree, the answers whose space gave those groups, if one did.
        capped: the answers that were counted, if much repeated questions were scaled down in them.
    """

    way: Way
    merges: Merges
    positions: Posterior | None
    posterior: Posterior | None = None
    evidence: Evidence | None = None
    asked: int = 0
    groups: Groups | None = None
    grouped_in: Evidence | None = None
    capped: Comparisons | None = None


@dataclass(frozen=True)
class Builder:
    """`n_axes` is the most dimensions that groups will take from the AddS matrix, which may be 0.

    `request` is for the groups of a linkage that keeps them as branches. `wants_count` says that their number was
    asked for, which only a space can tell.
    """

    linkage: Linkage
    start: Start
    asking: Asking
    n_axes: int
    seed: int
    request: Request | None
    wants_count: bool

    def build(self, source: Evidence | Oracle, asked: Way) -> Built:
        if isinstance(source, Space):
            way = Way("space", "the source is a space, so every answer is inferred").announce()
            if not posterior_of(source).found_signal:
                self.refuse_tree("This space found nothing in its answers")
                warn("This space found nothing in its answers, so the items are one group.")
            built = self.through(posterior_of(source), way)
            assert built.positions is not None
            warn_of_parts(built.positions.parts, self.start)
            return built
        if isinstance(source, Oracle) and self.linkage.from_oracle and asked.name != "space":
            way = Way("answers", "this linkage chooses its own questions").announce()
            merges = self._ask(source)
            return Built(way, merges, None, asked=merges.rows)
        if asked.name == "answers":
            if not self.linkage.from_table:
                need_oracle(source)
            check_size(self.start.n_clusters)
        if isinstance(source, Evidence):
            built = _FromEvidence(self, source, asked).build()
            if (
                asked.name == "auto"
                and built.way.name == "answers"
                and built.way != NO_SIGNAL
                and source.noise
            ):
                self.refuse_tree(f"These answers cannot be told from guesses ({source.noise.figures})")
            source.warn(built.way, is_capped=asked.name == "auto")
            if built.capped is not None and source.repeats:
                reason = f"{built.way.reason}, with {source.repeats.scaled_down}"
                return built._replace(way=built.way._replace(reason=reason))
            return built
        answers, count = as_table(source, budget_for(source, self.asking.budget), self.asking.random_state)
        # The budget was for the source, and has been spent.
        builder = replace(self, asking=self.asking._replace(budget=None))
        return _FromEvidence(builder, Evidence(answers), asked).build()._replace(asked=count)

    def refuse_tree(self, cause: str) -> None:
        """Unless the number of groups was asked for: that there is only one is a finding."""
        if not self.wants_count:
            raise NothingFoundError(
                f"{cause}, so a tree and its groups would mean nothing. Check that the choice was read from the "
                'right column, or collect more answers. `via="answers"` counts a table all the same.'
            )

    def through(self, posterior: Posterior, way: Way) -> Built:
        positions = contracted(positions_in(posterior), self.start)
        groups = None
        if self.linkage.on_adds_matrix and self.asking.budget is None:
            merges, groups = self._inferred(positions, posterior.link.dot)
        elif not positions.n_components:
            raise InputError("The space found nothing, so it can answer none of this linkage's questions.")
        elif self.linkage.from_oracle:
            merges = self._ask(posterior)
        else:
            check_size(self.start.n_clusters)
            quadruplets, _ = as_table(posterior, self.asking.budget, self.asking.random_state)
            if self.request:
                found = survey(quadruplets, self.start, Wanted(True, groups=self.request), positions)
                assert found.merges is not None
                return Built(
                    way, Merges(found.merges.children), found.positions, posterior, groups=found.groups
                )
            merges = self.linkage.function(str(self.linkage.from_table))(quadruplets, self.start)
        # Rows and revenue of inferred answers would pass for evidence.
        return Built(way, Merges(merges.children), positions, posterior, groups=groups)

    def _inferred(self, positions: Posterior, dot: bool) -> tuple[Merges, Groups | None]:
        given = Shared(positions, "positions").node(), Shared(self.start.sizes, "sizes").node()
        groups = self.request and task(
            "find-groups", find_groups, *given, Shared(self.request, "request").node()
        )
        leaves = task("list-leaves", Leaves.of, *given, groups)
        children = inferred_merges(
            leaves, self.start.n_clusters, dot=dot, seed=self.seed, run=task, **self.linkage.options
        )
        children, groups = compute((children, groups), "Building the tree")
        return Merges(children), groups

    def _ask(self, oracle: Oracle) -> Merges:
        check_size(self.start.n_clusters, here=True)
        return self.linkage.function(str(self.linkage.from_oracle))(oracle, self.start, self.asking)


class _FromEvidence:
    """One tree from a table. The pass that shows the table to be dense also builds its tree."""

    def __init__(self, builder: Builder, evidence: Evidence, asked: Way) -> None:
        self._builder, self._linkage, self._start = builder, builder.linkage, builder.start
        self._evidence, self._asked = evidence, asked
        self._found: Survey | None = None

    def build(self) -> Built:
        way = choose(
            self._asked,
            obstacle=self._obstacle(),
            by_density=self._by_density,
            space_finds_signal=lambda: self._posterior.found_signal,
        )
        if way == NO_SIGNAL or (way.name == "space" and not self._posterior.found_signal):
            self._builder.refuse_tree("A space found nothing in these answers")
        if way.name == "space":
            return self._builder.through(self._posterior, way)._replace(evidence=self._evidence)
        capped = None if self._counted is self._evidence.answers else self._counted
        return self._count(way, self._asked)._replace(evidence=self._evidence, capped=capped)

    @property
    def _counted(self) -> Comparisons:
        return self._evidence.capped_answers if self._asked.name == "auto" else self._evidence.answers

    @cached_property
    def _quadruplets(self) -> Comparisons:
        return self._counted.to_kind("quadruplet")

    @cached_property
    def _at_most(self) -> PairDensity | None:
        """The density, as far as it is known without a pass."""
        answers = self._evidence.answers
        if answers.known_rows is None or answers.weighted:
            return None
        return PairDensity(answers.known_rows * triplets_per_answer(answers.kind), self._start.n_clusters)

    @cached_property
    def _posterior(self) -> Posterior:
        found, start = self._found, self._start
        counts = found.counts if found else VoteCounts.of(self._evidence.parts.contracted(start.labels))
        counts.check(start)
        return self._evidence.posterior(self._builder.seed)

    def _obstacle(self) -> str | None:
        if not self._linkage.from_table:
            return "this linkage chooses its own questions, which a table cannot answer"
        if matrix_fits(self._start.n_clusters) or (self._at_most and self._at_most.is_tiny):
            return None
        return f"there is no room for a matrix over the pairs of {self._start.n_clusters:,} items"

    def _by_density(self) -> Way:
        if self._at_most and not self._at_most.suffices:
            return self._at_most.way
        check_size(self._start.n_clusters)
        if self._builder.request:
            # The tree has to wait for its groups.
            self._found = survey(self._quadruplets, self._start, Wanted(None))
        else:
            self._found = self._survey(self._builder.n_axes, only_if_dense=True)
        return self._found.density.way

    def _count(self, way: Way, asked: Way) -> Built:
        is_noise, builder = way == NO_SIGNAL, self._builder
        if builder.request and not is_noise:
            return self._count_around_groups(way, asked)
        found, n_axes = (None, 0) if is_noise else (self._found, self._builder.n_axes)
        if found is None and (self._linkage.on_adds_matrix or n_axes):
            found = self._survey(n_axes)
        if found and found.merges:
            merges = found.merges
            if not is_noise:
                found.counts.check(self._start)
        else:
            merges = self._linkage.function(str(self._linkage.from_table))(self._quadruplets, self._start)
        if is_noise:
            positions = (found and found.positions) or no_positions(self._start.n_clusters)
            return Built(way, merges, positions, self._posterior, groups=found and found.groups)
        return Built(way, merges, found and found.positions, groups=found and found.groups)

    def _count_around_groups(self, way: Way, asked: Way) -> Built:
        """The AddS matrix bends even one cloud into a curve, whose pieces would pass for groups. So a space finds them.

        Without one, the matrix still gives a stated number of compact groups.
        """
        builder, density = self._builder, self._found.density if self._found else self._at_most
        assert builder.request is not None
        source, positions = None, None
        if builder.wants_count or (asked.name == "auto" and not (density and density.is_tiny)):
            if self._found is None:
                self._found = survey(self._quadruplets, self._start, Wanted(None))
            self._found.counts.check(self._start)
            source = self._enough_answers()
            posterior = source.posterior(builder.seed)
            positions = contracted(positions_in(posterior), self._start) if posterior.found_signal else None
        n_axes = builder.n_axes if builder.request.count and not source else 0
        found = survey(
            self._quadruplets, self._start, Wanted(True, n_axes, groups=builder.request), positions
        )
        if source is None:
            found.counts.check(self._start)
        assert found.merges is not None
        return Built(way, found.merges, found.positions, groups=found.groups, grouped_in=source)

    def _enough_answers(self) -> Evidence:
        """More would hardly sharpen the groups, and their fit would take far longer than counting does."""
        evidence, most = self._evidence, tuning.ANSWERS_FOR_GROUPS * len(self._start.items)
        assert self._found is not None
        rows = self._found.counts.rows / triplets_per_answer(evidence.answers.kind)
        if evidence.given_space is not None or (share := max(most, tuning.FEWEST_FOR_GROUPS) / rows) > 0.5:
            return evidence
        some = Evidence(evidence.answers.split(share)[1], earlier=evidence.earlier)
        # A sample could miss an item with few answers.
        return some if np.array_equal(some.parts.roots, evidence.parts.roots) else evidence

    def _survey(self, n_axes: int, *, only_if_dense: bool = False) -> Survey:
        wanted = Wanted(
            self._linkage.options.get("regraft"), n_axes, only_if_dense, groups=self._builder.request
        )
        return survey(self._quadruplets, self._start, wanted)
