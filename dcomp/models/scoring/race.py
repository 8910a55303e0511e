"""Scores from a race: a search for the medoid or the outliers, which asks most about the items still in the running.

Each question of a race was drawn at random for one item, its candidate. It counts for that item alone, because the
other items in it met an unusually strong or weak opponent. Random questions count for all their items. So each
item's answers are a fair sample, and only their number depends on how it did.

The bounds hold however often they are looked at. They come from the likelihood of an item's answers averaged over a
uniform prior, divided by that at its true score. This ratio is a martingale, so by Ville's inequality its chance of
ever passing 1/a is at most a (Robbins, 1970).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import CANDIDATE, KINDS, PURPOSE, n_options, possible_questions
from dcomp.data.table.purposes import RACES, RANDOM, has_purpose, rows_by_purpose
from dcomp.data.table.questions import Hashes, combined, question_hashes
from dcomp.data.table.shuffle import shuffled
from dcomp.errors import warn
from dcomp.models.scoring.scores_by_kind import scores_for

Doubles = NDArray[np.float64]

RISK = 0.05
# Shares are added as whole multiples of this, so that no sum depends on the partitions.
_UNIT = 2**-24


class RaceTally(NamedTuple):
    """For each item: its score, the independent answers that this is worth, and its votes."""

    scores: Doubles
    worth: Doubles
    votes: NDArray[np.int64]

    @property
    def wins(self) -> Doubles:
        return np.nan_to_num(self.scores) * self.worth

    @property
    def log_evidence(self) -> Doubles:
        """The likelihood of each item's answers, averaged over all scores."""
        from scipy.special import betaln

        return np.asarray(betaln(1 + self.wins, 1 + self.worth - self.wins))


def is_race(table: Table) -> bool:
    """Whether the table has a race's questions, with their candidates."""
    if not any(purpose in rows_by_purpose(table) for purpose in RACES):
        return False
    if CANDIDATE not in table.carried:
        warn(
            f'The answers lack the column "{CANDIDATE}" of the trial lists, so the questions about the medoid or '
            "the outliers cannot be counted. Keep that column."
        )
    return CANDIDATE in table.carried


def race_columns(table: Table) -> list[str]:
    return [name for name in (PURPOSE, CANDIDATE) if name in table.carried]


def entries(
    block: Block, kind: str, items: pd.Index
) -> tuple[Codes, Hashes, NDArray[np.bool_], NDArray[np.intp]]:
    """Each time that a row counts for an item: the item, a key of it and the question, whether it won, the row."""
    for_all = has_purpose(block, (RANDOM,)) if PURPOSE in block.carried else np.ones(len(block), bool)
    candidates = np.full(len(block), -1)
    if PURPOSE in block.carried and CANDIDATE in block.carried:
        candidates = np.where(has_purpose(block, RACES), codes_of(items, block.carried[CANDIDATE]), -1)
    columns = block.codes[KINDS[kind].anchors :]
    found = [np.flatnonzero((for_all | (column == candidates)) & (block.votes > 0)) for column in columns]
    scored = np.concatenate([column[rows] for column, rows in zip(columns, found, strict=True)])
    rows = np.concatenate(found)
    return (
        scored,
        combined(question_hashes(block, kind)[rows], scored),
        np.arange(len(rows)) < len(found[0]),
        rows,
    )


def tally(table: Table) -> RaceTally:
    """Each question has one say in a score, however many votes it got."""
    n_items = len(table.items)
    by_question = table if table.n_partitions == 1 else shuffled(table)
    items = Shared(table.items, "ids").node()
    parts = map_blocks(by_question, "tally-race", _sums, table.kind, items, carried=race_columns(table))
    questions, votes, shares, inverses = compute(tree_reduce("tally-race", sum, parts), "Counting")
    own = possible_questions(table.kind, n_items) * n_options(table.kind) / n_items
    with np.errstate(invalid="ignore"):
        # A score is unsure through the questions not asked, and through the noise of those that were.
        variance_share = np.maximum(1 - questions / own, inverses * _UNIT / questions)
        return RaceTally(shares * _UNIT / questions, np.nan_to_num(questions / variance_share), votes)


def _sums(block: Block, kind: str, items: pd.Index) -> NDArray[np.int64]:
    scored, keys, won, rows = entries(block, kind, items)
    _, first, question = np.unique(keys, return_index=True, return_inverse=True)
    votes, wins = (np.bincount(question, block.votes[rows] * each, len(first)) for each in (1, won))
    values = np.ones(len(first)), votes, np.round(wins / votes / _UNIT), np.ceil(1 / votes / _UNIT)
    return np.array([np.bincount(scored[first], each, len(items)) for each in values], np.int64)


def log_odds_against_tie(found: RaceTally, item: int) -> Doubles:
    """For each other item, the logarithm of the evidence that its score differs from this one's."""
    wins, worth, evidence = found.wins, found.worth, found.log_evidence
    both, together = wins + wins[item], worth + worth[item]
    odds = evidence + evidence[item] - _log_likelihood(both, together, both / np.maximum(together, 1e-9))
    # A random question that holds both items counts for each, which adds at most this share to the variance.
    return np.asarray(odds / (1 + 1 / (len(wins) - 1)))


def race_scores(table: Table) -> pd.DataFrame:
    """As `centrality` gives them, with intervals that hold for all items and after every batch at once."""
    found, (name,) = tally(table), scores_for(table.kind, None)
    wins, least = found.wins, found.log_evidence - np.log(len(table.items) / RISK)
    columns = {"score": found.scores}
    for end, limit in ("low", 0.0), ("high", 1.0):
        inside, outside = found.scores, np.full(len(wins), limit)
        for _ in range(40):
            middle = (inside + outside) / 2
            fits = _log_likelihood(wins, found.worth, middle) > least
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        columns[end] = np.where(found.worth > 0, outside, np.nan)
    return pd.DataFrame({**columns, "n": found.votes}, table.items).add_prefix(f"{name}_")


def _log_likelihood(wins: Doubles, worth: Doubles, score: Doubles) -> Doubles:
    from scipy.special import xlogy

    return np.asarray(xlogy(wins, score) + xlogy(worth - wins, 1 - score))
