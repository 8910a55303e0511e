"""Random parts of a table: splits, samples, folds and bootstrap resamples.

Each draws *units*: questions, or the groups of rows that share the values of some carried columns. A unit's
fate depends on its hash and the seed, never on where its rows lie.
"""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Generic, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.hashing import derived_seed, seed_from
from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import after, map_blocks, question_columns
from dcomp.data.table.groups import By, by_columns, value_hashes
from dcomp.data.table.partition import Computed, Input, PerClient
from dcomp.data.table.question_sample import for_lasting_hashes, id_hashes, lasting_hashes
from dcomp.data.table.questions import Hashes, asked_hashes, combined
from dcomp.errors import InputError, check_count

MOST_FOLDS = 10_000
# P(X <= k) for a Poisson variable of mean 1. The rest is below a double's precision.
_POISSON = np.cumsum(np.exp(-1) / np.cumprod([1.0, *range(1, 18)]))

Draw = Callable[[NDArray[np.float64]], NDArray[Any]]

LASTING = "lasting"
"""The stream of `hold_out` that goes by the items' ids. A question then has the same side in every table."""

_USERS_SPLIT = "test set"
# Documented results, saved spaces and checkpoints rest on these streams' numbers, so their salts must stay.
_FIXED_SALTS: dict[str, Callable[[int], int]] = {
    _USERS_SPLIT: int,
    "fit": partial(derived_seed, index=2**40),
    "distinct questions": partial(derived_seed, index=2**40 + 1),
    "thinning": partial(derived_seed, index=2**40 + 2),
    "units": partial(derived_seed, index=2**41),
    "raters": lambda _: 5,
    "reweighting": lambda _: 7,
}


class Stream(NamedTuple):
    """Random numbers for questions. All rows of a question get the same one, and two names give independent ones.

    Attributes:
        turn: how many times the stream has been used on the way to this table. The folds of a fold must not
            repeat its choice.
    """

    name: str
    seed: int = 0
    turn: int = 0

    @property
    def salt(self) -> int:
        if self.name in _FIXED_SALTS:
            return _FIXED_SALTS[self.name](self.seed)
        sequence = np.random.SeedSequence([self.seed, self.turn, *self.name.encode()])
        return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))

    def hashes(self, block: Block, kind: str, asked: str | None = None) -> Hashes:
        """64 bits for each row of a block that carries `question_columns`."""
        return asked_hashes(block, kind, asked or kind, self.salt)

    def numbers(self, block: Block, kind: str, asked: str | None = None) -> Doubles:
        return as_numbers(self.hashes(block, kind, asked))

    def chosen(
        self, block: Block, kind: str, share: float | Doubles, asked: str | None = None
    ) -> NDArray[np.bool_]:
        """The rows of about this share of the questions. A smaller share is part of a larger one."""
        return self.numbers(block, kind, asked) < share


def as_numbers(hashes: Hashes) -> Doubles:
    """Uniform numbers from 0 to below 1, in the hashes' order."""
    return np.asarray((hashes >> np.uint64(11)) * 2.0**-53)


def split(table: AnyTable, test_share: float, random_state: int | None) -> tuple[AnyTable, AnyTable]:
    if not 0 < test_share < 1:
        raise InputError(f"The share of questions for testing must lie between 0 and 1, not {test_share}.")
    return hold_out(table, test_share, seed_from(random_state), _USERS_SPLIT)


def hold_out(
    table: AnyTable, share: float, seed: int = 0, stream: str = "split"
) -> tuple[AnyTable, AnyTable]:
    """The rest of a table, and about this share of its questions. It is independent of the user's `split`."""
    if stream == LASTING:
        table = for_lasting_hashes(table)
    is_held_out = partial(np.greater, share)
    units = _Units(table, stream, None, seed, is_held_out, is_held_out)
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
        stream = Stream(method, seed_from(random_state), table.draws.count(method))
        self.outcomes: Callable[..., NDArray[Any]]
        self.inputs: list[Input]
        self.needs = (columns := by_columns(table, by)) or question_columns(table)
        if columns:
            self.outcomes = partial(_of_groups, columns)
            self.inputs = [Computed(PerClient(partial(_draw_groups, table, columns, stream.salt, together)))]
        elif method == LASTING:
            self.outcomes, self.inputs = (
                partial(_of_ids, table.kind, each),
                [Shared(id_hashes(table.items), "id-hashes")],
            )
        else:
            self.outcomes, self.inputs = partial(_of_questions, table.kind, table.asked, stream, each), []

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


def _of_questions(kind: str, asked: str, stream: Stream, each: Draw, block: Block) -> NDArray[Any]:
    return each(stream.numbers(block, kind, asked))


def _of_ids(kind: str, each: Draw, block: Block, ids: Hashes) -> NDArray[Any]:
    # Hashed again, because a space remembers the questions whose hashes are smallest.
    return each(as_numbers(combined(np.ones(len(block), np.uint64), lasting_hashes(block, kind, ids))))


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
