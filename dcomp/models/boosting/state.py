"""One batch of rounds, as a pure step from a state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import aligned_copy
from dcomp.base.runtime.lanes import DOUBLE_LANES
from dcomp.models.boosting.pair_answers import PairAnswers
from dcomp.models.boosting.pair_sampling import batch_end, draw_pairs
from dcomp.models.boosting.rounds import FLOOR, LOG_SCALE, N_ACCUMULATORS, rescale, run_rounds
from dcomp.models.boosting.scores import add_votes, top_labels


@dataclass(frozen=True)
class Settings:
    """What decides the rounds, besides the data."""

    votes: str
    learning_rate: float
    batch_size: int
    seed: int


@dataclass(frozen=True)
class RunConstants:
    """What stays the same through a run. Items are places among the training items.

    With `scores_all`, as in a trial, the state's validation scores are those of all anchors, and are not judged.
    """

    settings: Settings
    n_labels: int
    by_label_set: NDArray[np.int32]
    set_bounds: NDArray[np.int64]
    owners: NDArray[np.int32]
    validation_truth: NDArray[np.bool_]
    patience: int | None
    scores_all: bool = False


@dataclass(frozen=True)
class BoostingState:
    """All that the next round depends on. The module `rounds` explains `weights` and `accumulators`."""

    done: int
    weights: NDArray[np.float64]
    accumulators: NDArray[np.float64]
    draw_weights: NDArray[np.float64]
    validation_scores: NDArray[np.float64]
    best_round: int = 0
    best_error: float = 2.0

    def out_of_patience(self, constants: RunConstants) -> bool:
        """Tell whether early stopping ends the run, which it does only between batches."""
        return (
            constants.patience is not None
            and self.done - self.best_round >= constants.patience
            and self.done == batch_end(self.done - 1, constants.settings.batch_size)
        )


class Rounds(NamedTuple):
    """What some rounds add to a model.

    `history` holds the Hamming loss, the log of its bound, and the validation error, which is
    NaN except at the end of a batch.
    """

    pairs: NDArray[np.int32]
    votes: NDArray[np.float64]
    history: NDArray[np.float64]

    @classmethod
    def blank(cls, n_rounds: int, n_labels: int) -> Rounds:
        pairs, votes = np.empty((n_rounds, 2), np.int32), np.empty((n_rounds, 2, n_labels))
        return cls(pairs, votes, np.full((n_rounds, 3), np.nan))

    @classmethod
    def joined(cls, parts: Sequence[Rounds]) -> Rounds:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class DrawnPairs(NamedTuple):
    """The pairs drawn for some rounds, with what it takes to replace one that has no answers."""

    rounds: NDArray[np.int64]
    pairs: NDArray[np.int32]
    weights: NDArray[np.float64]
    seed: int

    def take(self, which: NDArray[np.bool_] | slice) -> DrawnPairs:
        return self._replace(rounds=self.rounds[which], pairs=self.pairs[which])


class AnsweredPairs(NamedTuple):
    """The pairs that some rounds use in the end, and their answers."""

    rounds: NDArray[np.int64]
    pairs: NDArray[np.int32]
    answers: PairAnswers


def tiled(signed: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lay weights by item and label out as the kernel holds them."""
    padded = np.pad(signed, [(0, 0), (0, -signed.shape[1] % DOUBLE_LANES)])
    return np.ascontiguousarray(padded.reshape(len(signed), -1, DOUBLE_LANES).transpose(1, 0, 2))


def untiled(weights: NDArray[np.float64], n_labels: int) -> NDArray[np.float64]:
    return weights.transpose(1, 0, 2).reshape(weights.shape[1], -1)[:, :n_labels]


def state_from_scores(
    truth: NDArray[np.bool_],
    scores: NDArray[np.float64],
    validation_scores: NDArray[np.float64],
    done: int,
) -> BoostingState:
    """Start from the scores of the rounds done so far: all zero, in a new run."""
    signs = np.where(truth, 1.0, -1.0)
    exponents = -signs * scores
    accumulators = np.zeros(N_ACCUMULATORS)
    accumulators[LOG_SCALE] = -exponents.max()
    weights = tiled(signs * np.maximum(np.exp(exponents + accumulators[LOG_SCALE]), FLOOR))
    draw_weights = rescale(weights, truth.shape[1], accumulators)
    return BoostingState(done, weights, accumulators, draw_weights, validation_scores, best_round=done)


def draw_batch(constants: RunConstants, state: BoostingState, until: int) -> DrawnPairs:
    """Draw the pairs for what is left of the current batch, up to round `until`."""
    settings = constants.settings
    end = min(until, batch_end(state.done, settings.batch_size))
    if state.out_of_patience(constants):
        end = state.done
    items = (constants.by_label_set, constants.set_bounds, constants.owners)
    pairs = draw_pairs(state.draw_weights, *items, settings.seed, state.done, end)
    return DrawnPairs(np.arange(state.done, end), pairs, state.draw_weights, settings.seed)


def run_batch(
    constants: RunConstants, state: BoostingState, n_rounds: int, replies: Iterable[AnsweredPairs]
) -> tuple[BoostingState, Rounds]:
    """Run the rounds of a draw. The replies cover them in order."""
    settings, n_labels = constants.settings, constants.n_labels
    weights, accumulators = aligned_copy(state.weights), state.accumulators.copy()
    scores = state.validation_scores.copy()
    rule = (settings.votes == "shared", settings.learning_rate)
    rounds, start = Rounds.blank(n_rounds, n_labels), 0
    for reply in replies:
        part = slice(start, start + len(reply.pairs))
        start = part.stop
        rounds.pairs[part] = reply.pairs
        run_rounds(weights, accumulators, *reply.answers, *rule, rounds.votes[part], rounds.history[part])
        if len(scores):
            votes = rounds.votes[part].reshape(-1, n_labels)
            no_voters, n_voting = np.zeros(len(votes), np.int64), np.zeros(len(scores), np.int64)
            first = 0 if constants.scores_all else weights.shape[1]
            add_votes(*reply.answers, votes, no_voters, first, scores, n_voting)

    after = replace(
        state,
        done=state.done + n_rounds,
        weights=weights,
        accumulators=accumulators,
        validation_scores=scores,
    )
    if after.done < batch_end(state.done, settings.batch_size):
        return after, rounds
    after = replace(after, draw_weights=rescale(weights, n_labels, accumulators))
    if len(scores) and not constants.scores_all:
        error = rounds.history[-1, 2] = top_label_error(scores, constants.validation_truth)
        if error < after.best_error:
            after = replace(after, best_round=after.done, best_error=error)
    return after, rounds


def top_label_error(scores: NDArray[np.float64], truth: NDArray[np.bool_]) -> float:
    """Give the share of items that are unknown, or whose top label is not one of theirs."""
    return 1 - float(np.mean(top_label_hits(scores, truth)))


def top_label_hits(scores: NDArray[np.float64], truth: NDArray[np.bool_]) -> NDArray[np.bool_]:
    top = top_labels(scores, 1)[:, 0]
    return np.asarray((top >= 0) & truth[np.arange(len(top)), top])
