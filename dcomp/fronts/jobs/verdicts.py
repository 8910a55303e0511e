"""Whether batches of answers agree with a space as well as its own probabilities predict.

An answer's *lead* is the probability that the space gives it, less that of a guess. Guesses have a mean lead of 0,
and swapped answers a negative one. The space's probabilities also say what lead to expect on each question, which
is small for a close call. A question is one observation, however often it was asked.
"""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.base.statistics.intervals import Moments, mean_with_interval
from dcomp.data.store.intake.batches import BATCH
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import COLUMNS, KINDS, RATER, fold
from dcomp.data.table.partition import Partition
from dcomp.data.table.questions import asked_hashes, repeats_an_item
from dcomp.data.table.samples import sample_by_value
from dcomp.data.table.trials import as_asked
from dcomp.fronts.jobs.retiring import rows_among

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

PASSED, QUARANTINED, UNJUDGED = "passed", "quarantined", "unjudged"
# The share of the usual lead that a batch may lose. The benchmark gate_quality guards this and the next.
USUAL_DROP = 2 / 3

Verdict = dict[str, Any]

# Honest answers to close calls may be no better than guesses, but they are not worse.
_LEAST_LEAD = -0.03
# The sample that is judged. The last number bounds its memory.
_QUESTIONS_OF_A_BATCH, _FEWEST_QUESTIONS, _QUESTIONS_IN_ALL = 20_000, 200, 2**21
_RANDOM_QUESTIONS = 4096


def unjudged(reason: str) -> Verdict:
    return {"verdict": UNJUDGED, "reason": reason}


class BatchJudge:
    """A batch fails if its lead clearly falls short by more than the share `drop` of the usual one."""

    def __init__(self, space: "Space", drop: float = USUAL_DROP) -> None:
        self.space, self.drop = space, drop
        self._usual: dict[str, float] = {}

    def verdicts(self, table: Comparisons, batches: list[str]) -> dict[str, Verdict]:
        """The table carries `BATCH`. Batches that are too small to tell alone are judged as one."""
        if not self.space.found_signal_:
            return {batch: unjudged("the space found nothing in the earlier answers") for batch in batches}
        read = {RATER, fold(BATCH), fold(str(self.space.by))}
        table = as_asked(table, [name for name in table.carried if fold(name) in read])
        answers = self._sampled(table, len(batches))
        found = {batch: self._verdict(rows, table.kind) for batch, rows in answers.groupby("batch")}
        small = [batch for batch, verdict in found.items() if verdict["verdict"] == UNJUDGED]
        if len(small) > 1:
            together = self._verdict(answers[answers["batch"].isin(small)], table.kind)
            found |= dict.fromkeys(small, together | {"judged_together": len(small)})
        reason = "none of its answers that the fit uses is about items that the space knows"
        return {batch: found.get(batch) or unjudged(reason) for batch in batches}

    def _verdict(self, answers: pd.DataFrame, kind: str) -> Verdict:
        question, votes = np.unique(answers["question"], return_inverse=True)[1], answers["votes"].to_numpy()
        lead, expected = (
            np.bincount(question, votes * answers[name].to_numpy()) / np.bincount(question, votes)
            for name in ("lead", "expected")
        )
        mean, low, high = mean_with_interval(Moments.of(lead, np.ones(len(lead))), least=-1, most=1)
        # On close calls, honest answers may lose all of the little lead that the space expects.
        least = max(expected.mean() - self.drop * max(expected.mean(), self._usual_lead(kind)), _LEAST_LEAD)
        figures = {
            "lead": mean,
            "lead_low": low,
            "lead_high": high,
            "expected": expected.mean(),
            "least": least,
        }
        verdict: Verdict = {"verdict": QUARANTINED if high < least else PASSED}
        if low < least <= high:
            verdict = unjudged("its answers about known items are too few to tell")
        return verdict | {"questions": len(lead)} | {name: round(float(x), 4) for name, x in figures.items()}

    def _usual_lead(self, kind: str) -> float:
        """What the space expects on random questions."""
        if kind not in self._usual:
            answered = np.flatnonzero(self.space.n_answers_ > 0)
            codes = np.random.default_rng(0).choice(answered, (len(COLUMNS[kind]), _RANDOM_QUESTIONS))
            block = Block(list(codes))
            block = block.take(~repeats_an_item(block.codes, kind))
            self._usual[kind] = (
                float(self._leads(kind, self.space.items, block)[1].mean()) if len(block) else 0
            )
        return self._usual[kind]

    def _sampled(self, table: Comparisons, n_batches: int) -> pd.DataFrame:
        """A row for each of a bounded number of each batch's answers about known items."""
        most = int(np.clip(_QUESTIONS_IN_ALL // n_batches, _FEWEST_QUESTIONS, _QUESTIONS_OF_A_BATCH))
        known = rows_among(table, codes_of(self.space.items, table.items) >= 0)
        carried = [name for name in table.carried if name != BATCH]
        block = sample_by_value(known, BATCH, most, carried)
        lead, expected = (
            self._leads(table.kind, table.items, block.carrying(carried)) if len(block) else ([], [])
        )
        columns = {
            "batch": block.carried[BATCH].to_pandas().astype(object),
            "question": asked_hashes(block, table.kind, table.kind),
            "votes": block.votes,
        }
        return pd.DataFrame(columns | {"lead": lead, "expected": expected})

    def _leads(self, kind: str, items: pd.Index, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lead, and the one that the space expects of its question."""
        options = Block.joined(list(_each_option(kind, block)))
        schema = pa.schema({name: column.type for name, column in block.carried.items()})
        table = Comparisons(kind, items, [Partition.holding(options)], carried=schema, n_rows=len(options))
        # The table's other items, which no row here has, may be new to the space.
        with warnings.catch_warnings(action="ignore"):
            chances = self.space.predict_proba(table).compute().to_numpy().reshape(-1, len(block))
        return chances[0] - 1 / len(chances), np.square(chances).sum(axis=0) - 1 / len(chances)


def _each_option(kind: str, block: Block) -> Iterator[Block]:
    for order in KINDS[kind].orders:
        yield Block([block.codes[at] for at in order], None, block.carried)
