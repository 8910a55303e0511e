"""`dcomp.describe`: what a table holds, and how consistent it is."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.notebook import html_table
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.statistics.accuracy import Accuracy
from dcomp.data.table.block import Block, frozen
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.item_sums_kernels import sum_weights
from dcomp.data.table.kinds import COLUMNS, PREFERENCE, kind_in_words, n_options, possible_questions
from dcomp.data.table.parts import by_size, parts_of
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, tally
from dcomp.data.table.ties import decided
from dcomp.errors import DcompWarning
from dcomp.models.evaluation.repeats import (
    gather_examined,
    give_a_ceiling,
    majorities,
    share_to_examine,
    to_examine,
    without_singles,
)
from dcomp.models.evaluation.scales import enough_for_a_scale
from dcomp.models.evaluation.sufficiency import Sufficiency, TableSize, verdicts
from dcomp.models.evidence.curve import FARTHEST, Curve, accuracy_and_curve
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.evidence.signal import (
    Signal,
    by_picks,
    can_fit,
    conclude,
    sample_for_signal,
)
from dcomp.models.scales.fitting import Settings, fit_scale
from dcomp.models.scales.model import ANSWERS

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

_ROWS_FOR_THE_SIGNAL = 2**20
_ByItem = tuple[int, NDArray[np.int64]]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Description:
    """Facts about a table. Those about questions are estimates where `examined_share` is below 1.

    Attributes:
        rows, votes: the rows kept, and their summed counts.
        questions: the distinct questions, and `coverage`, their share of all possible ones.
        components: the sets of items that no answer links to each other.
        repeated_questions: the questions with more than one vote.
        agreement: the chance that two votes on a repeated question agree, or None if none is repeated.
        contradictions: the questions with votes for more than one option.
        signal: whether answers predict other answers better than chance.
        curve: the held-out accuracy of spaces fitted to parts of the table, or None without a signal.
        enough: for each command, whether more answers would bring little.
        per_item: each item's number of `answers`, and its `component` (0 is the largest).
        ties, trials: for preferences, the votes that name no winner, and the best-worst trials or rankings whose
            pairs the rows are.
    """

    kind: str
    asked: str
    version: int | None
    rows: int
    votes: int
    items: int
    skipped: dict[str, int]
    questions: int
    coverage: float
    components: int
    repeated_questions: int
    agreement: float | None
    contradictions: int
    examined_share: float
    enough: dict[str, Sufficiency]
    per_item: pd.DataFrame
    signal: Signal
    curve: Curve | None
    ties: int | None = None
    trials: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with a summary in place of `per_item`."""
        facts = {name: value for name, value in vars(self).items() if name != "per_item"}
        for name in ("version", "ties", "trials"):
            if facts[name] is None:
                del facts[name]
        answers = self.per_item["answers"]
        return facts | {
            "signal": self.signal._asdict(),
            "curve": self.curve
            and [
                {"questions": round(share * self.questions), "accuracy": found.value}
                for share, found in self.curve.points
            ],
            "forecast": self.curve
            and [
                {"questions": multiple * self.questions}
                | dict(zip(("accuracy", "low", "high"), self.curve.range_at(multiple), strict=True))
                for multiple in (2, 4, FARTHEST)
            ],
            "enough": {command: verdict._asdict() for command, verdict in self.enough.items()},
            "answers_per_item": {
                "min": int(answers.min()),
                "median": float(answers.median()),
                "max": int(answers.max()),
            },
        }

    def _facts(self) -> dict[str, str]:
        """The facts in words, for every place that shows them."""
        about = "about " if self.examined_share < 1 else ""
        answers, largest = self.per_item["answers"], (self.per_item["component"] == 0).sum()
        facts = {
            "kind": kind_in_words(self.kind, self.asked),
            "store version": "" if self.version is None else str(self.version),
            "rows": f"{self.rows:,}" + (f", with {self.votes:,} votes" if self.votes != self.rows else ""),
            "trials": f"{self.trials:,}, whose pairs are the rows" if self.trials else "",
            "ties": f"{self.ties:,}, or {self.ties / self.votes:.1%}" if self.ties else "",
            "skipped": ", ".join(f"{reason}: {rows:,}" for reason, rows in self.skipped.items()),
            "items": f"{self.items:,}",
            "answers per item": f"{answers.min():,} to {answers.max():,}, median {answers.median():,.0f}",
            "distinct questions": f"{about}{self.questions:,}, or {100 * self.coverage:.3g}% of all possible",
            "connected": "yes"
            if self.components == 1
            else f"no: {self.components:,} parts, the largest with {largest:,} items",
            "repeated questions": f"{about}{self.repeated_questions:,}",
        }
        if self.agreement is not None:
            facts["agreement on those"] = f"{self.agreement:.1%} (chance is {1 / n_options(self.kind):.0%})"
            facts["with contradicting votes"] = f"{about}{self.contradictions:,}"
        facts["signal"] = str(self.signal)
        if self.signal.ceiling is not None:
            facts["ceiling"] = (
                f"{self.signal.ceiling:.1%} to {self.signal.ceiling_high:.1%}, on the repeated questions"
            )
        if self.curve:
            measured = [
                f"{found.value:.1%} from {share * self.questions:,.0f}" for share, found in self.curve.points
            ]
            twice = self.curve.range_at(2)
            facts["learning curve"] = (
                f"{', '.join(measured)} questions; about {twice.value:.1%} ({twice.low:.1%} to {twice.high:.1%}) "
                "from twice the table"
            )
        return {name: value for name, value in facts.items() if value}

    def __repr__(self) -> str:
        return "\n".join(f"{name:<26}{value}" for name, value in self._facts().items())

    def _repr_html_(self) -> str:
        return html_table("Description", self._facts().items())


