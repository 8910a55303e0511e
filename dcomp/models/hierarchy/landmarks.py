"""The active 4K-AL kernel (Ghoshdastidar, Perrot and von Luxburg, 2019).

An item is described by whether it is nearer to each landmark than each reference pair is within
itself. The kernel of two items is the dot product of those signs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.progress import progress
from dcomp.data.oracles.active import Active, BudgetExceededError
from dcomp.data.oracles.base import Oracle
from dcomp.errors import InputError, check_count
from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Ints, pair_count, row_starts
from dcomp.models.hierarchy.linkages import Asking, Merges
from dcomp.models.hierarchy.sources import budget_for
from dcomp.models.hierarchy.start import Start

_CELLS_AT_ONCE = 2**22


class Landmarks(NamedTuple):
    landmarks: Ints
    references: Ints


def _questions(n: int, landmarks: int) -> int:
    """For one reference. Two landmarks share their question."""
    return landmarks * (n - 1) - pair_count(landmarks)


def plan(
    oracle: Oracle,
    n_landmarks: int | None,
    n_references: int | None,
    budget: int | None,
    random_state: int | None,
) -> Landmarks:
    """Draw the landmarks and reference pairs, as many as were asked for or as the budget allows."""
    n = len(oracle.items)
    pairs = pair_count(n)
    for name, wanted, most in (("landmarks", n_landmarks, n), ("reference pairs", n_references, pairs)):
        check_count(f"The number of {name}", wanted, optional=True)
        if wanted is not None and wanted > most:
            raise InputError(f"{n:,} items have only {most:,} {name}, not {wanted:,}. Ask for fewer.")
    if budget is None:
        landmarks = n_landmarks or min(n, math.ceil(tuning.LANDMARKS_PER_LOG * math.log(n)))
        references = n_references or min(pairs, tuning.REFERENCES)
    else:
        share = budget // (n_references or min(pairs, tuning.FEWEST_REFERENCES))
        costs = [_questions(n, count) for count in range(1, n + 1)]
        landmarks = n_landmarks or max(1, int(np.searchsorted(costs, share, side="right")))
        references = n_references or max(1, min(pairs, budget // _questions(n, landmarks)))
        if (needed := references * _questions(n, landmarks)) > budget:
            raise BudgetExceededError(
                f"With {landmarks:,} landmarks and {references:,} reference pairs, 4kal-active asks up to "
                f"{needed:,} questions, and the budget is {budget:,}. Nothing was asked. Raise the budget.",
                oracle.answers if isinstance(oracle, Active) else None,
            )
    generator, starts = np.random.default_rng(seed_from(random_state)), row_starts(n)
    chosen = np.sort(generator.choice(n, landmarks, replace=False))
    cells = generator.choice(pairs, references, replace=False)
    first = np.searchsorted(starts + np.arange(n) + 1, cells, side="right") - 1
    return Landmarks(chosen, np.column_stack([first, cells - starts[first]]))


def active_merges(oracle: Oracle, start: Start, asking: Asking) -> Merges:
    chosen = plan(
        oracle,
        asking.n_landmarks,
        asking.n_references,
        budget_for(oracle, asking.budget),
        asking.random_state,
    )
    matrix, _, asked = active_kernel(oracle, start, chosen)
    return Merges(as_children(average_linkage(matrix, start.sizes)), asked)


def active_kernel(oracle: Oracle, start: Start, chosen: Landmarks) -> tuple[Ints, Ints, int]:
    """The kernel summed between clusters, its diagonal, and the number of questions put."""
    n, k, landmarks = len(start.items), start.n_clusters, chosen.landmarks
    column_of = np.full(n, -1)
    column_of[landmarks] = np.arange(len(landmarks))
    matrix, diagonal, asked = np.zeros(pair_count(k), np.int64), np.zeros(k, np.int64), 0
    members, firsts = np.argsort(start.labels, kind="stable"), np.cumsum(start.sizes) - start.sizes
    held: list[NDArray[np.float64]] = []
    with progress("Asking questions", len(chosen.references)) as advance:
        for number, (a, b) in enumerate(chosen.references.tolist(), 1):
            signs = np.zeros((n, len(landmarks)), np.int8)
            step = max(1, _CELLS_AT_ONCE // len(landmarks))
            for top in range(0, n, step):
                rows = np.arange(top, min(top + step, n))[:, None]
                is_reference = (np.minimum(rows, landmarks) == a) & (np.maximum(rows, landmarks) == b)
                row, column = np.nonzero((column_of[rows] < np.arange(len(landmarks))) & ~is_reference)
                reference = np.full(len(row), a), np.full(len(row), b)
                signs[top + row, column] = oracle.compare(top + row, landmarks[column], *reference)
                asked += len(row)
            signs[landmarks] += signs[landmarks].T
            held.append(np.add.reduceat(signs[members], firsts, dtype=np.float64))
            if len(held) * len(landmarks) >= 1024 or number == len(chosen.references):
                _add_products(matrix, diagonal, np.hstack(held))
                held.clear()
            advance(1)
    return matrix, diagonal, asked


def _add_products(matrix: Ints, diagonal: Ints, features: NDArray[np.float64]) -> None:
    """The features are whole numbers, so their products are exact in any order of summing."""
    k, starts = len(features), row_starts(len(features))
    step = max(1, _CELLS_AT_ONCE // k)
    for top in range(0, k, step):
        stripe = (features[top : top + step] @ features[top:].T).astype(np.int64)
        diagonal[top : top + step] += stripe.diagonal()
        for row, products in enumerate(stripe, top):
            matrix[starts[row] + row + 1 : starts[row] + k] += products[row - top + 1 :]
