"""The one policy for whether a method counts the collected answers, or uses those that a space infers.

Counting needs another density for each method, so each measures its own. The defaults, the limits and the choice
are here.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from dcomp.errors import InputError, counted

WAYS = ("answers", "space", "auto")


@dataclass(frozen=True)
class DensityLimits:
    """From where counting is as good as a space."""

    # Scores (benchmark evidence_quality). Wrong answers pull counts together however many there are, so no density
    # is enough. But counts of random questions are unbiased, and beyond these sizes fits take over half a minute.
    most_fitted_rows: int = 5_000_000
    most_fitted_items: int = 50_000
    most_fitted_groups: int = 12

    # Trees (benchmark groups_quality). From these votes for each pair of items, counting has a space's revenue.
    votes_a_pair: int = 4
    # Repeats raise the votes, but not the share of the pairs that have a net vote.
    covered_pairs: float = 0.6
    # With fewer items or votes, held-out answers could not vouch for a space.
    fewest_items: int = 13
    fewest_votes: int = 300

    # Classifiers (benchmark classification_quality). A space leaves no item unknown that has any answer.
    most_unknown: float = 0.2
    # Shares of the questions that make a table dense, each with the answers that an item must then have.
    dense_shares: tuple[tuple[float, int], ...] = ((0.05, 250), (0.25, 40))
    # Below this share a space is nearly always better, so the answers must do better to be kept.
    fair_share: float = 0.05
    good_accuracy: float = 0.95
    good_accuracy_if_sparse: float = 0.98
    # On fewer items, a trial's accuracy is mostly luck.
    fewest_held_out: int = 16


LIMITS = DensityLimits()


class Way(NamedTuple):
    """The way of a run, "answers" or "space", and why, as a clause. One that was only asked for may be "auto"."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{'Through a space' if self.name == 'space' else 'By the answers'}: {self.reason}."

    def announce(self, seconds: float | None = None) -> "Way":
        """Log it, with the time that its fits are expected to take."""
        wait = "" if seconds is None else f" That should take {_about(seconds)}."
        logging.getLogger("dcomp").info("%s%s", self, wait)
        return self


NO_SIGNAL = Way("answers", "a space found nothing in them")
NOT_RANDOM = Way("space", "the questions are not a random sample, so counted scores would be biased")


class NothingFoundError(InputError):
    """The refusal of a result that would be no better than a guess."""


def check_via(via: object) -> None:
    if via is not None and (not isinstance(via, str) or via not in WAYS):
        raise InputError(f"`via=` is one of {', '.join(WAYS)}, not {via!r}.")


def requested(via: str | None, *, published: str | None = None) -> Way:
    """The user's `via`, or else "auto". `published` names an algorithm that was asked for by name."""
    check_via(via)
    if via is not None:
        return Way(via, "that was asked for")
    if published is not None:
        return Way("answers", f"{published} runs as it was published")
    return Way("auto", "that is the default")


def choose(
    asked: Way,
    *,
    obstacle: str | None,
    by_density: Callable[[], Way],
    space_finds_signal: Callable[[], bool],
    by_contest: Callable[[], Way | None] | None = None,
    seconds: Callable[[], float | None] = lambda: None,
) -> Way:
    """Settle the way and announce it. Only "auto" calls the functions, and only those that it needs.

    Args:
        obstacle: why counting cannot give the result at all, if so.
        by_density: the verdict of one of this module's densities.
        by_contest: for a method that can try both ways, the better one. None if it had nothing to try.
        seconds: the time that the way through a space is expected to take, if there is anything to fit.
    """
    if asked.name != "auto":
        return asked.announce(seconds() if asked.name == "space" else None)
    if obstacle is not None:
        return Way("space", obstacle).announce(seconds())
    way = by_density()
    if way.name == "answers":
        return way.announce()
    if by_contest is not None:
        return ((by_contest() or way) if space_finds_signal() else NO_SIGNAL).announce()
    way.announce(seconds())  # Before the fit, which may take long.
    return way if space_finds_signal() else NO_SIGNAL.announce()


def seconds_to_score(n_rows: int, n_items: int, n_groups: int = 1) -> float:
    """Roughly how long scores through a space take on two cores, from the sizes in docs/benchmarks.md."""
    # A fit thins a long table, and the draws of a large space share a fixed amount of work.
    fitted_rows, draws = min(n_rows, max(5e6, 1500 * n_items) * n_groups), 2 * min(n_items / 1000, 1)
    return (2 + draws + 5e-4 * n_items) * n_groups + 6e-7 * fitted_rows + 5e-8 * n_rows


