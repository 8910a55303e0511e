"""Running stages on Dask.

A run's steps follow each other, and each is too short for a round trip through a scheduler. So a task takes many
steps of one run, and several runs go on side by side. Where a run is cut into tasks changes no result.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.resources import worker_memory
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.cache import Piece
from dcomp.models.space.fitting.checkpoint import FitCheckpoint
from dcomp.models.space.fitting.dataset import Dataset, Fold, Reader
from dcomp.models.space.fitting.recipes import Recipe
from dcomp.models.space.fitting.stages import REVIEW_STEPS, Stage, advance
from dcomp.models.space.fitting.state import Context, State
from dcomp.models.space.likelihood import Choices

# About two seconds of steps.
ROWS_A_TASK = 40_000_000
_ROW_BYTES = 24


class StageRun(NamedTuple):
    """A stage from some start, on all rows or on all but a fold."""

    name: str
    start: Callable[[], State]
    stage: Stage
    without: Fold | None = None


class Trainer:
    def __init__(self, dataset: Dataset, context: Context, checkpoint: FitCheckpoint) -> None:
        self.dataset, self.context, self.checkpoint = dataset, context, checkpoint
        self._shared = Shared((dataset.reader(), context))

    def train(self, title: str, runs: Sequence[StageRun]) -> list[State]:
        """The state at the end of each run. It stays in the checkpoint until it is forgotten."""
        states = self.checkpoint.states
        for run in runs:
            if run.name not in states:
                states[run.name] = run.start()
                states[run.name].steps = 0
        batches = {run.without: self.dataset.batches(run.without) for run in runs}
        with progress(title, sum(run.stage.n_steps - states[run.name].steps for run in runs)) as report:
            while unfinished := [run for run in runs if states[run.name].steps < run.stage.n_steps]:
                calls, n_steps = [], 0
                for run in unfinished:
                    steps, numbers = self._leg(states[run.name], run.stage, batches[run.without])
                    work = partial(_advance, run.stage, steps, batches[run.without], numbers)
                    shards = [self.dataset.shards[number] for number in numbers]
                    calls.append(
                        task("fit-space", work, Shared(states[run.name]).node(), self._shared.node(), *shards)
                    )
                    n_steps += steps
                states.update(zip([run.name for run in unfinished], compute(calls), strict=True))
                self.checkpoint.save_if_due()
                report(n_steps)
        return [states[run.name] for run in runs]

    def follow(self, title: str, recipe: Recipe, starts: Mapping[Fold | None, State]) -> list[State]:
        """Take each start through a recipe's stages, side by side, without the rows of its fold."""
        states = list(starts.values())
        for number, stage in enumerate(recipe.stages):
            runs = [
                StageRun(
                    f"{stage.name or number}{fold or ''}",
                    partial(recipe.entering, number, state),
                    stage,
                    fold,
                )
                for fold, state in zip(starts, states, strict=True)
            ]
            states = self.train(title, runs)
        return states

    def forget(self, prefix: str) -> None:
        for name in [name for name in self.checkpoint.states if name.startswith(prefix)]:
            del self.checkpoint.states[name]

    def _leg(self, state: State, stage: Stage, batches: NDArray[np.int64]) -> tuple[int, list[int]]:
        """How many steps the next task takes, and the shards that it reads."""
        dataset = self.dataset
        steps = min(max(ROWS_A_TASK // dataset.batch_rows, REVIEW_STEPS), stage.n_steps - state.steps)
        shards = batches[(state.clock + np.arange(steps)) % len(batches), 0]
        if dataset.in_memory and len(dataset.sizes) > 1:
            # Dask brings all of a task's shards to its worker at once.
            most = max(worker_memory() // (3 * _ROW_BYTES * max(dataset.sizes)), 1)
            if len(dataset.sizes) > most:
                shards = shards[np.cumsum(np.diff(shards, prepend=shards[0]) != 0) < most]
        return len(shards), np.unique(shards).tolist()


def _advance(
    stage: Stage,
    n_steps: int,
    batches: NDArray[np.int64],
    numbers: list[int],
    state: State,
    shared: tuple[Reader, Context],
    *shards: Piece,
) -> State:
    reader, context = shared

    @lru_cache(1)
    def load(number: int) -> Choices:
        return reader.choices(shards[numbers.index(number)], len(context.rater_answers) > 1)

    return advance(state, stage, n_steps, batches, load, context)
