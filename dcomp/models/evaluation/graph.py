"""The graph of an evaluation: a shuffle by question, sums over each part's questions, and their total."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import tree_reduce
from dcomp.base.statistics.intervals import Moments
from dcomp.base.statistics.sums import exact_sum, summable
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import map_blocks, stored_columns
from dcomp.data.table.kinds import PREFERENCE, TRIAL
from dcomp.data.table.question_sample import id_hashes, lasting_hashes
from dcomp.data.table.questions import Hashes, combined, picked_first, questions_of, trial_keys
from dcomp.data.table.shuffle import shuffled
from dcomp.data.table.tally import number_groups
from dcomp.data.table.trials import Trials, as_asked, share_predicted, trials_of
from dcomp.models.evaluation.candidates import REWEIGHTED, Candidate, Floats, guessing_where_unknown
from dcomp.models.evaluation.repeats import majorities

#: The probability of unranked picks is a sum over their subsets, whose number doubles with each pick.
MOST_UNRANKED_PICKS = 10
_OPTIONS_AT_ONCE = 2**17


class Totals:
    """Exact sums. A name is a measure, or a measure and a candidate's position."""

    def __init__(self) -> None:
        self.sums: defaultdict[Any, Fraction] = defaultdict(Fraction)
        self.moments: dict[Any, Moments] = {}
        self.by_item: defaultdict[Any, Any] = defaultdict(float)

    def add_sums(self, more: Mapping[Any, Fraction | int]) -> None:
        for name, amount in more.items():
            self.sums[name] += amount

    def add_moments(self, name: Any, more: Moments) -> None:
        before = self.moments.get(name)
        self.moments[name] = more if before is None else Moments(*map(operator.add, before, more))


class Setup(NamedTuple):
    kind: str
    candidates: Sequence[Candidate]
    baseline: int
    id_hashes: Hashes


def totals_of(table: Table, candidates: Sequence[Candidate], baseline: int) -> Delayed:
    """The `Totals` over the trials whose items every candidate has. A reweighted one follows its features."""
    table, setup = prepared(table, candidates, baseline)
    parts = map_blocks(table, "predict-answers", _block_totals, setup, carried=stored_columns(table))
    return tree_reduce("sum-predictions", added, parts)


def prepared(
    table: Table, candidates: Sequence[Candidate], baseline: int, keep: Sequence[str] = ()
) -> tuple[Table, Delayed]:
    """The table as it was asked, with each question's rows in one partition, and the `Setup` of its tasks."""
    candidates = [
        replace(each.only_predicting(), personal=each.for_table(table) if each.for_table else None)
        for each in candidates
    ]
    columns = {name for each in candidates if each.personal for name in each.personal.carried}
    table = shuffled(as_asked(table, {*columns, *keep}))
    return table, Shared(Setup(table.kind, candidates, baseline, id_hashes(table.items)), "candidates").node()