@plain_numbers
def describe(
    answers: Comparisons | Evidence, *, space: "Space | None" = None, exact: bool = False
) -> Description:
    """Count a table's answers by item and by question, and measure how well they predict each other.

    Args:
        answers: a table of any kind.
        space: a space that was fitted to these answers, to save fitting one. If it was fitted to others, only its
            settings are used.
        exact: shuffle the whole table. Otherwise the figures about questions come from a sample of them above
            8,388,608 rows. The signal is always measured on at most about a million rows.
    """
    evidence = evidence_of(answers, space, "a table from dcomp.read or Comparisons.from_frame")
    return _described(evidence, exact, is_shared=evidence is answers)


def _described(evidence: Evidence, exact: bool, *, is_shared: bool) -> Description:
    answers = decided(evidence.table)
    n, share = len(answers.items), share_to_examine(answers, exact)
    kept = answers.first_pass
    # One task for both, so that each block is loaded once.
    looks = map_blocks(answers, "count-answers", partial(_look, answers.kind, share, n, kept is None))
    links, listed = ([task("pick-part", itemgetter(at), look) for look in looks] for at in (0, 1))
    by_item = tree_reduce("count-answers", _merge, links)
    gathered = gather_examined(answers, listed, share, labelled=False)
    counted = [
        task("compare-votes", partial(_by_question, n_options(answers.kind)), part) for part in gathered
    ]
    (votes, per_item), sums = compute((by_item, tree_reduce("compare-votes", sum, counted)), "Describing")

    if kept is not None:
        per_item = kept.counts.sum(axis=0)
    possible = possible_questions(answers.kind, n)
    questions, repeated, contradictions = (round(count / share) for count in sums[:3])
    questions = min(questions, possible, answers.n_rows)
    described = partial(
        Description,
        kind=answers.kind,
        asked=answers.asked,
        version=evidence.table.version,
        rows=evidence.table.n_rows,
        items=n,
        skipped=dict(evidence.table.skipped),
        questions=questions,
        coverage=questions / possible,
        repeated_questions=min(repeated, questions),
        agreement=float(sums[3] / sums[1]) if sums[1] else None,
        contradictions=min(contradictions, questions),
        examined_share=share,
    )
    if answers.kind == PREFERENCE:
        return _of_preferences(described, evidence, votes)
    signal, curve, picks = _measure_signal(evidence, sums, is_shared)
    parts = by_size(parts_of(answers).roots)
    n_parts = int(parts.max(initial=-1)) + 1
    size = TableSize(n, questions, possible, n_parts)
    as_rows = answers.asked if answers.asked in COLUMNS else "triplet"
    return described(
        votes=votes,
        components=n_parts,
        enough=verdicts(as_rows, answers.asked, size, signal, curve, picks),
        signal=signal,
        curve=curve,
        per_item=pd.DataFrame({"answers": per_item, "component": parts.astype(np.int64)}, answers.items),
    )


