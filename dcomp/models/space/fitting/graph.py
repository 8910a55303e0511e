"""Rounds of a large table as a Dask graph.

In a round, each group of blocks has one task, `move-items`. `send-draws` takes from its result what must travel, and
one task, `join-draws`, puts those messages together. Rows, means, momentum and curvature stay where they are. A
review is decided in the join and followed after the next move, so that a round has one barrier and not two.
"""

import itertools
import uuid
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from dcomp.base.runtime.arrays import Doubles, Floats, aligned_copy, is_aligned
from dcomp.base.runtime.tasks import task
from dcomp.base.statistics.sums import summable
from dcomp.base.storage.shared import Shared
from dcomp.data.table.cache import Piece
from dcomp.models.space.fitting.blocks import Blocks, batch_of
from dcomp.models.space.fitting.gradient import N_LINK_SUMS, Draws, Sums, add_gradient, zero_draws
from dcomp.models.space.fitting.review import Moments, Revision, added, moments
from dcomp.models.space.fitting.rounds import (
    LINK_RATE,
    PRIOR_WEIGHT,
    Items,
    draw_items,
    find_variances,
    move_items,
    move_link,
    noise_table,
)
from dcomp.models.space.fitting.stages import Stage, follow
from dcomp.models.space.fitting.state import Common, Context, State, random_items, resized


class _Plan(NamedTuple):
    """What all tasks of a run know. `copies` is in how many blocks a row stands, on average."""

    kind: str
    stage: Stage
    schedule: Doubles
    n_batches: int
    with_fold: bool
    copies: float


class _Report(NamedTuple):
    """What one block tells after a round. It has `moments` if a review is due."""

    draws: Draws
    moments: Moments | None
    link_sums: Doubles


class _Message(NamedTuple):
    """What one group of blocks sends. `guesses` is None before its first move."""

    common: Common
    reports: list[_Report]
    guesses: Doubles | None


class _Moved(NamedTuple):
    blocks: list[Items]
    message: _Message


class _Frozen(NamedTuple):
    """What every block gets for a round. `after` and `revision` come into force once it has moved."""

    draws: Draws
    common: Common
    after: Common
    revision: Revision | None


class BlockGraph:
    """A group is a run of blocks that one task takes. Where the runs end changes no result."""

    def __init__(self, blocks: Blocks, context: Context, n_rows: int) -> None:
        self._blocks, self._context, self._copies = blocks, context, blocks.n_rows / n_rows
        ends = list(itertools.pairwise(blocks.edges))
        groups = blocks.cache.groups("locate-blocks")
        self.ends = [[ends[number] for number in numbers] for numbers, _ in groups]
        self.contexts = [Shared([context.block(*each) for each in own], "priors").node() for own in self.ends]
        self._rows = [rows for _, rows in groups]
        self._of_all = Shared(context.block(0, 0), "priors").node()

    def advance(
        self, common: Common, groups: Sequence[Any], stage: Stage, n_rounds: int, *, with_fold: bool
    ) -> tuple[Delayed, list[Delayed]]:
        """The common part and each group's items after more rounds. A group that is a number starts at random."""
        blocks, token = self._blocks, uuid.uuid4().hex
        schedule = stage.schedule(common, self._context)
        plan = Shared(
            _Plan(blocks.kind, stage, schedule, blocks.n_batches, with_fold, self._copies), "plan"
        ).node()
        start = Shared(common, "link-and-prior").node()
        opened = [
            task("draw-items", _opened, plan, start, contexts, items)
            for contexts, items in zip(self.contexts, groups, strict=True)
        ]
        # Plain tasks in one layer, since Dask would merge all layers so far for each new one.
        layer: dict[Any, Any] = {}
        moved = [each.key for each in opened]
        for number in range(n_rounds + 1):
            sent = [(f"send-draws-{token}", number, group) for group in range(len(moved))]
            layer |= {key: (attrgetter("message"), source) for key, source in zip(sent, moved, strict=True)}
            if number == n_rounds:
                break
            frozen = (f"join-draws-{token}", number)
            layer[frozen] = (_frozen, plan.key, self._of_all.key, sent)
            for group, (rows, contexts) in enumerate(zip(self._rows, self.contexts, strict=True)):
                key = (f"move-items-{token}", number, group)
                layer[key] = (_moved, plan.key, rows.key, contexts.key, moved[group], frozen)
                moved[group] = key
        ends = [f"learn-link-{token}", *((f"keep-items-{token}", group) for group in range(len(moved)))]
        layer[ends[0]] = (_absorbed, plan.key, sent)
        layer |= {key: (attrgetter("blocks"), source) for key, source in zip(ends[1:], moved, strict=True)}
        needed: list[Any] = [*opened, *self._rows, self._of_all]
        graph = HighLevelGraph.from_collections(token, layer, needed)
        last, *items = (Delayed(key, graph, layer=token) for key in ends)
        return last, items


