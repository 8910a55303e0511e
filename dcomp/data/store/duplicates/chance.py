"""Whether the rows that two sources share are more than chance, or a study that asks questions again, explains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dcomp.data.store.duplicates.thresholds import (
    LEAST_DISAGREEMENT,
    LEAST_ROWS,
    LEAST_SHARE,
    LINKED,
    SUSPECT,
)
from dcomp.data.store.format.kernels import ANSWER_BITS
from dcomp.data.store.format.samples import Bloom
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import RATER, possible_questions
from dcomp.data.table.questions import Hashes

Numbers = NDArray[np.int64]


class Found(NamedTuple):
    """A source's rows that answer a sampled question, how often each occurs, and its number of possible questions."""

    hashes: Hashes
    counts: Numbers
    questions: float


def chance_of_row(own: Numbers, density: float, sure: bool) -> float:
    """The chance that a source has an unrelated row, from how often its own sample recurs in it (Good-Turing).

    A design that never repeats a question shows no such rate. There it is the share of all questions that it asks.
    """
    recurring = float((own > 1).sum())
    rate = (recurring + 2 * sure * recurring**0.5) / len(own)
    return min(max(rate, density * (1 - recurring / len(own))), 1.0)


def fits_inside(sample: Hashes, own: Found, other: Found, share: float, sure: bool) -> bool:
    """Whether the other source has each sampled row at least as often, and that beyond chance.

    Where most rows are in every source, only their counts tell. By chance, a row's occurrences would fall to the
    first source in its `share`.
    """
    ours, theirs = counts_of(sample, own), counts_of(sample, other)
    if (ours > theirs).any() or len(sample) < LEAST_ROWS:
        return False
    from scipy.special import bdtr

    return bool(bdtr((ours + theirs) // 2, ours + theirs, share).prod() < (LINKED if sure else 10 * SUSPECT))


def beyond_chance(
    n: Numbers, shared: Numbers, disputed: Numbers, chance: float, sure: bool
) -> NDArray[np.bool_]:
    level = LINKED if sure else SUSPECT
    linked = _upper_tail(shared, n, chance) < level
    # In a small sample, a few corrected rows would pass for another person's answers.
    linked &= ~(asked_again(n, shared, disputed, chance) & (sure | (disputed > shared // 4)))
    # Where the other sources answer the same questions too, a pair must agree clearly better than those do.
    rest = n.sum() - n, shared.sum() - shared, disputed.sum() - disputed
    agreement = (rest[1] + 1) / (rest[1] + rest[2] + 1)
    linked &= ~asked_again(*rest, chance) | (_upper_tail(shared, shared + disputed, agreement) < level)
    return linked


def is_much(n: Numbers, shared: Numbers, chance: float) -> NDArray[np.bool_]:
    return np.asarray((shared == n) | (shared - n * chance >= np.maximum(LEAST_SHARE * n, LEAST_ROWS)))


def asked_again(n: ArrayLike, shared: ArrayLike, disputed: ArrayLike, chance: float) -> NDArray[np.bool_]:
    """Whether the same questions got other answers, more often than chance would put them."""
    unusual = _upper_tail(disputed, np.subtract(n, shared), chance) < 0.01
    return np.asarray(unusual & np.greater_equal(disputed, np.multiply(shared, LEAST_DISAGREEMENT)))


def _upper_tail(hits: ArrayLike, n: ArrayLike, chance: ArrayLike) -> NDArray[np.float64]:
    """Chernoff's bound on the binomial chance of so many hits. It is exact where all are hits."""
    hits, n, chance = np.asarray(hits, float), np.maximum(n, 1), np.clip(chance, 1e-300, 1 - 1e-12)
    share = np.clip(hits / n, chance, 1 - 1e-12)
    divergence = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return np.asarray(np.exp(-n * divergence))


class SampleIndex:
    """The distinct rows of every sample, in order, each with its source."""

    def __init__(self, samples: Sequence[Hashes]) -> None:
        hashes = np.concatenate(samples)
        owners = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
        order = np.argsort(hashes)
        if (np.diff(hashes[order]) == 0).any():
            order = np.argsort(hashes, kind="stable")
        hashes, owners = hashes[order], owners[order]
        first = np.append(True, (hashes[1:] != hashes[:-1]) | (owners[1:] != owners[:-1]))
        self.hashes, self.owners = hashes[first], owners[first]
        self.questions = self.hashes >> ANSWER_BITS
        self.sizes = np.bincount(self.owners, minlength=len(samples))

    def is_shared(self, found: Found, own: Hashes) -> bool:
        """Whether a source answers any sampled question but those of its own sample."""
        asked = found.hashes >> ANSWER_BITS
        entries = self.questions.searchsorted(asked, "right") - self.questions.searchsorted(asked)
        return bool(entries.sum() > len(set(own.tolist())))

    def tally(self, found: Found, most: float) -> tuple[Numbers, Numbers, Numbers, Numbers]:
        """The sources with a question that was found. For each: its rows, those found, and those answered otherwise.

        Rows that were found more than `most` times are left out.
        """
        asked = np.unique(found.hashes >> ANSWER_BITS)
        starts, ends = (self.questions.searchsorted(asked, side) for side in ("left", "right"))
        lengths = ends - starts
        rows = np.repeat(ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        counts = counts_of(self.hashes[rows], found)
        owners, place = np.unique(self.owners[rows], return_inverse=True)
        common, shared, disputed = (
            np.bincount(place[which], minlength=len(owners))
            for which in (counts > most, (counts > 0) & (counts <= most), counts == 0)
        )
        return owners, self.sizes[owners] - common, shared, disputed


def counts_of(hashes: Hashes, found: Found) -> Numbers:
    places = found.hashes.searchsorted(hashes).clip(max=len(found.hashes) - 1)
    return np.asarray(found.counts[places] * (found.hashes[places] == hashes))


def joined(parts: Sequence[Found]) -> Found:
    if len(parts) == 1:
        return parts[0]
    hashes, place = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
    counts = np.bincount(place, np.concatenate([part.counts for part in parts])).astype(np.int64)
    return Found(hashes, counts, max(part.questions for part in parts))


def look_up(kind: str, questions: Hashes) -> Callable[[Block, Hashes, slice], Found]:
    """A function that finds the rows which answer one of these sorted questions."""
    bloom = Bloom.of(questions << ANSWER_BITS, len(questions))

    def look(block: Block, hashes: Hashes, rows: slice) -> Found:
        some, counts = np.unique(hashes[bloom.rows(hashes)], return_counts=True)
        asked = some >> ANSWER_BITS
        wanted = questions.searchsorted(asked, "right") > questions.searchsorted(asked)
        return Found(some[wanted], counts[wanted], _possible_questions(block, kind, rows))

    return look


def _possible_questions(block: Block, kind: str, rows: slice) -> float:
    """At least so many pairs of a question and a rater can be made of what the rows name."""
    some = slice(rows.start, rows.stop, (rows.stop - rows.start) // 128 + 1)
    n = len(set(np.concatenate([codes[some] for codes in block.codes]).tolist()))
    questions = float(possible_questions(kind, n))
    return max(questions, 1) * (len(block.carried[RATER][some].unique()) if RATER in block.carried else 1)