def _of_preferences(described: Callable[..., Description], evidence: Evidence, wins: int) -> Description:
    """The scale knows the signal, the parts and the answers. The figures on repeats are of `wins`, without ties."""
    table, model = evidence.table, fit_scale(evidence.answers, Settings())
    votes = compute(tree_reduce("count-votes", sum, map_blocks(table, "count-votes", _votes)))
    return described(
        votes=votes,
        components=int(model.parts.max()) + 1,
        enough={"scale": enough_for_a_scale(model, round(model.by_rater[:, ANSWERS].sum()))},
        signal=model.signal,
        curve=None,
        per_item=pd.DataFrame(
            {"answers": model.answers.astype(np.int64), "component": model.parts}, table.items
        ),
        ties=votes - wins,
        trials=round(model.by_rater[:, ANSWERS].sum()) if table.has_trials else None,
    )


def _votes(block: Block) -> int:
    return int(block.votes.sum())


def _measure_signal(
    evidence: Evidence, sums: NDArray[np.float64], is_shared: bool
) -> tuple[Signal, Curve | None, NDArray[np.int64]]:
    """`sums` are those of `_by_question`."""
    answers, seen = evidence.table, sample_for_signal(evidence.answers, _ROWS_FOR_THE_SIGNAL)
    # The verdict says that a space found nothing. Other users of a shared space rely on its warning.
    with (
        contextlib.nullcontext()
        if is_shared
        else warnings.catch_warnings(action="ignore", category=DcompWarning)
    ):
        accuracy, curve = (
            accuracy_and_curve(evidence, seen) if evidence.has_space or can_fit(seen) else (None, None)
        )
    repeats = majority = None
    if sums[1] and answers.kind == answers.asked:
        chance = 1 / n_options(answers.kind)
        repeats = Accuracy.of_questions("their repeats", sums[4], sums[5], sums[1], chance, int(sums[7]))
        if give_a_ceiling(sums[1], sums[7], repeats.value, chance):
            majority = float(sums[6] / sums[1])
    signal = conclude(seen, by_picks(seen), accuracy, repeats, majority)
    return signal, curve, seen.picks


def _look(kind: str, share: float, n: int, counting: bool, block: Block) -> tuple[_ByItem, Columns]:
    return _by_item(block, n, counting), ballots(to_examine(block, kind, share), kind)


def _by_item(block: Block, n: int, counting: bool) -> _ByItem:
    """The votes in all, and on each item."""
    votes, answers = block.votes, np.zeros(n, np.int64)
    for position, column in enumerate(block.codes if counting else ()):
        # The two pairs of a quadruplet may share an item, which counts once.
        shared = position >= 2 and len(block.codes) == 4
        weights = (
            frozen(votes * ((column != block.codes[0]) & (column != block.codes[1])), np.int64)
            if shared
            else votes
        )
        answers += sum_weights(column, weights, n)
    return int(votes.sum()), answers


def _merge(parts: list[_ByItem]) -> _ByItem:
    votes, answers = zip(*parts, strict=True)
    return sum(votes), np.sum(answers, axis=0)


def _by_question(options: int, part: Columns) -> NDArray[np.float64]:
    """The numbers of distinct, repeated and contradicted questions, and sums over the repeated ones.

    Those are of: the agreement; the share of votes that the others' majority predicts, and its square; the
    majority's own share; and the votes.
    """
    kept = without_singles(part)
    votes, singles = tally(kept, options).votes, len(part["votes"]) - len(kept["votes"])
    repeated = votes[votes.sum(axis=1) > 1].astype(np.float64)
    totals = repeated.sum(axis=1)
    agreement = (repeated * (repeated - 1)).sum(axis=1) / (totals * (totals - 1))
    by_others, most = majorities(np.arange(len(repeated)).repeat(options), repeated.ravel())
    predicted = by_others / totals
    sums = [each.sum() for each in (most < totals, agreement, predicted, predicted**2, most / totals, totals)]
    return np.array([len(votes) + singles, len(repeated), *sums])
