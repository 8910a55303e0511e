"""`dcomp.disagreements`: the questions on which a candidate is most surely wrong."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.kinds import KINDS
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, gather_ballots, tally
from dcomp.data.table.trials import as_asked
from dcomp.errors import check_count
from dcomp.models.evaluation.candidates import Candidate, as_candidate, describe_unknown, name_for
from dcomp.models.evaluation.front import check_coverage, checked_answers
from dcomp.models.evidence.facts import Evidence

Found = tuple[pd.DataFrame, int, int]
"""The worst questions, the answers that were judged, and those left out."""

MOST_QUESTIONS = 1_000_000


@plain_numbers
def disagreements(candidate: Any, answers: Comparisons | Evidence, *, top: int = 100) -> pd.DataFrame:
    """The questions on which a candidate is most surely wrong, worst first. They show what it misses.

    A question is listed if another option got more votes than the one that the candidate picks.

    Args:
        candidate: anything that `evaluate` takes, such as a dataframe of features or a fitted `Space`.
        answers: a table of any kind. A "pick k of n" trial counts as its triplets.
        top: the most questions to list.

    Returns:
        A row for each question. Its items are in the columns of the table's kind, as most votes answered it. Then
        come the item that the candidate `predicted`, if options are items; the `votes` for the answer, the
        `predicted_votes` and all `answers`; the `margin` by which the candidate prefers its own pick; and the
        `severity`, which is that margin times the answer's lead in votes.
    """
    answers, name = checked_answers(answers), name_for(candidate)
    check_count("`top=`", top, most=MOST_QUESTIONS)
    table, ready = as_asked(answers), as_candidate(name, candidate, answers.items, answers.asked)
    kind = KINDS[table.kind]
    shared = Shared(ready.only_predicting(), "candidate").node()
    parts = gather_ballots(
        table, map_blocks(table, "list-votes", partial(_ballots, kind.name)), labelled=False
    )
    found = [
        task("find-disagreements", partial(_worst_of_part, kind.name, top), part, shared) for part in parts
    ]
    worst, judged, left_out = compute(
        tree_reduce("rank-disagreements", partial(_merged, top), found), "Evaluating"
    )
    check_coverage(judged, left_out, describe_unknown({name: ready}, table.items))
    ids = [column for column in (*kind.columns, "predicted") if column in worst]
    return worst.assign(**{column: table.items[worst[column]] for column in ids})


def _ballots(kind: str, block: Block) -> Columns:
    return ballots(block, kind)


def _worst_of_part(kind_name: str, top: int, part: Columns, candidate: Candidate) -> Found:
    kind = KINDS[kind_name]
    counted = tally(part, len(kind.options))
    items = np.column_stack(counted.items)
    known = candidate.known[items].all(axis=1)
    items, votes = items[known], counted.votes[known]
    first, second = (
        items[:, list(end)] for end in zip(*(kind.pair_of_option if kind.pair else kind.offered), strict=True)
    )
    scores = candidate.preferences(first, second, farthest=kind.farthest) if len(items) else 0.0 * votes
    # Ties on either side are settled in the candidate's favour.
    predicted = np.where(scores == scores.max(axis=1, keepdims=True), votes, -1).argmax(axis=1)
    picked = np.where(votes == votes.max(axis=1, keepdims=True), scores, -np.inf).argmax(axis=1)
    rows = np.flatnonzero(votes[np.arange(len(votes)), predicted] < votes.max(axis=1))
    predicted, picked = predicted[rows], picked[rows]

    as_answered = np.take_along_axis(items[rows], np.array(kind.orders)[picked], axis=1)
    columns: dict[str, Any] = dict(zip(kind.columns, as_answered.T, strict=True))
    if kind.picks_an_item:
        columns["predicted"] = items[rows, kind.anchors + predicted]
    margin = scores[rows, predicted] - scores[rows, picked]
    worst = pd.DataFrame(columns).assign(
        votes=votes[rows, picked],
        predicted_votes=votes[rows, predicted],
        answers=votes[rows].sum(axis=1),
        margin=margin,
        severity=margin * (votes[rows, picked] - votes[rows, predicted]),
    )
    return _merged(top, [(worst, int(votes.sum()), int(counted.votes[~known].sum()))])


def _merged(top: int, parts: list[Found]) -> Found:
    frames, judged, left_out = zip(*parts, strict=True)
    frame = pd.concat(frames).nlargest(top, "severity", keep="all")
    keys = ["severity", *frame.columns[: frame.columns.get_loc("votes")]]
    frame = frame.sort_values(keys, ascending=[False, *[True] * (len(keys) - 1)], ignore_index=True)
    return frame.head(top), sum(judged), sum(left_out)
