"""The graph of prediction: join the model's pairs with the answers, and sum the votes by item.

An item's votes are added in the order of the model's pairs, in one task, so its scores are the
same to the last bit however the work is split.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.lanes import DOUBLE_LANES
from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import warn
from dcomp.models.boosting.oracle_answers import OracleAnswers
from dcomp.models.boosting.pair_answers import PairAnswers
from dcomp.models.boosting.planes import first_that_hold, sum_votes
from dcomp.models.boosting.scores import add_votes, keep_heaviest, top_labels
from dcomp.models.boosting.shards import gather_shards, shard_count
from dcomp.models.boosting.sort_keys import ANCHOR_BITS, ANCHOR_SHIFT, SortKeys, majorities, prediction_keys
from dcomp.models.boosting.space_answers import planes_of
from dcomp.models.boosting.state import Rounds
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.posterior import Posterior

_FEWEST_ITEMS_PER_TASK, _MOST_ITEMS_PER_TASK = 256, 2**15
_POINTS_AT_ONCE = 2**10  # so that they and their scores stay in the cache
TOP_LABEL = -1


@dataclass(frozen=True)
class MergedClassifiers:
    """A model's classifiers, with the rounds that drew the same pair merged into one.

    `pairs` holds codes of the table or oracle to predict from. `votes` is by pair, side and label.
    `voters` counts the rounds in which a side votes at all.
    """

    pairs: NDArray[np.int32]
    votes: NDArray[np.float64]
    voters: NDArray[np.int64]

    @classmethod
    def of(cls, rounds: Rounds, n_rounds: int, trained_on: pd.Index, items: pd.Index) -> MergedClassifiers:
        from scipy.sparse import csr_array

        codes = codes_of(items, trained_on)[rounds.pairs[:n_rounds]].astype(np.int64)
        kept = np.flatnonzero((codes >= 0).all(axis=1))
        if not len(kept):
            warn(
                "The comparisons hold no pair of the items that the model was trained on, so every item is unknown."
            )
        first, second = codes[kept].T
        names, pair = np.unique(
            np.minimum(first, second) << 32 | np.maximum(first, second), return_inverse=True
        )
        # One row for each side of a distinct pair, with a one for each side of a round that it stands for.
        rows = np.concatenate([2 * pair + (first > second), 2 * pair + (first < second)])
        columns = np.concatenate([2 * kept, 2 * kept + 1])
        merge = csr_array((np.ones(len(rows)), (rows, columns)), shape=(2 * len(names), 2 * n_rounds))
        votes = rounds.votes[:n_rounds].reshape(2 * n_rounds, -1)
        return cls(
            np.column_stack([names >> 32, names & 0xFFFFFFFF]).astype(np.int32),
            (merge @ votes).reshape(len(names), 2, votes.shape[1]),
            (merge @ votes.any(axis=1)).astype(np.int64).reshape(-1, 2),
        )


class ReasonsWanted(NamedTuple):
    """Ask for the `top` comparisons that weigh most on a label's column, or on each item's TOP_LABEL."""

    top: int = 0
    label: int = TOP_LABEL


class ItemScores(NamedTuple):
    """A row for each item.

    Attributes:
        scores: the sum of the votes for each label.
        n_voting: how many rounds did not abstain.
        sides, weights: the comparisons that weighed most, each as `2 * pair + side`, and their votes.
    """

    scores: NDArray[np.float64]
    n_voting: NDArray[np.int64]
    sides: NDArray[np.int64]
    weights: NDArray[np.float64]

    @classmethod
    def blank(cls, n_items: int, classifiers: MergedClassifiers, reasons: ReasonsWanted) -> ItemScores:
        scores, n_voting = np.zeros((n_items, classifiers.votes.shape[2])), np.zeros(n_items, np.int64)
        return cls(
            scores, n_voting, np.zeros((n_items, reasons.top), np.int64), np.zeros((n_items, reasons.top))
        )


def score_items(
    source: Comparisons | Oracle,
    classifiers: MergedClassifiers,
    codes: NDArray[np.int32],
    reasons: ReasonsWanted,
) -> ItemScores:
    """Score the items with these codes. A code may be repeated, or be -1 for an item without answers."""
    if isinstance(source, Space):
        codes = np.where(posterior_of(source).placed[codes], codes, np.int32(-1))
    wanted, rows = np.unique(np.append(codes, np.int32(-1)), return_inverse=True)
    scored = ItemScores.blank(len(wanted), classifiers, reasons)
    wanted = wanted[1:]
    if isinstance(source, Space):
        located = posterior_of(source)
        found = score_places(located.means[wanted], located.parts[wanted], located, classifiers, reasons)
        for whole, values in zip(scored, found, strict=True):
            whole[1:] = values
    elif len(wanted) and len(classifiers.pairs):
        shared = Shared((classifiers, reasons), "classifiers").node()
        if isinstance(source, Comparisons):
            table = source.to_kind("triplet")
            places = np.full(len(table.items), -1, np.int32)
            places[wanted] = np.arange(len(wanted))
            lookups = Shared((places, classifiers.pairs), "places")
            shards = gather_shards(table, prediction_keys, lookups, shard_count(table), ANCHOR_SHIFT)
            parts = [task("sum-votes", _score_from_keys, shard, shared) for shard in shards]
        else:
            n_tasks = _task_count(len(wanted))
            asked = Shared((source, wanted), "source").node()
            parts = [
                task("sum-votes", _score_by_asking, asked, part, n_tasks, shared) for part in range(n_tasks)
            ]
        for places, part in compute(parts, "Predicting"):
            for whole, values in zip(scored, part, strict=True):
                whole[places + 1] = values
    return ItemScores._make(whole[rows[:-1]] for whole in scored)


def score_places(
    means: Floats,
    parts: NDArray[np.int32],
    space: Posterior,
    classifiers: MergedClassifiers,
    reasons: ReasonsWanted,
) -> ItemScores:
    """Score points of a space. Only the pairs with an item of a point's own part vote, as in `SpaceAnswers`."""
    planes, ends = planes_of(space, classifiers.pairs), space.parts[classifiers.pairs]
    if space.is_connected:
        return _score_by_planes(means, planes, classifiers, reasons)
    scored = ItemScores.blank(len(means), classifiers, reasons)
    for part in np.intersect1d(parts, ends):
        kept = np.flatnonzero((ends == part).any(axis=1))
        own, (first, second) = planes[kept], (ends[kept] == part).T
        own[first != second] = 0
        own[~second, -1], own[~first, -1] = 1, -1
        voting = MergedClassifiers(classifiers.pairs[kept], classifiers.votes[kept], classifiers.voters[kept])
        found = _score_by_planes(means[parts == part], own, voting, reasons)
        found = found._replace(
            sides=np.where(found.sides < 0, -1, 2 * kept[found.sides // 2] + found.sides % 2)
        )
        for whole, values in zip(scored, found, strict=True):
            whole[parts == part] = values
    return scored


def _score_by_planes(
    means: Floats, planes: Floats, classifiers: MergedClassifiers, reasons: ReasonsWanted
) -> ItemScores:
    shared = Shared((planes, classifiers, reasons), "planes").node()
    pieces = np.array_split(means, max(_task_count(len(means)), 1))
    parts = [task("sum-votes", _score_points, Shared(piece, "points").node(), shared) for piece in pieces]
    return ItemScores._make(map(np.concatenate, zip(*compute(parts, "Predicting"), strict=True)))


def _task_count(n_items: int) -> int:
    return max(min(thread_count(), n_items // _FEWEST_ITEMS_PER_TASK), -(-n_items // _MOST_ITEMS_PER_TASK))


def _score_points(means: Floats, shared: tuple[Floats, MergedClassifiers, ReasonsWanted]) -> ItemScores:
    planes, classifiers, reasons = shared
    scored, n_labels = ItemScores.blank(len(means), classifiers, reasons), classifiers.votes.shape[2]
    votes = np.pad(classifiers.votes, [(0, 0), (0, 0), (0, -n_labels % DOUBLE_LANES)])
    for start in range(0, len(means), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        scored.scores[part] = sum_votes(np.ascontiguousarray(means[part].T), planes, votes)[:, :n_labels]
    scored.n_voting[:] = classifiers.voters.max(axis=1).sum()
    if reasons.top:
        labels = _explained_labels(scored, reasons)
        for label in np.unique(labels):
            # A last weight of zero stands for the -1 that fills up.
            weights, rows = np.append(classifiers.votes[:, :, label], 0), np.flatnonzero(labels == label)
            heaviest = np.argsort(-np.abs(weights[:-1]), kind="stable")
            sides = first_that_hold(np.ascontiguousarray(means[rows].T), planes, heaviest, reasons.top)
            scored.sides[rows], scored.weights[rows] = sides, weights[sides]
    return scored


def _explained_labels(scored: ItemScores, reasons: ReasonsWanted) -> NDArray[np.int64]:
    if reasons.label == TOP_LABEL:
        return np.maximum(top_labels(scored.scores, 1)[:, 0], 0)
    return np.full(len(scored.scores), reasons.label)


def _score_from_keys(
    parts: list[SortKeys], shared: tuple[MergedClassifiers, ReasonsWanted]
) -> tuple[NDArray[np.intp], ItemScores]:
    count = majorities(parts, ANCHOR_BITS, 1 << ANCHOR_BITS)
    present = np.bincount(count.answers.anchors) > 0
    rows = np.cumsum(present, dtype=np.int32) - np.int32(1)
    answers = count.answers._replace(anchors=rows[count.answers.anchors])
    return np.flatnonzero(present), _sum_votes(lambda: [(count.pairs, answers)], int(present.sum()), *shared)


def _score_by_asking(
    asked: tuple[Oracle, NDArray[np.int32]],
    part: int,
    n_parts: int,
    shared: tuple[MergedClassifiers, ReasonsWanted],
) -> tuple[NDArray[np.intp], ItemScores]:
    (oracle, wanted), (classifiers, reasons) = asked, shared
    places = np.arange(part, len(wanted), n_parts)
    references = np.unique(classifiers.pairs)
    pairs = np.searchsorted(references, classifiers.pairs).astype(np.int32)
    oracle_answers = OracleAnswers(oracle, wanted[places], references)
    return places, _sum_votes(lambda: oracle_answers.answers(pairs), len(places), classifiers, reasons)


def _sum_votes(
    evidence: Callable[[], Iterable[tuple[Any, PairAnswers]]],
    n_items: int,
    classifiers: MergedClassifiers,
    reasons: ReasonsWanted,
) -> ItemScores:
    """`evidence` yields some of the classifiers' pairs, as an index, with their answers."""
    scored, n_labels = ItemScores.blank(n_items, classifiers, reasons), classifiers.votes.shape[2]
    for pairs, answers in evidence():
        votes = classifiers.votes[pairs].reshape(-1, n_labels)
        add_votes(*answers, votes, classifiers.voters[pairs].ravel(), 0, scored.scores, scored.n_voting)
    if reasons.top:
        labels = _explained_labels(scored, reasons)
        sides = np.arange(2 * len(classifiers.pairs)).reshape(-1, 2)
        for pairs, answers in evidence():
            votes = classifiers.votes[pairs].reshape(-1, n_labels)
            keep_heaviest(*answers, votes, sides[pairs].ravel(), labels, scored.sides, scored.weights)
    return scored
