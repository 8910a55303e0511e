"""The graph of boosting: draw a batch of pairs, gather their answers, run the rounds.

Every task is a pure function of the state before it, so Dask can redo any of them. The state comes
back to the caller about once a second, for the progress bar and for checkpoints.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dask.delayed import Delayed

from dcomp.base.runtime.pacing import Pace
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.cache import Cache, Piece
from dcomp.models.boosting.indexing import IndexedAnswers
from dcomp.models.boosting.oracle_answers import OracleAnswers
from dcomp.models.boosting.pair_index import in_round_order, look_up
from dcomp.models.boosting.pair_sampling import batch_end
from dcomp.models.boosting.space_answers import SpaceAnswers
from dcomp.models.boosting.state import (
    AnsweredPairs,
    BoostingState,
    DrawnPairs,
    Rounds,
    RunConstants,
    draw_batch,
    run_batch,
)

_MOST_VOTES_PER_STRETCH = 2**23


class Stretch(NamedTuple):
    """The state after some batches, and their rounds."""

    state: BoostingState
    rounds: list[Rounds]


def boost(
    constants: RunConstants,
    state: BoostingState,
    answers: IndexedAnswers,
    n_rounds: int,
    first_stretch: int = 100,
) -> Iterator[Stretch]:
    """Yield stretches of rounds until `n_rounds` are done or patience runs out.

    Their lengths follow the clock, which the rounds themselves never see.
    """
    shared_constants, pace = (
        Shared(constants, "constants"),
        Pace(
            min(first_stretch, _MOST_VOTES_PER_STRETCH // constants.n_labels), seconds=1.0, fastest_growth=16
        ),
    )
    while state.done < n_rounds and not state.out_of_patience(constants):
        until = min(n_rounds, state.done + pace.length)
        # However slow a round trip is, it is not worth making for less than a batch.
        next_batch = batch_end(until, constants.settings.batch_size) - until
        with pace.timed(least=next_batch, most=_MOST_VOTES_PER_STRETCH // constants.n_labels):
            start, source = Shared(Stretch(state, []), "state").node(), answers.source
            if isinstance(source, Cache):
                end = _map_reduce(
                    shared_constants.node(), start, source, _batch_ends(constants, state.done, until)
                )
            else:
                end = task("boost-rounds", _run_until, shared_constants.node(), start, source, until)
            stretch: Stretch = compute(end)
        state = stretch.state
        yield stretch


def _batch_ends(constants: RunConstants, done: int, until: int) -> Iterator[int]:
    while done < until:
        done = min(until, batch_end(done, constants.settings.batch_size))
        yield done


def _run_until(
    constants: RunConstants, start: Stretch, source: OracleAnswers | SpaceAnswers | Piece, until: int
) -> Stretch:
    state, finished = start.state, []
    while len((draw := draw_batch(constants, state, until)).rounds):
        replies = [look_up(source, draw)] if isinstance(source, Piece) else source.replies(draw)
        state, rounds = run_batch(constants, state, len(draw.rounds), replies)
        finished.append(rounds)
    return Stretch(state, finished)


def _map_reduce(constants: Delayed, stretch: Delayed, index: Cache, batch_ends: Iterator[int]) -> Delayed:
    for end in batch_ends:
        draw = task("draw-pairs", _draw, constants, stretch, end)
        replies = index.map_groups("answer-pairs", _reply, draw)
        stretch = task("boost-rounds", _run, constants, stretch, replies)
    return stretch


def _draw(constants: RunConstants, before: Stretch, end: int) -> DrawnPairs:
    return draw_batch(constants, before.state, end)


def _reply(shards: list[Piece], draw: DrawnPairs) -> AnsweredPairs:
    return in_round_order([look_up(shard, draw) for shard in shards])


def _run(constants: RunConstants, before: Stretch, replies: list[AnsweredPairs]) -> Stretch:
    reply = in_round_order(replies)
    if not len(reply.rounds):  # an earlier batch of the stretch ran out of patience
        return before
    state, rounds = run_batch(constants, before.state, len(reply.rounds), [reply])
    return Stretch(state, [*before.rounds, rounds])
