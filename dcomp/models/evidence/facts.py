"""A table of answers with what is known about it, which is what every method starts from."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dcomp.base.runtime.tasks import compute
from dcomp.data.table.base import fact
from dcomp.data.table.block import Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.operations.capping import capped_and_cached
from dcomp.data.table.parts import Parts, by_size, parts_of
from dcomp.data.table.purposes import lacks_random_share, random_share, without_shared
from dcomp.data.table.question_sample import sample_questions
from dcomp.data.table.repeats import MuchRepeated, much_repeated
from dcomp.errors import InputError, check_type, name_some, warn
from dcomp.models.evidence.signal import (
    Signal,
    SignalSample,
    by_cross_validation,
    by_picks,
    by_predictions,
    by_space,
    can_fit,
    conclude,
    sample_for_signal,
)
from dcomp.models.evidence.via import NO_SIGNAL, Way

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space
    from dcomp.models.space.posterior import Posterior

Source = TypeVar("Source")

_SAMPLE_ROWS = 2**18
# Fewer can never rule out a signal.
_FEWEST_VOTES = 500


class Evidence:
    """A table, and the facts about it that methods need. Each is found when it is first asked for, and only once.

    Methods take this in place of a table. Those that get the same one share its space.

    Args:
        space: a fitted space that has all the table's items. It stands in for every one that would be fitted to
            the table, even if it was fitted to other rows.
        earlier: a space of much the same answers, from which the fit starts, so that the items move little.
    """

    def __init__(
        self, table: Comparisons, space: "Space | None" = None, *, earlier: "Space | None" = None
    ) -> None:
        if space is not None:
            _check_space(space, table)
        self.table, self.items, self.given_space = table, table.items, space
        self.earlier = earlier
        self._spaces: dict[int | None, Space] = {}

    @cached_property
    def answers(self) -> Comparisons:
        """The rows that methods learn from: all but those on questions that every rater got."""
        return without_shared(self.table)

    @cached_property
    def random_answers(self) -> Comparisons:
        """The rows whose questions were drawn at random, which is what a share of votes must rest on."""
        return random_share(self.table)

    @property
    def repeats(self) -> MuchRepeated | None:
        """The questions of `answers` that were asked far more often than the others."""
        return self._repeats(None)

    @cached_property
    def capped_answers(self) -> Comparisons:
        """What "auto" counts: `answers`, scaled down to the limit of the `repeats` if there are any."""
        # A counted result is also tested for noise, and one pass serves both.
        repeats = fact(self.table, "repeats", lambda: much_repeated(self.answers, self._sample.buckets))
        return capped_and_cached(self.answers, repeats.limit) if repeats else self.answers

    def note_repeats(self, rows: Comparisons, found: MuchRepeated | None) -> None:
        """Take what a method's own pass over `rows` found, which spares `repeats` a pass."""
        if rows is self.answers:
            fact(self.table, "repeats", lambda: found)

    @property
    def parts(self) -> Parts:
        """The sets of items that `answers` connect."""
        return parts_of(self.answers)

    @property
    def noise(self) -> Signal | None:
        """The verdict, if neither counts by item nor a space predict the answers better than chance."""
        return fact(self.table, "noise", self._test_for_noise)

    @property
    def has_space(self) -> bool:
        return self.given_space is not None or bool(self._spaces)

    @property
    def known_space(self) -> "Space | None":
        """The space that was given or has been fitted, with whatever seed."""
        return self.given_space or next(iter(self._spaces.values()), None)

    def space(self, seed: int = 0, **checkpoint: Any) -> "Space":
        """The given space with the table's items alone, or else the default space, fitted once for each seed."""
        from dcomp.models.space.estimator import Space, posterior_of, why_nothing

        if (given := self.given_space) is None:
            if seed not in self._spaces:
                self._spaces[seed] = self._from_earlier(seed) or Space(random_state=seed).fit(
                    self.answers, None, **checkpoint
                )
            return self._spaces[seed]
        if not self._spaces:
            if not posterior_of(given).found_signal:
                warn(f"The space found nothing: {why_nothing(given)}. It predicts chance for every question.")
            self._spaces[None] = _with_only(given, self.table)
        return self._spaces[None]

    def posterior(self, seed: int = 0) -> "Posterior":
        """That of `space`, so it takes the table's codes."""
        from dcomp.models.space.estimator import posterior_of

        return posterior_of(self.space(seed))

    @cached_property
    def space_is_of_these_questions(self) -> bool:
        """False if the given space was fitted to more, fewer or other questions. That takes a pass to tell."""
        from dcomp.models.space.estimator import model_of

        if self.given_space is None:
            return True
        own = compute(sample_questions(self.answers), "Sampling questions")
        return np.array_equal(own.hashes, model_of(self.given_space).questions.hashes)

    def cautions(self, *, counting: bool = True, is_capped: bool = False) -> list[str]:
        """What speaks against a result. Noise matters for `counting`: a space says by itself that it found nothing."""
        # The test for noise comes first, because its pass also looks for repeats.
        noise = self.noise if counting else None
        return [
            str(each) for each in (not is_capped and self.repeats, noise and _noise_caution(noise)) if each
        ]

    def warn(self, way: Way | None = None, *, is_capped: bool = False) -> None:
        """Warn of the `cautions` for a result that went this way. By default, it was counted."""
        counting = way is None or (way.name == "answers" and way != NO_SIGNAL)
        for caution in self.cautions(counting=counting, is_capped=is_capped):
            warn(caution)

    def _from_earlier(self, seed: int) -> "Space | None":
        """None also if this table lacks most of the earlier answers, which a warm start would keep in effect."""
        from dcomp.models.space.estimator import Space, model_of, with_model

        if self.earlier is None or self.earlier.nonnegative:
            return None
        space = with_model(Space(warm_start=True, random_state=seed), model_of(self.earlier)).fit(
            self.answers
        )
        space.warm_start = False
        return None if model_of(space).start == "added" else space

    @cached_property
    def _sample(self) -> SignalSample:
        return sample_for_signal(self.answers, _SAMPLE_ROWS)

    def _repeats(self, buckets: Votes | None) -> MuchRepeated | None:
        return fact(self.table, "repeats", lambda: much_repeated(self.answers, buckets))

    def _test_for_noise(self) -> Signal | None:
        """Most tables show their signal in the counts by item, which spares them the fit of a space."""
        seen = self._sample
        self._repeats(seen.buckets)
        picks = by_picks(seen)
        if (picks and picks.beats_chance) or seen.block.votes.sum() < _FEWEST_VOTES or not can_fit(seen):
            return None
        # Chosen questions are close calls by design, so poor predictions of them are no sign of noise.
        if lacks_random_share(self.answers):
            return None
        space = self.known_space
        if space is not None and space.found_signal_ and by_predictions(seen, space).beats_chance:
            return None
        if space is None or space.found_signal_ or not self.space_is_of_these_questions:
            signal = conclude(seen, picks, by_cross_validation(seen))
        else:
            signal = conclude(seen, picks, by_space(space))
        return signal if signal.verdict != "yes" and signal.model == "a space" else None


