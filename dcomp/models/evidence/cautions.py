"""The warnings that every method gives about the answers that it is to count."""

from dcomp.data.table.base import fact
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.purposes import lacks_random_share
from dcomp.data.table.repeats import much_repeated
from dcomp.errors import warn
from dcomp.models.evidence.glimpse import Glimpse, glimpse
from dcomp.models.evidence.signal import Signal, by_picks, by_space, can_fit, conclude, fit_quickly

_SAMPLE_ROWS = 2**18
# Fewer can never rule out a signal.
_FEWEST_ROWS = 500


def warn_of_doubts(table: Comparisons) -> None:
    """Warn of much repeated questions, and of answers that look like guesses. It takes one pass, once."""
    for doubt in doubts(table):
        warn(doubt)


def doubts(table: Comparisons) -> list[str]:
    def find() -> Signal | None:
        seen = glimpse(table, _SAMPLE_ROWS)
        much_repeated(table, seen.buckets)
        return _signal_if_in_doubt(seen)

    signal = fact(table, "signal", find)
    # Chosen questions are close calls by design, so poor predictions of them are no sign of noise.
    found = [
        much_repeated(table),
        None if lacks_random_share(table) else noise_caution(signal),
    ]
    return [str(each) for each in found if each]


def noise_caution(signal: Signal | None) -> str | None:
    if signal is None or signal.verdict == "yes" or signal.model != "a space":
        return None
    if signal.verdict == "no":
        return (
            f"These answers look like guesses: {signal.figures}. Any structure in the result is noise. "
            "Check that the choice was read from the right column."
        )
    return (
        f"These answers are too few, or too noisy, to be told from guesses: {signal.figures}. "
        "Do not trust the result."
    )


def _signal_if_in_doubt(seen: Glimpse) -> Signal | None:
    """Most tables show their signal in the counts by item, which spares them the fit of a space."""
    picks = by_picks(seen)
    if (picks and picks.beats_chance) or seen.block.votes.sum() < _FEWEST_ROWS or not can_fit(seen):
        return None
    return conclude(seen, picks, by_space(fit_quickly(seen.sample)))
