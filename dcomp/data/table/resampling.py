"""Random parts of a table: splits, samples, folds and bootstrap resamples.

Each draws *units*: questions, or the groups of rows that share the values of some carried columns. A unit's
fate depends on its hash and the seed, never on where its rows lie.
"""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Generic

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.data.table.base import AnyTable, Table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import after, map_blocks, question_columns
from dcomp.data.table.groups import By, by_columns, value_hashes
from dcomp.data.table.partition import Computed, PerClient
from dcomp.data.table.questions import Hashes, asked_hashes
from dcomp.errors import InputError, check_count

MOST_FOLDS = 10_000
# P(X <= k) for a Poisson variable of mean 1. The rest is below a double's precision.
_POISSON = np.cumsum(np.exp(-1) / np.cumprod([1.0, *range(1, 18)]))

Draw = Callable[[NDArray[np.float64]], NDArray[Any]]


def split(table: AnyTable, test_share: float, random_state: int | None) -> tuple[AnyTable, AnyTable]:
    if not 0 < test_share < 1:
        raise InputError(f"The share of questions for testing must lie between 0 and 1, not {test_share}.")
    side = partial(_one_side, table.kind, table.asked, test_share, seed_from(random_state))
    needs = question_columns(table)
    return after(table, partial(side, False), needs), after(table, partial(side, True), needs)


def split_afresh(table: AnyTable, test_share: float, seed: int) -> tuple[AnyTable, AnyTable]:
    """For dcomp's own use. On a part that the user's `split` made with the same seed, that would give other shares."""
    in_test = partial(np.greater, test_share)
    units = _Units(table, "split", None, seed, in_test, in_test)
    return units.apply(partial(_in_fold, True, False)), units.apply(partial(_in_fold, True, True))


def sample(table: AnyTable, frac: float, by: By, random_state: int | None) -> AnyTable:
    if not isinstance(frac, Real) or not 0 < frac <= 1:
        raise InputError(f"The share to sample must be above 0 and at most 1, not {frac!r}.")
    units = _Units(table, "sample", by, random_state, partial(np.greater, frac), partial(_first_share, frac))
    return units.apply(Block.take)


def folds(table: AnyTable, n_folds: int, by: By, random_state: int | None) -> list[tuple[AnyTable, AnyTable]]:
    check_count("The number of folds", n_folds, least=2)
    if n_folds > MOST_FOLDS:
        raise InputError(f"The number of folds is limited to {MOST_FOLDS:,}, not {n_folds:,}.")
    units = _Units(table, "folds", by, random_state, partial(_fold, n_folds), partial(_deal, n_folds))
    return [
        (units.apply(partial(_in_fold, fold, False)), units.apply(partial(_in_fold, fold, True)))
        for fold in range(n_folds)
    ]


def resample(table: AnyTable, by: By, random_state: int | None) -> AnyTable:
    result = _Units(table, "resample", by, random_state, _POISSON.searchsorted, _bootstrap).apply(_times)
    result.weighted = True
    return result


class _Units(Generic[AnyTable]):
    """Gives each unit a uniform random number, and turns those into outcomes, such as a fold.

    There are too many questions to list, so `each` judges every number alone. Groups, such as raters, may
    be few, and chance would leave folds empty. So they are listed, and `together` judges all at once.
    """

    def __init__(
        self, table: AnyTable, method: str, by: By, random_state: int | None, each: Draw, together: Draw
    ) -> None:
        self.table, self.method = table, method
        # Another stream for each method and each time: the folds of a fold must not repeat its choice.
        stream = [seed_from(random_state), table.draws.count(method), *method.encode()]
        seed = int(np.random.SeedSequence(stream).generate_state(1, np.uint64)[0] >> np.uint64(1))
        self.outcomes: Callable[..., NDArray[Any]]
        if columns := by_columns(table, by):
            self.outcomes, self.needs = partial(_of_groups, columns), columns
            self.inputs = [Computed(PerClient(partial(_draw_groups, table, columns, seed, together)))]
        else:
            self.outcomes = partial(_of_questions, table.kind, table.asked, seed, each)
            self.needs, self.inputs = question_columns(table), []

    def apply(self, step: Callable[[Block, NDArray[Any]], Block]) -> AnyTable:
        """The table after `step(block, outcomes)`, with an outcome for each row."""
        result = after(self.table, partial(_step_on_outcomes, step, self.outcomes), self.needs, self.inputs)
        result.draws = (*self.table.draws, self.method)
        return result


def _step_on_outcomes(
    step: Callable[[Block, NDArray[Any]], Block],
    outcomes: Callable[..., NDArray[Any]],
    block: Block,
    *drawn: Any,
) -> Block:
    return step(block, outcomes(block, *drawn))


def _of_questions(kind: str, asked: str, seed: int, each: Draw, block: Block) -> NDArray[Any]:
    return each((asked_hashes(block, kind, asked, seed) >> np.uint64(11)) * 2.0**-53)


def _of_groups(columns: Sequence[str], block: Block, drawn: tuple[Hashes, NDArray[Any]]) -> NDArray[Any]:
    groups, outcomes = drawn
    return outcomes[groups.searchsorted(value_hashes(block, columns))]


def _draw_groups(table: Table, columns: Sequence[str], seed: int, together: Draw) -> list[Delayed]:
    listed = map_blocks(table, "list-groups", partial(_groups_in, columns), carried=columns)
    return [task("draw-groups", partial(_draw, seed, together), tree_reduce("list-groups", _union, listed))]


def _groups_in(columns: Sequence[str], block: Block) -> Hashes:
    return np.unique(value_hashes(block, columns))


def _union(parts: list[Hashes]) -> Hashes:
    return np.unique(np.concatenate(parts))


def _draw(seed: int, together: Draw, groups: Hashes) -> tuple[Hashes, NDArray[Any]]:
    return groups, together(np.random.default_rng(seed).random(len(groups)))


def _first_share(frac: float, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    return numbers.argsort().argsort() < max(1, round(frac * len(numbers)))


def _fold(n_folds: int, numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    return (numbers * n_folds).astype(np.int64)


def _deal(n_folds: int, numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    if len(numbers) < n_folds:
        raise InputError(f"{n_folds} folds need at least as many groups, but `by=` gives {len(numbers)}.")
    return numbers.argsort().argsort() % n_folds


def _bootstrap(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.bincount(_fold(len(numbers), numbers), minlength=len(numbers))


def _in_fold(fold: int, inside: bool, block: Block, own_folds: NDArray[Any]) -> Block:
    return block.take((own_folds == fold) == inside)


def _times(block: Block, copies: NDArray[Any]) -> Block:
    return Block(block.codes, block.votes * copies, block.carried).take(copies > 0)


def _one_side(kind: str, asked: str, test_share: float, seed: int, test: bool, block: Block) -> Block:
    in_test = asked_hashes(block, kind, asked, seed) < np.uint64(test_share * 2.0**64)
    return block.take(in_test == test)