def _about(seconds: float) -> str:
    unit, size = ("second", 1) if seconds < 90 else ("minute", 60) if seconds < 5400 else ("hour", 3600)
    # More than one digit would promise too much.
    return f"about {counted(max(round(float(f'{seconds / size:.1g}')), 1), unit)} on two cores"


class ItemDensity(NamedTuple):
    """For scores: the table's size, the votes of its smallest group, and whether its questions look random."""

    n_rows: int
    n_items: int
    n_groups: int
    votes: int
    is_random: bool

    @property
    def is_tiny(self) -> bool:
        return self.votes < LIMITS.fewest_votes

    @property
    def way(self) -> Way:
        if not self.is_random:
            return NOT_RANDOM
        if self.is_tiny:
            whole = "the table" if self.n_groups == 1 else "a group"
            return Way(
                "answers", f"{whole} of {counted(self.votes, 'vote')} is too small to gain from a space"
            )
        for size, most, unit in (
            (self.n_groups, LIMITS.most_fitted_groups, "groups"),
            (self.n_items * self.n_groups, LIMITS.most_fitted_items, "items to place"),
            (self.n_rows, LIMITS.most_fitted_rows, "rows"),
        ):
            if size > most:
                return Way(
                    "answers",
                    f"the questions look random, so counts are unbiased, and with over {most:,} {unit} "
                    f"a space would take {_about(seconds_to_score(self.n_rows, self.n_items, self.n_groups))}",
                )
        return Way("space", "it discounts wrong answers, and is more exact than counts")


class PairDensity(NamedTuple):
    """For trees: votes as quadruplets, and the share of the pairs of items or initial clusters that they bear on."""

    votes: int
    n_clusters: int
    covered: float = 1.0

    @property
    def is_tiny(self) -> bool:
        return self.n_clusters < LIMITS.fewest_items or self.votes < LIMITS.fewest_votes

    @property
    def suffices(self) -> bool:
        return self.way.name == "answers"

    @property
    def way(self) -> Way:
        if self.is_tiny:
            return Way(
                "answers", f"the table of {counted(self.votes, 'vote')} is too small to gain from a space"
            )
        each = self.votes / math.comb(self.n_clusters, 2)
        has = f"the table has {each:{',.0f' if each >= 10 else '.2g'}} votes for each pair of items"
        if each < LIMITS.votes_a_pair:
            return Way("space", f"{has}, and counting needs {LIMITS.votes_a_pair}")
        if self.covered < LIMITS.covered_pairs:
            return Way("space", f"the votes bear on only {self.covered:.0%} of the pairs of items")
        return Way("answers", f"{has}, which is enough to count")


class LabelDensity(NamedTuple):
    """For classifiers: the questions that put a training item against two with different labels, and a trial on them.

    Attributes:
        share, answers_an_item: how many of those questions have an answer.
        accuracy, unknown: the shares of the trial's `n_held_out` items that it labelled correctly, and not at all.
    """

    share: float
    answers_an_item: float
    accuracy: float
    unknown: float
    n_held_out: int

    @property
    def way(self) -> Way:
        result = _labelled(self.accuracy, self.n_held_out)
        if self.unknown <= LIMITS.most_unknown:
            if any(self.share >= share and self.answers_an_item >= n for share, n in LIMITS.dense_shares):
                return Way("answers", f"the table is dense, and a trial {result}")
            good = LIMITS.good_accuracy if self.share >= LIMITS.fair_share else LIMITS.good_accuracy_if_sparse
            if self.accuracy >= good and self.n_held_out >= LIMITS.fewest_held_out:
                return Way("answers", f"a trial on them {result}")
        return Way("space", f"a trial on the answers alone {result}")

    def against_space(self, accuracy: float, n_held_out: int, n_both: int, wins: int, losses: int) -> Way:
        """A trial through a space had this accuracy. Of the items that both held out, the answers won and lost some."""
        luck = 0 if self.share >= LIMITS.fair_share else 2 * math.sqrt(wins + losses) + 1
        knows_enough = self.unknown <= LIMITS.most_unknown
        if knows_enough and n_both >= LIMITS.fewest_held_out and wins - losses >= luck:
            own = _labelled(self.accuracy, self.n_held_out)
            return Way("answers", f"a trial on them {own}, and one through a space {accuracy:.0%}")
        reason = (
            f"a trial {_labelled(accuracy, n_held_out)}, and one by the answers alone {self.accuracy:.0%}"
        )
        if not knows_enough:
            reason += f", with up to {self.unknown:.0%} of the items unknown"
        return Way("space", reason)


def _labelled(accuracy: float, n_items: int) -> str:
    return f"labelled {accuracy:.0%} of {counted(n_items, 'held-out item')} correctly"
