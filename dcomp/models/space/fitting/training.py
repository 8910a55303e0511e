"""Running stages on Dask.

Several runs go on side by side, each a leg of some rounds at a time. A small table is one block, and its leg is one
task. A large table's leg is a graph, after which its items are set aside, so that a lost worker costs one leg.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.progress import Advance, progress
from dcomp.base.runtime.resources import worker_memory
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared, set_aside
from dcomp.data.table.cache import Piece
from dcomp.models.space.fitting.blocks import in_blocks, needs_blocks
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import Dataset, Fold, Reader
from dcomp.models.space.fitting.graph import BlockGraph
from dcomp.models.space.fitting.memory import runs_at_once
from dcomp.models.space.fitting.recipes import Recipe
from dcomp.models.space.fitting.rounds import Items
from dcomp.models.space.fitting.stages import Stage, advance
from dcomp.models.space.fitting.state import Common, Context, Fitted, State, joined_items, random_items
from dcomp.models.space.likelihood import Choices

# About two seconds of one task's rounds, and ten of all blocks'. A leg has at least so many rounds.
ROWS_A_TASK, ROWS_A_GRAPH, FEWEST_ROUNDS = 40_000_000, 400_000_000, 8
_ROW_BYTES = 24


class Fit(NamedTuple):
    """A state whose items may be on the workers.

    Attributes:
        groups: the items of each group of blocks. A number stands for that random start.
    """

    common: Common
    groups: Sequence[Delayed] | int

    def changed(self, change: Callable[[Common], Common]) -> "Fit":
        return self._replace(common=change(self.common))


class StageRun(NamedTuple):
    """A stage from some start, on all rows or on all but a fold."""

    name: str
    start: Callable[[], Fit]
    stage: Stage
    without: Fold | None = None


@contextlib.contextmanager
def training(
    dataset: Dataset, context: Context, checkpoint: FitCheckpoint | None = None, *, one_block: bool = False
) -> Iterator["Trainer"]:
    """In blocks, a run can leave out only the dataset's first fold."""
    spans_shards = dataset.whole_rounds and len(dataset.shards) > 1
    if one_block or not (spans_shards or needs_blocks(len(dataset.answered), dataset.n_rows)):
        yield Trainer(dataset, context, checkpoint or FitCheckpoint(), None)
        return
    with in_blocks(dataset) as blocks:
        graph = BlockGraph(blocks, context, dataset.n_rows)
        yield Trainer(dataset, context, checkpoint or FitCheckpoint(), graph)


