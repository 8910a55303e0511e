"""Features with learnt weights, as a candidate that predicts every answer without having met its items.

The items are dealt into 8 groups, the corners of a cube. Its 14 planes each cut them in half, and any three corners
lie in one plane. So for any three items, some half holds them all, and weights are learnt from each half's
complement. For quadruplets, 16 groups and 30 halves do the same for four.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.points import distances_of_pairs
from dcomp.data.table.block import Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import CHOICES, KINDS
from dcomp.data.table.purposes import without_shared
from dcomp.data.table.resampling import Stream
from dcomp.data.table.samples import bounded_sample
from dcomp.data.table.trials import as_asked
from dcomp.errors import InputError, counted
from dcomp.models.evaluation.candidates import REWEIGHTED, Candidate, Floats
from dcomp.models.evaluation.weights import Answers, learn
from dcomp.models.space.fitting import arranged

Mask = NDArray[np.bool_]

_ROWS_TO_SAMPLE, _FEWEST_ROWS, _SHARE_ASIDE = 2**19, 20, 0.2


class Halves(NamedTuple):
    """The halves of the items on which weights are tested.

    Attributes:
        groups: each item's group.
        tested: by half and group, whether the half holds the group.
        holder: for a set of groups as bits, the first half that holds them all.
    """

    groups: NDArray[np.intp]
    tested: Mask
    holder: NDArray[np.intp]

    @classmethod
    def of(cls, known: Mask, n_shown: int) -> "Halves":
        corners, groups = np.arange(2**n_shown), np.zeros(len(known), np.intp)
        groups[known] = np.random.default_rng(0).permutation(known.sum()) % len(corners)
        sides = np.array(
            [
                [(plane & corner).bit_count() % 2 for corner in corners.tolist()]
                for plane in corners[1:].tolist()
            ],
            bool,
        )
        tested, sets = np.concatenate([sides, ~sides]), np.arange(2 ** len(corners))
        return cls(groups, tested, np.argmax(sets & (~tested @ (1 << corners))[:, None] == 0, axis=0))

    def holding(self, first: Codes, second: Codes) -> NDArray[np.intp]:
        return self.holder[np.bitwise_or.reduce(1 << self.groups[first] | 1 << self.groups[second], axis=1)]


def reweighted(candidates: Sequence[Candidate], table: Comparisons) -> list[Candidate]:
    """For each of these candidates with `features`, the one with learnt weights. All get the same halves."""
    answers = _sample(table)
    known = np.logical_and.reduce([each.known for each in candidates])
    halves = Halves.of(known, len(KINDS["triplet" if table.asked == CHOICES else table.asked].columns))
    learning = [known & ~tested[halves.groups] for tested in halves.tested]
    if (fewest := min(int(answers.among(items).sum()) for items in learning)) < _FEWEST_ROWS:
        raise InputError(
            "There are too few answers to learn weights and test them on other items: one half of the "
            f"{counted(int(known.sum()), 'item')} has {counted(fewest, 'answer')} to itself, and each needs "
            f"{_FEWEST_ROWS}. Give more answers, or leave out `reweight=True`."
        )
    aside = np.random.default_rng(1).permutation(len(known)) < _SHARE_ASIDE * len(known)
    forms, shared = (
        [_forms(each, known) for each in candidates],
        Shared((answers, learning, aside), "answers").node(),
    )
    fits = [
        [task("learn-weights", partial(_learn, half), own, shared) for half in range(len(learning))]
        for own in (Shared(each, "candidate").node() for each in forms)
    ]
    # BLAS threads would spin beside Dask's, and round their sums by their number.
    with threadpool_limits(1, "blas"):
        learnt = compute(fits, "Learning weights")
    judge = _by_triplets if table.asked == CHOICES else _distances
    return [
        Candidate(REWEIGHTED, known, partial(judge, _Weighted(own, halves, weights)))
        for own, weights in zip(forms, learnt, strict=True)
    ]


def _sample(table: Comparisons) -> Answers:
    asked = as_asked(without_shared(table))
    block, kind = bounded_sample(asked, _ROWS_TO_SAMPLE).block, asked.kind
    # As triplets, so that the rows of a trial count one by one.
    block = block.take(block.votes > 0).carrying([])
    found = arranged(kind, block.codes, Stream("reweighting").hashes(block, kind), block.counts, None, None)
    first, second = (found["codes"][:, list(end)] for end in zip(*KINDS[kind].pairs, strict=True))
    return Answers(first, second, found["weights"].astype(float), -1.0 if KINDS[kind].farthest else 1.0)


def _forms(candidate: Candidate, known: Mask) -> list[Floats]:
    """Rows of length 1, whose plain distances order pairs as the cosine does; and columns of variance 1.

    Both are scaled so that a typical squared distance is 1.
    """
    assert candidate.features is not None
    values = np.where(known[:, None], candidate.features, 0)

    def over(matrix: Floats, divisors: Floats) -> Floats:
        return np.asarray(matrix / np.where(divisors > 0, divisors, 1))

    # Scaled in two steps, so that no square overflows.
    by_row, by_column = (over(values, np.abs(values).max(axis=axis, keepdims=True)) for axis in (1, 0))
    forms = (
        over(by_row, np.linalg.norm(by_row, axis=1, keepdims=True)),
        over(by_column, by_column[known].std(axis=0)),
    )
    return [
        over(each - each[known].mean(axis=0), np.sqrt(2 * each[known].var(axis=0).sum())) for each in forms
    ]


def _learn(half: int, forms: list[Floats], shared: tuple[Answers, list[Mask], Mask]) -> tuple[int, Floats]:
    answers, learning, aside = shared
    return learn(forms, answers.take(answers.among(learning[half])), aside)


class _Weighted(NamedTuple):
    """`learnt` has, for each half, the form and the weights that the other items chose."""

    forms: list[Floats]
    halves: Halves
    learnt: list[tuple[int, Floats]]


def _distances(model: _Weighted, first: Codes, second: Codes) -> Floats:
    halves, distances = model.halves.holding(first, second), np.empty(first.shape)
    for half in np.unique(halves):
        rows, (form, weights) = halves == half, model.learnt[half]
        items, places = np.unique([first[rows], second[rows]], return_inverse=True)
        ends = places.reshape(2, -1, first.shape[1])
        distances[rows] = distances_of_pairs(model.forms[form][items] * np.sqrt(weights), ends[0], ends[1])
    return distances


def _by_triplets(model: _Weighted, first: Codes, second: Codes) -> Floats:
    """No half holds all the options of a large trial. So each two are compared, and the defeats are counted."""
    lost = np.zeros(first.shape)
    for two in np.transpose(np.triu_indices(first.shape[1], 1)):
        one, other = _distances(model, first[:, two], second[:, two]).T
        lost[:, two] += np.sign(one - other)[:, None] * [1, -1]
    return lost