def as_evidence(source: "Comparisons | Evidence | Source", space: "Space | None") -> "Evidence | Source":
    """A table with its space, as a method got them. Any other source is returned as it is, and takes no space."""
    if isinstance(source, Comparisons):
        return Evidence(source, space)
    if space is None:
        return source
    if isinstance(source, Evidence):
        return Evidence(source.table, space)
    raise InputError(
        f"`space=` goes with a table of answers, and the source is a {type(source).__name__}. Give the answers "
        "as the source, or leave out `space=`."
    )


def evidence_of(
    answers: "Comparisons | Evidence", space: "Space | None" = None, wanted: str = "a table of comparisons"
) -> Evidence:
    """Like `as_evidence`, for a function that takes nothing but answers."""
    if not isinstance(answers, Evidence):
        check_type(answers, Comparisons, wanted)
    return as_evidence(answers, space)


def _check_space(space: "Space", table: Comparisons) -> None:
    from dcomp.models.space.estimator import Space

    if not isinstance(space, Space):
        raise InputError(
            f"`space=` needs a fitted Space, not {type(space).__name__}. Make one with Space().fit(answers), "
            "or open a file with Space.load."
        )
    if not space.__sklearn_is_fitted__():
        raise InputError(
            "The space is not fitted yet. Call its `fit` with the answers, or leave out `space=`."
        )
    if (lacking := codes_of(space.items, table.items) < 0).any():
        raise InputError(
            f"The space lacks items that the answers have: {name_some(table.items[lacking])}. "
            "Pass one that was fitted to these answers."
        )


def _with_only(space: "Space", table: Comparisons) -> "Space":
    """A space may also hold items that only features placed, or spell the ids in another way."""
    from dcomp.models.space.estimator import model_of, with_model

    if space.items.equals(table.items):
        return space
    model, rows = model_of(space), codes_of(space.items, table.items)
    by_item = {name: getattr(model, name)[rows] for name in ("means", "variances", "counts")}
    by_item["parts"] = None if model.parts is None else by_size(model.parts[rows])
    return with_model(space, dataclasses.replace(model, items=table.items, terms=None, **by_item))


def _noise_caution(signal: Signal) -> str:
    if signal.verdict == "no":
        return (
            f"These answers look like guesses: {signal.figures}. Any structure in the result is noise. "
            "Check that the choice was read from the right column."
        )
    return (
        f"These answers are too few, or too noisy, to be told from guesses: {signal.figures}. "
        "Do not trust the result."
    )
