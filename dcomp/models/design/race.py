"""The goals "medoid" and "outliers": who leads, how sure that is, and whom to ask about next."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.purposes import MEDOID
from dcomp.data.table.questions import Hashes, combined
from dcomp.errors import counted, name_some
from dcomp.models.design import tuning
from dcomp.models.design.asked import Slots, first_new, is_in_table
from dcomp.models.design.questions import Questions, Random, hashes_of, levelled, uniform
from dcomp.models.scoring.race import (
    RISK,
    Doubles,
    RaceTally,
    entries,
    log_odds_against_tie,
    race_columns,
    tally,
)


class Race:
    """A race for the `top` most central items, or the least central ones."""

    def __init__(self, table: Table, goal: str, top: int) -> None:
        self.table, self.goal, self.top = table, goal, top
        self.tally = tally(table)
        self.sign = 1 if (goal == MEDOID) == (table.kind != "odd-one-out") else -1

    def standing(self) -> dict[str, Any]:
        leaders, confidence, running = judged(self.tally, self.sign, self.top)
        return {
            "goal": self.goal,
            "leaders": self.table.items[leaders].tolist(),
            "confidence": confidence,
            "settled": confidence >= 1 - RISK,
            "in_the_running": self.table.items[running].tolist(),
        }

    def questions(self, count: int, random: Random) -> tuple[Questions, Codes]:
        """Random questions, each about one candidate. A candidate gets one again only when few others are left."""
        table, kind, n_items = self.table, self.table.kind, len(self.table.items)
        candidates = np.arange(n_items, dtype=np.int32).repeat(
            allotted(self.tally, self.sign, self.top, count, random)
        )

        def propose(slots: Slots, attempt: int) -> Questions:
            return uniform(kind, n_items, len(slots), random, fixed=(1, candidates[slots]))

        def keys_of(questions: Questions, slots: Slots) -> Hashes:
            return combined(hashes_of(questions, kind), candidates[slots])

        is_known = partial(is_in_table, table, partial(_keys, kind, table.items), race_columns(table))
        questions, open_slots = first_new(kind, count, propose, keys_of, is_known)
        questions[open_slots] = propose(open_slots, 0)
        return questions, candidates


def judged(found: RaceTally, sign: int, top: int) -> tuple[NDArray[np.intp], float, NDArray[np.intp]]:
    """The leaders, the confidence that they are the true ones, and the items that cannot be ruled out.

    Wrong leaders would need one of the true ones to lose against one of the rest, so those pairs share the risk.
    """
    order = np.argsort(-_merits(found, sign), kind="stable")
    leaders, rest = order[:top], order[top:]
    weakest = np.full(len(rest), np.inf)
    for leader in leaders:
        is_ahead = sign * found.scores[leader] > sign * found.scores[rest]
        weakest = np.minimum(weakest, np.where(is_ahead, log_odds_against_tie(found, leader)[rest], -np.inf))
    log_risks = math.log(top * len(rest)) - weakest
    confidence = 1 - math.exp(min(log_risks.max(), 0.0))
    return leaders, confidence, np.concatenate([leaders, rest[log_risks > math.log(RISK)]])


def allotted(found: RaceTally, sign: int, top: int, count: int, random: Random) -> NDArray[np.int64]:
    """Each item's questions, such that all become about equally sure of their side.

    An item needs questions in inverse proportion to the squared gap to its nearest rival: for a leader the best of
    the rest, and for the rest the last leader. Unlike halving by rounds, this needs no budget in advance, and lets an
    unlucky item come back.
    """
    merits = _merits(found, sign)
    last_leader, best_other = np.sort(merits)[::-1][top - 1 : top + 1]
    gaps = np.maximum(merits - best_other, last_leader - merits)
    variance = abs(last_leader) * (1 - abs(last_leader))
    need = 1 / (np.square(gaps) + tuning.GAP_VARIANCES * variance / (found.worth + 1))
    return levelled(found.worth, need, count, random)


def _merits(found: RaceTally, sign: int) -> Doubles:
    """The scores, drawn toward the usual one as by a few more answers, so that a lucky start does not lead."""
    known = found.scores[found.worth > 0]
    usual = np.clip(known.mean(), 0.1, 0.9) if len(known) else 0.5
    return np.asarray(sign * (found.wins + 4 * usual) / (found.worth + 4))


def _keys(kind: str, items: pd.Index, block: Block) -> Hashes:
    return entries(block, kind, items)[1]


def in_words(standing: dict[str, Any]) -> str:
    leaders, names = standing["leaders"], name_some(standing["leaders"], 20)
    one, many = ("medoid", "most central items") if standing["goal"] == MEDOID else ("outlier", "outliers")
    claim = f"the {one} is {names}" if len(leaders) == 1 else f"the {len(leaders):,} {many} are {names}"
    sure = f"{min(math.floor(standing['confidence'] * 1000), 999) / 10:g}%"
    if standing["settled"]:
        return f"Settled, with {sure} confidence: {claim}."
    running = counted(len(standing["in_the_running"]), "item")
    return f"Not settled: {running} are still in the running. So far {claim} (confidence {sure}; 95% settles it)."
