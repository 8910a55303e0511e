"""Whether answers predict other answers better than chance.

Two models are tried on questions that they never saw. The cheap one knows only how often each item is picked.
The other is a space, which also sees structure that makes no item more typical than another, such as a ring.
"""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.statistics.accuracy import Accuracy, credit
from dcomp.data.table.base import with_row_count
from dcomp.data.table.block import Block, Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.item_sums_kernels import count_rows, sum_weights
from dcomp.data.table.kinds import CHOICES, KINDS, PURPOSE
from dcomp.data.table.numbering import in_use
from dcomp.data.table.purposes import RANDOM, has_purpose, lacks_random_share, rows_by_purpose
from dcomp.data.table.questions import Hashes, asked_hashes
from dcomp.data.table.resampling import Stream, as_numbers
from dcomp.data.table.samples import bounded_sample
from dcomp.data.table.selection.filtering import check_conditions
from dcomp.errors import counted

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
            possible accuracy is expected between it and `ceiling_high`, the share of the majority itself. Both are
            None if the repeated questions are too few, or unlike the others.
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
            f"{self.model} predict{'s' * str(self.model).startswith('a ')} {self.accuracy:.1%} of "
            f"{counted(self.held_out, 'held-out answer')} ({self.accuracy_low:.1%} to {self.accuracy_high:.1%}; "
            f"chance is {self.chance:.1%})"
        )

    def __str__(self) -> str:
        return f"{self.verdict}: {self.figures}"


class SignalSample(NamedTuple):
    """What the test for a signal needs of a table, from one pass.

    Attributes:
        sample: a `share` of the questions with all their votes, in memory and in the kind that was asked.
        picks: over the whole table, the votes that picked each item, and those that passed it over.
        buckets: over the whole table, the votes by a hash of the question.
    """

    sample: Comparisons
    share: float
    picks: NDArray[np.int64]
    buckets: Votes

    @property
    def block(self) -> Block:
        held = self.sample.partitions[0].held
        assert held is not None
        return held


def sample_for_signal(table: Comparisons, most_rows: int) -> SignalSample:
    check_conditions(table)
    asked = table.to_kind("triplet" if table.asked == CHOICES else table.asked)
    purposes = [PURPOSE] if set(rows_by_purpose(asked)) - {RANDOM} else []
    drawn = bounded_sample(
        asked, most_rows, purposes, partial(count_picks, kind=asked.kind, n_items=len(asked.items))
    )
    if asked.kind == table.kind:
        with_row_count(table, asked.n_rows)
    return SignalSample(drawn.table, drawn.share, drawn.sums, drawn.buckets)


def drawn_at_random(block: Block) -> Block:
    return block.take(has_purpose(block, (RANDOM,))) if PURPOSE in block.carried else block


def count_picks(block: Block, kind: str, n_items: int) -> NDArray[np.int64]:
    """Two rows: of the questions drawn at random, the votes that picked each item, and those that passed it over."""
    block = drawn_at_random(block)
    picks = np.zeros((2, n_items), np.int64)
    for option, columns in enumerate(KINDS[kind].options):
        for codes in (block.codes[column] for column in columns):
            counts = (
                count_rows(codes, n_items)
                if block.counts is None
                else sum_weights(codes, block.counts, n_items)
            )
            picks[min(option, 1)] += counts
    return picks


def by_picks(seen: SignalSample) -> Accuracy | None:
    """Hold out some of the sample, and predict it by how often the other answers picked each item."""
    block, table = drawn_at_random(seen.block), seen.sample
    hashes = Stream("signal").hashes(block, table.kind, table.asked)
    rows = as_numbers(hashes) < min(0.3 / seen.share, _MOST_HELD_OUT / max(len(block), 1))
    test, options = block.take(rows), KINDS[table.kind].options
    if len(np.unique(hashes[rows])) <= _FEWEST_QUESTIONS:
        return None
    chance = 1 / len(options)
    picked, passed = seen.picks - count_picks(test, table.kind, len(table.items))
    appeal = (picked + 4 * chance) / (picked + passed + 4)
    scores = np.array([sum(appeal[test.codes[column]] for column in columns) for columns in options])
    return _accuracy("counts by item", test, hashes[rows], scores)


def by_predictions(seen: SignalSample, space: "Space") -> Accuracy:
    """How well a space predicts the sample, which it may have been fitted to."""
    from dcomp.models.space.estimator import posterior_of

    block, table, kind = seen.block.take(seen.block.votes > 0), seen.sample, KINDS[seen.sample.kind]
    first, second = (
        np.column_stack([block.codes[at] for at in end]) for end in zip(*kind.pairs, strict=True)
    )
    chances = posterior_of(space).for_items(table.items).probabilities(first, second, farthest=kind.farthest)
    return _accuracy("a space", block, asked_hashes(block, table.kind, table.asked), chances.T)


def _accuracy(model: str, block: Block, hashes: Hashes, scores: NDArray[np.floating]) -> Accuracy:
    """Each question counts once, so that a much repeated one decides nothing."""
    question = np.unique(hashes, return_inverse=True)[1]
    right = np.bincount(question, block.votes * credit(scores)) / np.bincount(question, block.votes)
    sums = right.sum(), np.square(right).sum(), len(right)
    return Accuracy.of_questions(model, *sums, 1 / len(scores), int(block.votes.sum()))


def can_fit(seen: SignalSample) -> bool:
    """A thin sample of a table with very many items would teach a space nothing, at a high price."""
    rows = len(seen.block)
    return rows >= _FEWEST_QUESTIONS and (
        seen.share == 1 or rows >= _ANSWERS_AN_ITEM_TO_FIT * _items_in(seen)
    )


def by_space(space: "Space") -> Accuracy | None:
    """The accuracy on the questions that its own search held out."""
    from dcomp.models.space.estimator import model_of

    judgement = model_of(space).judgement
    return judgement and judgement.as_accuracy


def by_cross_validation(seen: SignalSample, like: "Space | None" = None) -> Accuracy | None:
    """The accuracy of spaces on folds of the sample. They get the settings of another space, or guessed ones."""
    from dcomp.models.space.estimator import posterior_of
    from dcomp.models.space.fitting import cross_validated

    judgement = cross_validated(seen.sample, posterior_of(like) if like and like.found_signal_ else None)
    return judgement and judgement.as_accuracy


def conclude(
    seen: SignalSample,
    picks: Accuracy | None,
    space: Accuracy | None,
    repeats: Accuracy | None = None,
    majority: float | None = None,
) -> Signal:
    """The verdict, with the figures of the model that it rests on.

    `repeats` is the leave-one-out ceiling. `majority` is the upper one, if the repeats give a ceiling.
    """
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
    # If a model beats it, only hard questions were repeated.
    if majority is not None and best and best.interval.low > majority:
        majority = None
    ceiling = repeats.value if repeats and majority is not None else None
    if best is None:
        return Signal(
            verdict, None, None, None, 1 / len(KINDS[seen.sample.kind].options), ceiling, majority, 0, None
        )
    return Signal(verdict, *best.interval, best.chance, ceiling, majority, best.answers, best.model)


def _items_in(seen: SignalSample) -> int:
    return int((seen.picks.any(axis=0) | in_use(len(seen.sample.items), seen.block.codes)).sum())