class Trainer:
    """`fits` has the runs' latest states by their names, until they are forgotten. The checkpoint saves them."""

    def __init__(
        self, dataset: Dataset, context: Context, checkpoint: FitCheckpoint, graph: BlockGraph | None
    ) -> None:
        self.dataset, self.context, self.checkpoint, self._graph = dataset, context, checkpoint, graph
        self._ends = graph.ends if graph else [[(0, len(dataset.answered))]]
        self._contexts = graph.contexts if graph else [Shared([context], "priors").node()]
        self._reader = Shared(dataset.reader(), "item-codes").node()
        self._advance: Advance | None = None
        self.fits = {name: self.placed(checkpoint.states.pop(name)) for name in list(checkpoint.states)}
        #: For the progress bar.
        self.held_out_loss: float | None = None

    @property
    def in_blocks(self) -> bool:
        return self._graph is not None

    @contextlib.contextmanager
    def showing(self, title: str, n_rounds: int) -> Iterator[None]:
        """One progress bar for all that is trained inside."""
        with progress(title, n_rounds) as self._advance:
            yield
        self._advance = None

    def train(self, title: str, runs: Sequence[StageRun]) -> list[Fit]:
        """The state at the end of each run."""
        fits = self.fits
        for run in runs:
            if run.name not in fits:
                fits[run.name] = run.start().changed(lambda common: common._replace(rounds=0))
        left = sum(run.stage.n_rounds - fits[run.name].common.rounds for run in runs)
        with (
            progress(title, left)
            if self._advance is None
            else contextlib.nullcontext(self._advance) as report
        ):
            while unfinished := [run for run in runs if fits[run.name].common.rounds < run.stage.n_rounds]:
                if self._graph is not None:
                    widest = max(fits[run.name].common.n_components for run in unfinished)
                    unfinished = unfinished[: runs_at_once(len(self.dataset.answered), widest)]
                before = [fits[run.name].common.rounds for run in unfinished]
                after = self._legs(unfinished)
                fits.update(zip([run.name for run in unfinished], after, strict=True))
                self.checkpoint.save_if_due(self._started)
                loss = "" if self.held_out_loss is None else f", held-out loss {self.held_out_loss:.4f}"
                done = f"round {after[-1].common.rounds} of {unfinished[-1].stage.n_rounds}"
                report(sum(fit.common.rounds for fit in after) - sum(before), f"{title}: {done}{loss}")
        return [fits[run.name] for run in runs]

    def follow(self, title: str, plans: Sequence[tuple[Recipe, Fit, Fold | None]]) -> list[Fit]:
        """Take each start through its recipe's stages, side by side, without the rows of its fold."""
        fits = [start for _, start, _ in plans]
        for number, stages in enumerate(zip(*(recipe.stages for recipe, _, _ in plans), strict=True)):
            runs = [
                StageRun(
                    f"{stage.name or number}/{at}",
                    partial(fit.changed, partial(recipe.entering, number)),
                    stage,
                    fold,
                )
                for at, (stage, fit, (recipe, _, fold)) in enumerate(zip(stages, fits, plans, strict=True))
            ]
            fits = self.train(title, runs)
        return fits

    def placed(self, state: State) -> Fit:
        """A state of the caller's, for the workers."""
        groups = [[state.items.block(*each) for each in own] for own in self._ends]
        return Fit(state.common, [Shared(group, "items").node() for group in groups])

    def fetched(self, fit: Fit) -> State:
        """The whole state, in the caller."""
        assert not isinstance(fit.groups, int)
        return State(fit.common, joined_items(list(chain(*compute(list(fit.groups))))))

    def fitted(self, fit: Fit, items: Delayed | None = None) -> Delayed:
        """The `Fitted` of all items, or of some in rising order."""
        assert not isinstance(fit.groups, int)
        parts = [
            task("read-items", partial(_fitted, fit.common), contexts, group, items)
            for contexts, group in zip(self._contexts, fit.groups, strict=True)
        ]
        return parts[0] if len(parts) == 1 else task("join-items", _joined, parts)

    def _started(self) -> dict[str, State]:
        """A run that has not begun can start again."""
        return {name: self.fetched(fit) for name, fit in self.fits.items() if not isinstance(fit.groups, int)}

    def _legs(self, runs: Sequence[StageRun]) -> list[Fit]:
        fits = [self.fits[run.name] for run in runs]
        if self._graph is None:
            states = compute([self._task(fit, run) for fit, run in zip(fits, runs, strict=True)])
            return [self.placed(state) for state in states]
        most = max(ROWS_A_GRAPH // (self.dataset.n_columns * self.dataset.size.batch_rows), FEWEST_ROUNDS)
        legs, n_groups = [], len(self._ends)
        for (common, groups), run in zip(fits, runs, strict=True):
            # In equal legs, so that the last is not a stub.
            n_rounds = -(-run.stage.n_rounds // -(-run.stage.n_rounds // most))
            n_rounds = min(n_rounds, run.stage.n_rounds - common.rounds)
            starts = [groups] * n_groups if isinstance(groups, int) else groups
            legs.append(
                self._graph.advance(common, starts, run.stage, n_rounds, with_fold=run.without is None)
            )
        kept, commons = set_aside([items for _, items in legs], [common for common, _ in legs], "items")
        return [Fit(*each) for each in zip(commons, kept, strict=True)]

    def _task(self, fit: Fit, run: StageRun) -> Delayed:
        dataset, common, batches = self.dataset, fit.common, self.dataset.batches(run.without)
        n_rounds = max(ROWS_A_TASK // dataset.size.batch_rows, FEWEST_ROUNDS)
        n_rounds = min(n_rounds, run.stage.n_rounds - common.rounds)
        shards = batches[(common.clock + np.arange(n_rounds)) % len(batches), 0]
        if dataset.in_memory and len(dataset.sizes) > 1:
            # Dask brings all of a task's shards to its worker at once.
            most = max(worker_memory() // (3 * _ROW_BYTES * max(dataset.sizes)), 1)
            if len(dataset.sizes) > most:
                shards = shards[np.cumsum(np.diff(shards, prepend=shards[0]) != 0) < most]
        numbers = np.unique(shards).tolist()
        work = partial(_advance, common, run.stage, len(shards), batches, numbers)
        items = fit.groups if isinstance(fit.groups, int) else fit.groups[0]
        return task(
            "fit-space", work, items, self._contexts[0], self._reader, *(dataset.shards[n] for n in numbers)
        )


def _advance(
    common: Common,
    stage: Stage,
    n_rounds: int,
    batches: NDArray[np.int64],
    numbers: list[int],
    group: list[Items] | int,
    contexts: list[Context],
    reader: Reader,
    *shards: Piece,
) -> State:
    (context,) = contexts

    @lru_cache(1)
    def load(number: int) -> Choices:
        return reader.choices(shards[numbers.index(number)], len(context.rater_answers) > 1)

    items = random_items(common, context, group) if isinstance(group, int) else group[0]
    return advance(State(common, items), stage, n_rounds, batches, load, context)


def _fitted(
    common: Common, contexts: list[Context], group: list[Items], wanted: NDArray[Any] | None
) -> Fitted:
    """Of one group's blocks, one after the other."""
    found = []
    for context, items in zip(contexts, group, strict=True):
        fitted = State(common, items).fitted(context)
        if wanted is not None:
            start, stop = np.searchsorted(wanted, [context.first_item, context.first_item + len(items.means)])
            fitted = fitted.take(wanted[start:stop] - context.first_item)
        found.append(fitted)
    return _joined(found)


def _joined(parts: list[Fitted]) -> Fitted:
    means, variances = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("means", "variances")
    )
    return Fitted(means, variances, parts[0].link, parts[0].lapses)
