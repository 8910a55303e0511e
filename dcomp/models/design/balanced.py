"""Random designs in which all items come up equally often, no question comes twice, and all items are connected.

Every step treats the items alike, so each question is as likely as any other, and the answers are a fair sample.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from dcomp.data.table.kinds import possible_questions
from dcomp.models.design.questions import (
    Questions,
    Random,
    all_questions,
    hashes_of,
    is_first,
    is_sound,
    width,
)

# Beyond these, random swaps would make clashes about as fast as they mend them.
_FEW_ITEMS, _DENSE_SHARE = 16, 1 / 8
_GREEDY_ORBITS, _GREEDY_POOL = 10, 20_000


def fewest_to_connect(kind: str, n_items: int) -> int:
    return math.ceil((n_items - 1) / (width(kind) - 1))


def balanced(kind: str, n_items: int, count: int, random: Random) -> Questions:
    """`count` of the possible questions. They connect the items if they are at least `fewest_to_connect`."""
    dense = n_items < _FEW_ITEMS or count > _DENSE_SHARE * possible_questions(kind, n_items)
    questions = (_from_all if dense else _by_swaps)(kind, n_items, count, random)
    if count >= fewest_to_connect(kind, n_items):
        _connect(questions, n_items)
    return np.asarray(random.permutation(n_items).astype(np.int32)[random.permutation(questions)])


def _by_swaps(kind: str, n_items: int, count: int, random: Random) -> Questions:
    """The columns go round the items in turn. Shuffling within a column keeps that balance."""
    columns = (np.arange(width(kind) * count) % n_items).astype(np.int32).reshape(width(kind), count)
    questions = random.permuted(columns, axis=1).T
    while len(
        clashing := np.flatnonzero(~(is_sound(questions, kind) & is_first(hashes_of(questions, kind))))
    ):
        rows = np.union1d(clashing, random.integers(count, size=len(clashing)))
        column = random.integers(width(kind))
        questions[rows, column] = questions[random.permutation(rows), column]
    return questions


def _from_all(kind: str, n_items: int, count: int, random: Random) -> Questions:
    """An orbit is a question with its items moved round a circle in every way, so it is balanced on its own.

    Whole orbits are taken, and then one by one the question whose items have come up least.
    """
    pool = all_questions(kind, n_items, random)
    orbits = np.minimum.reduce([hashes_of((pool - column[:, None]) % n_items, kind) for column in pool.T])
    orbits = random.permutation(len(pool))[np.unique(orbits, return_inverse=True)[1]]
    order = np.argsort(orbits, kind="stable")
    pool, orbits = pool[order], orbits[order]
    whole = int(np.searchsorted(orbits, orbits[max(count - _GREEDY_ORBITS * n_items, 0)]))
    rest = pool[whole : count + _GREEDY_POOL]
    rest = rest[random.permutation(len(rest))]
    # A quadruplet's pairs may share an item, which then comes up twice.
    costs = (rest[:, :, None] == rest[:, None, :]).sum(axis=(1, 2)) / 2
    picked = []
    for _ in range(count - whole):
        picked.append(best := int(costs.argmin()))
        costs += np.bincount(rest[best], minlength=n_items)[rest].sum(axis=1)
        costs[best] = np.inf
    return np.concatenate([pool[:whole], rest[picked]])


def _connect(questions: Questions, n_items: int) -> None:
    """Join the groups of linked items, by swaps that keep every item's count.

    In the graph that links each question to its items, a cell outside a spanning forest is spare. Swapping a
    spare cell with any cell of another group joins the two groups, and splits neither.
    """
    count, n_columns = questions.shape
    rows, items = np.arange(count).repeat(n_columns), questions.ravel().astype(np.int64)
    cells = np.flatnonzero(is_first(rows * n_items + items))
    # Older releases of SciPy span only graphs with 32-bit indices.
    ends = np.array([rows[cells], count + items[cells]], np.int32)
    graph = coo_array((cells + 1.0, tuple(ends)), shape=(count + n_items,) * 2).tocsr()
    n_groups, groups = connected_components(graph, directed=False)
    if n_groups == 1:
        return
    is_spare = np.ones(len(items), bool)
    is_spare[minimum_spanning_tree(graph).data.astype(np.intp) - 1] = False
    members = _members(groups[rows], n_groups)
    spare: list[int] = []
    for group in np.argsort([-is_spare[each].sum() for each in members], kind="stable"):
        own = members[group]
        if spare and len(own):
            ours = spare.pop()
            here, there = divmod(ours, n_columns), (own[0] // n_columns, ours % n_columns)
            questions[here], questions[there] = questions[there], questions[here]
        elif spare:  # An item that no question has.
            questions[divmod(spare.pop(), n_columns)] = np.flatnonzero(groups[count:] == group)[0]
        spare += own[is_spare[own]].tolist()


def _members(groups: NDArray[np.integer], n_groups: int) -> list[NDArray[np.intp]]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(1, n_groups)))
