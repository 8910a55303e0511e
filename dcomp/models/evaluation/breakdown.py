"""An evaluation for each item, or for each value of carried columns: its graph and its table."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.base.statistics.intervals import Estimate, Moments, mean_with_interval, share_with_interval
from dcomp.base.statistics.sums import summable
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import map_blocks, stored_columns
from dcomp.data.table.groups import Groups, find_groups
from dcomp.data.table.question_sample import lasting_hashes
from dcomp.data.table.tally import number_groups
from dcomp.data.table.trials import Trials, trials_of
from dcomp.models.evaluation import graph
from dcomp.models.evaluation.candidates import Candidate, Floats

Rows = NDArray[np.intp]

_LIMITS = {
    "difference": (-1.0, 1.0),
    "log_loss": (0.0, math.inf),
    "log_loss_difference": (-math.inf, math.inf),
}


class Breakdown(NamedTuple):
    """`totals.by_item` has its sums by group. Without `groups`, each item is one."""

    totals: graph.Totals
    groups: Groups | None


def breakdown_of(
    table: Table, candidates: Sequence[Candidate], baseline: int, columns: Sequence[str]
) -> Delayed:
    """By these columns, or else by item."""
    groups = find_groups(table, columns) if columns else None
    table, setup = graph.prepared(table, candidates, baseline, columns)
    parts = map_blocks(table, "predict-answers", _block_sums, setup, groups, carried=stored_columns(table))
    return task("sum-predictions", Breakdown, tree_reduce("sum-predictions", graph.added, parts), groups)


def _block_sums(block: Block, setup: graph.Setup, groups: Groups | None) -> graph.Totals:
    block, totals = block.take(block.votes > 0), graph.Totals()
    known = np.logical_and.reduce([candidate.known for candidate in setup.candidates])
    labels = np.zeros(len(block), np.int32) if groups is None else groups.codes(block)
    judges = [each.personal.judges(block) if each.personal else None for each in setup.candidates]
    hashes = lasting_hashes(block, setup.kind, setup.id_hashes)
    who = [column for each in judges if each is not None for column in each.T]
    for shown in trials_of(graph.kept_apart(block, setup.kind, [labels, *who]), setup.kind):
        trials = shown.among(known)
        totals.sums["left_out"] += int(shown.votes.sum()) - int(trials.votes.sum())
        if not len(trials.votes):
            continue
        questions, question = np.unique(hashes[trials.rows], return_inverse=True)
        totals.add_sums({"answers": int(trials.votes.sum()), "questions": len(questions)})
        for number, candidate in enumerate(setup.candidates):
            if candidate.fitted_to is not None:
                totals.sums["fitted_questions", number] += int(candidate.fitted_to.holds(questions).sum())

        # One observation is a question's answers within a group.
        observation, examples = number_groups([question, labels[trials.rows]])
        if groups is None:
            members, owners = graph.items_of(trials, examples)
        else:
            members, owners = np.arange(len(examples)), labels[trials.rows[examples]]
        by_group = partial(_by_group, members, owners, len(known) if groups is None else len(groups))
        n, possible = np.bincount(observation, trials.votes), graph.possible_answers(trials)
        totals.by_item["counts"] += by_group(np.ones(len(n)), n, n * n)
        totals.by_item["chance"] += by_group(n) * summable(np.array([[1 / possible], [math.log(possible)]]))
        for name, values in _measures(trials, setup, judges):
            y = np.bincount(observation, trials.votes * summable(values))
            totals.by_item[name] += by_group(n, y, y * n, y * y)
    return totals


def _measures(
    trials: Trials, setup: graph.Setup, judges: list[Any]
) -> Iterator[tuple[tuple[str, int], Floats]]:
    baseline = graph.measures(setup.candidates[setup.baseline], trials, judges[setup.baseline])
    for number, candidate in enumerate(setup.candidates):
        own = baseline if number == setup.baseline else graph.measures(candidate, trials, judges[number])
        for name, values in own.items():
            yield (name, number), values
            if name in baseline:
                difference = "difference" if name == "accuracy" else f"{name}_difference"
                yield (difference, number), values - baseline[name]


def _by_group(members: Rows, owners: NDArray[Any], n_groups: int, *values: NDArray[Any]) -> Floats:
    return np.array([np.bincount(owners, summable(each)[members], n_groups) for each in values])


def as_frame(found: Breakdown, names: Sequence[Any], baseline: int, items: pd.Index) -> pd.DataFrame:
    """A row for each candidate and each group that has answers."""
    sums = found.totals.by_item
    present = np.flatnonzero(sums["counts"][0])
    questions, n, nn = sums["counts"][:, present]
    chance, chance_log_loss = sums["chance"][:, present] / n

    def columns(measure: str, number: int) -> dict[str, Any]:
        covered, *ys = (
            sums[measure, number][:, present] if (measure, number) in sums else np.zeros((4, len(n)))
        )
        moments = Moments(n, nn, *ys)
        if measure == "accuracy":
            estimate = share_with_interval(moments)
        elif measure.endswith("difference") and number == baseline:
            estimate = Estimate(0.0, 0.0, 0.0)
        else:
            estimate = mean_with_interval(moments, least=_LIMITS[measure][0], most=_LIMITS[measure][1])
        # A mean over only some of the trials could not be compared with the rest of the row.
        return {name: np.where(covered == n, each, np.nan) for name, each in estimate.named(measure).items()}

    levels = [items[present]] if found.groups is None else found.groups.named(present)
    frame = pd.concat(
        pd.DataFrame(
            columns("accuracy", number)
            | {"chance": chance}
            | columns("difference", number)
            | columns("log_loss", number)
            | {"chance_log_loss": chance_log_loss}
            | columns("log_loss_difference", number)
            | {"answers": n.astype(np.int64), "questions": questions.astype(np.int64)}
        )
        for number in range(len(names))
    )
    candidates, again = pd.Index(names, name="candidate", tupleize_cols=False), np.arange(len(frame)) % len(n)
    return frame.set_axis(
        pd.MultiIndex.from_arrays([candidates.repeat(len(n)), *(each[again] for each in levels)])
    )