def added(parts: list[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total.add_sums(part.sums)
        for name, moments in part.moments.items():
            total.add_moments(name, moments)
        for name, sums in part.by_item.items():
            total.by_item[name] += sums
    return total


def _block_totals(block: Block, setup: Setup) -> Totals:
    block = block.take(block.votes > 0)
    known = np.logical_and.reduce([candidate.known for candidate in setup.candidates])
    personal = {
        number: _personal_sums(block, candidate, known, setup)
        for number, candidate in enumerate(setup.candidates)
        if candidate.personal
    }
    if TRIAL not in block.carried:
        block = _distinct_answers(block, setup.kind)
    hashes, totals = lasting_hashes(block, setup.kind, setup.id_hashes), Totals()
    for trials in trials_of(block, setup.kind):
        judged = trials.among(known)
        totals.sums["left_out"] += sum(trials.votes.tolist()) - sum(judged.votes.tolist())
        if len(judged.votes):
            ready = {number: by_form[_form(judged)] for number, by_form in personal.items()}
            _add_trials(totals, judged, hashes[judged.rows], setup, ready)
    if TRIAL in block.carried and setup.kind == PREFERENCE:
        # The pairs of one ranking are no repeats of a question, so they give no ceiling.
        totals.sums["repeated_questions"] = totals.sums["repeated_answers"] = Fraction(0)
    return totals


def _form(trials: Trials) -> tuple[int, int, bool]:
    return trials.first.shape[1], trials.n_picks, trials.ranked


def _personal_sums(
    block: Block, candidate: Candidate, known: NDArray[np.bool_], setup: Setup
) -> dict[tuple[int, int, bool], dict[str, Floats]]:
    """For each form of trial, the measures summed by question. Equal answers of different raters stay apart."""
    assert candidate.personal is not None
    judges, hashes = candidate.personal.judges(block), lasting_hashes(block, setup.kind, setup.id_hashes)
    block = kept_apart(block, setup.kind, list(judges.T))
    found = {}
    for trials in (each.among(known) for each in trials_of(block, setup.kind)):
        if len(trials.votes):
            question = np.unique(hashes[trials.rows], return_inverse=True)[1]
            found[_form(trials)] = {
                name: _in_order_by_question(question, trials.votes * each)
                for name, each in measures(candidate, trials, judges).items()
            }
    return found


def kept_apart(block: Block, kind: str, labels: Sequence[Codes]) -> Block:
    """The same rows, in which `trials_of` joins no equal answers that differ in these labels."""
    if TRIAL not in block.carried:
        return Block(picked_first(*questions_of(block, kind), kind), block.counts)
    keys = combined(trial_keys(block).view(np.uint64), *labels).view(np.int64)
    return Block(block.codes, block.counts, {TRIAL: pa.array(keys)})


def possible_answers(trials: Trials) -> int:
    return (math.perm if trials.ranked else math.comb)(trials.first.shape[1], trials.n_picks)


def _in_order_by_question(question: NDArray[np.intp], values: Floats) -> Floats:
    """Added in order of size, so that the order of the rows does not change how they are rounded."""
    order = np.argsort(values)
    return _by_question(question[order], values[order])


def _distinct_answers(block: Block, kind: str) -> Block:
    """One row for each answer to each question, in an order that the order of the rows does not affect."""
    items, option = questions_of(block, kind)
    answer, rows = number_groups([*items, option])
    votes = np.zeros(len(rows), np.int64)
    np.add.at(votes, answer, block.votes)
    return Block(picked_first([column[rows] for column in items], option[rows], kind), votes)


def _add_trials(
    totals: Totals, trials: Trials, hashes: Hashes, setup: Setup, ready: dict[int, dict[str, Floats]]
) -> None:
    """No two of the trials are the same answer to the same question. Some candidates' sums are `ready`."""
    questions, question = np.unique(hashes, return_inverse=True)
    votes = trials.votes.astype(np.float64)
    asked = _by_question(question, votes)
    answers, repeated = exact_sum(asked), asked > 1
    possible = possible_answers(trials)
    by_others, by_majority = majorities(question, votes)
    sums: dict[str, Fraction | int] = {
        "answers": answers,
        "questions": len(questions),
        "chance": answers / possible,
        "chance_log_loss": answers * exact_sum(np.array([math.log(possible)])),
        "repeated_questions": int(repeated.sum()),
        "repeated_answers": exact_sum(asked[repeated]),
        "repeated_chance": exact_sum(asked[repeated]) / possible,
        "ceiling_low": exact_sum(by_others[repeated]),
        "ceiling_high": exact_sum(by_majority[repeated]),
    }
    totals.add_sums(sums)

    def sums_of(number: int) -> dict[str, Floats]:
        if number in ready:
            return ready[number]
        found = measures(setup.candidates[number], trials)
        return {name: _by_question(question, votes * each) for name, each in found.items()}

    before = baseline = sums_of(setup.baseline)
    for number, candidate in enumerate(setup.candidates):
        own = baseline if number == setup.baseline else sums_of(number)
        for name, values in own.items():
            totals.add_moments((name, number), Moments.of(values, asked))
            if name in baseline and own is not baseline:
                totals.add_moments((f"{name} difference", number), Moments.of(values - baseline[name], asked))
        if candidate.judged_by == REWEIGHTED:
            gains = own["accuracy"] - before["accuracy"]
            totals.add_moments(("gain", number), Moments.of(gains, asked))
            totals.by_item["gain", number] += _by_item(trials, question, [gains, asked], len(candidate.known))
        before = own
        totals.sums["repeated_accuracy", number] += exact_sum(own["accuracy"][repeated])
        if candidate.fitted_to is not None:
            totals.sums["fitted_questions", number] += int(candidate.fitted_to.holds(questions).sum())


def _by_question(question: NDArray[np.intp], values: Floats) -> Floats:
    return np.asarray(np.bincount(question, values), np.float64)


def _by_item(trials: Trials, question: NDArray[np.intp], values: list[Floats], n_items: int) -> Floats:
    """For each of these arrays by question, its sums over each item's questions."""
    rows, items = items_of(trials, np.unique(question, return_index=True)[1])
    return np.array([np.bincount(items, each[rows], n_items) for each in summable(np.array(values))], float)


def items_of(trials: Trials, which: NDArray[np.intp]) -> tuple[NDArray[np.intp], Codes]:
    """Each distinct item of each of these trials: the trial's place in `which`, and the item."""
    items = np.sort(np.hstack([trials.first[which], trials.second[which]]), axis=1)
    rows, columns = np.nonzero(np.diff(items, axis=1, prepend=-1))
    return rows, items[rows, columns]


def measures(candidate: Candidate, trials: Trials, judges: Codes | None = None) -> dict[str, Floats]:
    """Each trial's accuracy, and its log loss if the candidate gives probabilities."""
    step = max(1, _OPTIONS_AT_ONCE // trials.first.shape[1])
    parts = [
        dict(_measure_some(candidate, trials.take(slice(start, start + step)), judges))
        for start in range(0, len(trials.votes), step)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _measure_some(candidate: Candidate, trials: Trials, judges: Codes | None) -> Iterator[tuple[str, Floats]]:
    if candidate.distances is not None:
        yield "accuracy", share_predicted(trials, -candidate.distances(trials.first, trials.second))
        return
    probabilities = candidate.probabilities
    if candidate.personal is not None and judges is not None:
        probabilities = partial(candidate.personal.probabilities, judges=judges[trials.rows])
    assert probabilities is not None
    probabilities = partial(guessing_where_unknown, probabilities)
    of_first_pick = probabilities(trials.first, trials.second, farthest=trials.farthest)
    yield "accuracy", share_predicted(trials._replace(farthest=False), of_first_pick)
    if trials.ranked or trials.n_picks <= MOST_UNRANKED_PICKS:
        probability = _probability_of_picks(probabilities, trials, of_first_pick)
        yield "log_loss", -np.log(np.maximum(probability, np.finfo(np.float64).tiny))


def _probability_of_picks(
    probabilities: Callable[..., Floats], trials: Trials, of_first_pick: Floats
) -> Floats:
    """Options are picked one after another from those that are left. Unranked picks may come in any order."""
    options = range(trials.first.shape[1])
    reached: dict[tuple[int, ...], Floats] = {(): np.ones(len(of_first_pick))}
    for _ in range(trials.n_picks):
        before, reached = reached, {}
        for taken, so_far in before.items():
            left = [option for option in options if option not in taken]
            chances = of_first_pick
            if taken:
                chances = probabilities(trials.first.take(left, axis=1), trials.second.take(left, axis=1))
            n_next = 1 if trials.ranked else trials.n_picks - len(taken)
            for column, option in enumerate(left[:n_next]):
                after = tuple(sorted([*taken, option]))
                reached[after] = reached.get(after, 0.0) + so_far * chances[:, column]
    return reached[tuple(range(trials.n_picks))]
