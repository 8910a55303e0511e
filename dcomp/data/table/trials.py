"""Rows as the trials that people were shown.

Every trial is a choice among pairs of items. A triplet or a quadruplet offers two pairs. Odd-one-out and
most-central offer the three pairs of their items: to name the odd one is to pick the nearest pair, and to name
the centre is to pick the farthest. "Pick k of n" offers the anchor paired with each of n items.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.statistics.accuracy import credit
from dcomp.data.table.base import AnyTable, with_partitions
from dcomp.data.table.block import Block, Codes, Votes
from dcomp.data.table.kinds import CHOICES, KINDS, PREFERENCE, TRIAL
from dcomp.data.table.operations.conversions import converted
from dcomp.data.table.questions import trial_keys
from dcomp.data.table.shuffle import shuffled
from dcomp.data.table.tally import number_groups


class Trials(NamedTuple):
    """Trials of one form.

    Attributes:
        first, second: by trial and option, the two items of the pair. The picks are the first options.
        votes: how often each trial was answered this way.
        rows: for each trial, one of its rows in the block.
        n_picks: how many options were picked.
        ranked: whether the picks were made in order.
        farthest: whether the farthest pair was asked for, and not the nearest.
    """

    first: Codes
    second: Codes
    votes: Votes
    rows: NDArray[np.intp]
    n_picks: int = 1
    ranked: bool = True
    farthest: bool = False

    def take(self, which: NDArray[np.bool_] | slice) -> "Trials":
        return self._replace(
            first=self.first[which], second=self.second[which], votes=self.votes[which], rows=self.rows[which]
        )

    def among(self, known: NDArray[np.bool_]) -> "Trials":
        """The trials whose items are all known."""
        return (
            self
            if known.all()
            else self.take(np.asarray((known[self.first] & known[self.second]).all(axis=1)))
        )


def as_asked(table: AnyTable, keep: Collection[str] = ()) -> AnyTable:
    """The table in the kind that was asked, without the user's carried columns but those to `keep`."""
    bare = with_partitions(table, table.partitions, table.known_rows)
    bare.schema = pa.schema([field for field in table.schema if field.name in keep])
    return converted(bare, "triplet" if table.asked == CHOICES else table.asked)


def with_whole_trials(table: AnyTable) -> AnyTable:
    """Like `as_asked`, and no trial's rows lie in two partitions."""
    return shuffled(as_asked(table)) if table.has_trials else as_asked(table)


def trials_of(block: Block, kind: str) -> list[Trials]:
    """The trials in a block that carries `graph.question_columns`, and that holds each of them whole."""
    if TRIAL in block.carried and kind != PREFERENCE:
        return _picks_of_several(block)
    first, second = (
        np.column_stack([block.codes[at] for at in end]) for end in zip(*KINDS[kind].offered, strict=True)
    )
    return [Trials(first, second, block.votes, np.arange(len(block)), farthest=KINDS[kind].farthest)]


def _picks_of_several(block: Block) -> list[Trials]:
    """Undo `from_choices`, which made a triplet of each pick against every option ranked after it."""
    anchor, near, far = block.codes
    trial, rows = number_groups([anchor, np.unique(trial_keys(block), return_inverse=True)[1]])
    # Equal trials share their key, so a trial has as many votes as each of its distinct triplets.
    triplet, distinct = number_groups([trial, near, far])
    triplet_votes, votes = np.zeros(len(distinct), np.int64), np.zeros(len(rows), np.int64)
    np.add.at(triplet_votes, triplet, block.votes)
    np.maximum.at(votes, trial[distinct], triplet_votes)

    # An option that wins more triplets was picked earlier, and one that wins none was not picked.
    owners, items = np.tile(trial[distinct], 2), np.concatenate([near[distinct], far[distinct]])
    option, listed = number_groups([owners, items])
    wins = np.bincount(option[: len(distinct)], minlength=len(listed))
    order = np.lexsort([-wins, owners[listed]])
    owners, items, wins = owners[listed][order], items[listed][order], wins[order]
    sizes = np.bincount(owners, minlength=len(rows))
    starts = np.cumsum(sizes) - sizes
    n_picks = np.minimum(np.bincount(owners[wins > 0], minlength=len(rows)), sizes - 1)
    ranked = wins[starts] > wins[starts + 1]

    form, examples = number_groups([sizes, n_picks, ranked])
    found = []
    for number, example in enumerate(examples):
        own = np.flatnonzero(form == number)
        second = items[starts[own, None] + np.arange(sizes[example])]
        first = np.repeat(anchor[rows[own], None], sizes[example], axis=1)
        found.append(
            Trials(first, second, votes[own], rows[own], int(n_picks[example]), bool(ranked[example]))
        )
    return found


def share_predicted(trials: Trials, closeness: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each trial, 1 if picking by `closeness` (of each option's pair) gives its whole answer, else 0.

    Where options tie, it is the chance of that when ties are broken at random.
    """
    scores = np.array(-closeness.T if trials.farthest else closeness.T, order="C")
    if not trials.ranked:
        scores[: trials.n_picks] = np.sort(scores[: trials.n_picks], axis=0)[::-1]
    share = np.ones(len(closeness))
    for pick in range(trials.n_picks):
        share *= credit(scores[pick:], 1 if trials.ranked else trials.n_picks - pick)
    return share
