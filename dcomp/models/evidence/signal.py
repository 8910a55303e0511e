"""Whether answers predict other answers better than chance.

Two models are tried on questions that they never saw. The cheap one knows only how often each item is picked.
The other is a space, which also sees structure that makes no item more typical than another, such as a ring.
"""

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dcomp.base.statistics.accuracy import Accuracy, credit
from dcomp.base.statistics.intervals import Estimate
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import KINDS
from dcomp.data.table.numbering import in_use
from dcomp.data.table.purposes import lacks_random_share
from dcomp.data.table.questions import asked_hashes
from dcomp.data.table.resampling import Stream, as_numbers
from dcomp.errors import DcompWarning, counted
from dcomp.models.evidence.glimpse import Glimpse, count_picks, drawn_at_random

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

USEFUL_GAIN = 0.05
"""A signal is useful if it lifts the accuracy this far above chance."""

_ANSWERS_AN_ITEM_TO_FIT = 10
# With fewer, a space can miss a real signal, so finding none shows nothing.
_ANSWERS_AN_ITEM_TO_DENY = 25
_FEWEST_QUESTIONS = 50
_MOST_HELD_OUT = 2**16


class Signal(NamedTuple):
    """Whether answers predict other answers better than chance.

    Attributes:
        verdict: "yes"; "no" if a useful signal is ruled out; or "unclear".
        accuracy: the share of `held_out` answers that the `model` predicted, with its 95% interval.
        chance: the accuracy of guessing.
        ceiling: on repeated questions, the share of votes that the majority of the other votes predicts. The best
            possible accuracy is expected between it and `ceiling_high`, the share of the majority itself.
    """

    verdict: str
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    chance: float
    ceiling: float | None
    ceiling_high: float | None
    held_out: int
    model: str | None

    @property
    def figures(self) -> str:
        """What the verdict rests on, as a clause."""
        if self.accuracy is None:
            return "too few questions to hold any out"
        return (
            f"{self.model} predict{'s' * (self.model == 'a space')} {self.accuracy:.1%} of "
            f"{counted(self.held_out, 'held-out answer')} ({self.accuracy_low:.1%} to {self.accuracy_high:.1%}; "
            f"chance is {self.chance:.1%})"
        )

    def __str__(self) -> str:
        return f"{self.verdict}: {self.figures}"


def by_picks(seen: Glimpse) -> Accuracy | None:
    """Hold out some of the sample, and predict it by how often the other answers picked each item."""
    block, table = drawn_at_random(seen.block), seen.sample
    hashes = Stream("signal").hashes(block, table.kind, table.asked)
    rows = as_numbers(hashes) < min(0.3 / seen.share, _MOST_HELD_OUT / max(len(block), 1))
    test, options = block.take(rows), KINDS[table.kind].options
    _, question = np.unique(hashes[rows], return_inverse=True)
    if question.max(initial=0) < _FEWEST_QUESTIONS:
        return None
    chance = 1 / len(options)
    picked, passed = seen.picks - count_picks(test, table.kind, len(table.items))
    appeal = (picked + 4 * chance) / (picked + passed + 4)
    scores = np.array([sum(appeal[test.codes[column]] for column in columns) for columns in options])
    # Each question counts once, so that a much repeated one decides nothing.
    right = np.bincount(question, test.votes * credit(scores)) / np.bincount(question, test.votes)
    return Accuracy.of_questions(
        "counts by item", right.sum(), np.square(right).sum(), len(right), chance, int(test.votes.sum())
    )


def fit_quickly(table: Comparisons, **settings: Any) -> "Space":
    """A space with one weight of the prior, where a full fit would try several."""
    from dcomp.models.space.estimator import Space
    from dcomp.models.space.fitting import QUICK_PRIOR_WEIGHT

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DcompWarning)  # That it found nothing is this module's to say.
        return Space(prior_weight=QUICK_PRIOR_WEIGHT, **settings).fit(table)


def can_fit(seen: Glimpse) -> bool:
    """A thin sample of a table with very many items would teach a space nothing, at a high price."""
    rows = len(seen.block)
    return rows >= _FEWEST_QUESTIONS and (
        seen.share == 1 or rows >= _ANSWERS_AN_ITEM_TO_FIT * _items_in(seen)
    )


def by_space(space: "Space") -> Accuracy | None:
    held = space.held_out_
    if not held["answers"]:
        return None
    error = Estimate(held["accuracy"], held["accuracy_low"], held["accuracy_high"]).error
    return Accuracy("a space", held["accuracy"], error, held["chance"], held["answers"], space.found_signal_)


def conclude(
    seen: Glimpse,
    picks: Accuracy | None,
    space: Accuracy | None,
    repeats: Accuracy | None = None,
    majority: float | None = None,
) -> Signal:
    """The verdict, with the figures of the model that it rests on. `repeats` is the leave-one-out ceiling."""
    best = next((each for each in (space, picks) if each and each.beats_chance), space or picks)
    questions = len(np.unique(asked_hashes(seen.block, seen.sample.kind, seen.sample.asked)))
    dense = space is not None and questions >= min(
        _ANSWERS_AN_ITEM_TO_DENY * _items_in(seen), _items_in(seen) ** 3 / 12
    )
    agree = repeats is not None and repeats.beats_chance
    verdict = "unclear"
    if best and best.beats_chance:
        verdict = "yes"
    elif agree and not dense:
        # Where a space had enough answers and found nothing, copied rows are as likely a cause of agreement.
        verdict, best = "yes", repeats
    elif dense and not agree and best and best.interval.high < best.chance + USEFUL_GAIN:
        verdict = "unclear" if lacks_random_share(seen.sample) else "no"
    ceiling = repeats.value if repeats else None
    if best is None:
        return Signal(
            verdict, None, None, None, 1 / len(KINDS[seen.sample.kind].options), ceiling, majority, 0, None
        )
    return Signal(verdict, *best.interval, best.chance, ceiling, majority, best.answers, best.model)


def _items_in(seen: Glimpse) -> int:
    return int((seen.picks.any(axis=0) | in_use(len(seen.sample.items), seen.block.codes)).sum())