def _opened(plan: _Plan, common: Common, contexts: list[Context], group: list[Items] | int) -> _Moved:
    starts = map(partial(random_items, common, number=group), contexts) if isinstance(group, int) else group
    blocks = [resized(items, common.n_components) for items in starts]
    room = _sums_for(blocks).items.reshape(-1)
    reports = [
        _report(plan, State(common, items), context, np.zeros(N_LINK_SUMS), room)
        for items, context in zip(blocks, contexts, strict=True)
    ]
    return _Moved(blocks, _Message(common, reports, None))


def _moved(
    plan: _Plan, pieces: list[Piece], contexts: list[Context], before: _Moved, frozen: _Frozen
) -> _Moved:
    common, draws, blocks, reports = frozen.common, frozen.draws, [], []
    draws = draws if is_aligned(draws) and draws.flags.writeable else aligned_copy(draws)
    (dot, gain, power, _), lapses, guesses = common.as_link, common.lapses.copy(), 0 * common.guesses
    # New memory costs a worker more than a step's arithmetic does. So this serves every block, and every step.
    item_sums, settings = _sums_for(before.blocks).items, plan.schedule[common.rounds].copy()
    for piece, context, earlier in zip(pieces, contexts, before.blocks, strict=True):
        items, context = _copied(earlier), context._replace(scales=piece["scales"])
        sums = Sums(item_sums[: len(items.means)], np.zeros(N_LINK_SUMS), np.zeros_like(guesses))
        sums.items[:] = 0
        choices = batch_of(piece, plan.kind, common.clock % plan.n_batches, with_fold=plan.with_fold)
        add_gradient(
            choices, 0, len(choices.codes), draws, context.first_item, dot, gain, power, lapses, sums
        )
        move_items(items, common.given(context), sums.items, plan.n_batches, settings)
        guesses += summable(sums.guesses)
        state, room = State(frozen.after, items), item_sums.reshape(-1)
        if frozen.revision is not None:
            state = follow(State(common, items), frozen.after, frozen.revision, context, room)
        blocks.append(state.items)
        reports.append(_report(plan, state, context, sums.link, room))
    return _Moved(blocks, _Message(frozen.after, reports, guesses))


def _sums_for(blocks: list[Items]) -> Sums:
    n_items, width = max(items.means.shape for items in blocks)
    return Sums.zeros(n_items, width, 0)


def _copied(items: Items) -> Items:
    """In one piece of memory, which is large enough for NumPy to ask for huge pages."""
    means, momentum, curvature = np.stack(items[:3])
    return Items(means, momentum, curvature, items.prior_means.copy())


def _report(plan: _Plan, state: State, context: Context, link_sums: Doubles, room: Floats) -> _Report:
    common, means, given = state.common, state.items.means, state.common.given(context)
    variances, draws = room[: means.size].reshape(means.shape), zero_draws(*means.shape)
    find_variances(state.items.curvature, given, plan.schedule[common.rounds, PRIOR_WEIGHT], variances)
    draw_items(means, variances, given, context.seed // 2, common.clock, plan.n_batches, noise_table(), draws)
    is_due = plan.stage.reviews(common._replace(rounds=common.rounds + 1), context)
    return _Report(draws, moments(state, variances, context) if is_due else None, link_sums)


def _reports(messages: list[_Message]) -> list[_Report]:
    return [report for message in messages for report in message.reports]


def _absorbed(plan: _Plan, messages: list[_Message]) -> Common:
    """With what the last moves found of the link and the guesses."""
    common, guesses = messages[0].common, [each.guesses for each in messages if each.guesses is not None]
    if not guesses:
        return common
    link, sums = common.link.copy(), np.sum([each.link_sums for each in _reports(messages)], axis=0)
    move_link(link, sums, common.dot, plan.schedule[common.rounds - 1, LINK_RATE])
    return common._replace(link=link, guesses=common.guesses + np.sum(guesses, axis=0) / plan.copies)


def _frozen(plan: _Plan, context: Context, messages: list[_Message]) -> _Frozen:
    common, reports = _absorbed(plan, messages), _reports(messages)
    draws = zero_draws(sum(len(each.draws) for each in reports), reports[0].draws.shape[1])
    np.concatenate([each.draws for each in reports], out=draws)
    after, revision = common._replace(rounds=common.rounds + 1, clock=common.clock + 1), None
    if found := [each.moments for each in reports if each.moments is not None]:
        after, revision = plan.stage.review(after, added(found), context)
    return _Frozen(draws, common, after, revision)
