"""Finding the questions that were asked far more often than the others, without a shuffle.

A first pass adds each row's votes to one of 8,192 buckets, by a hash of its question. A much repeated question
makes its bucket stand out. Only then does a second pass count the questions of such buckets exactly.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table, fact
from dcomp.data.table.block import Block, Votes
from dcomp.data.table.first_pass import SampleKeys, bucket_numbers, sample_and_buckets
from dcomp.data.table.graph import map_blocks, sample_keys
from dcomp.data.table.groups import Groups
from dcomp.data.table.kinds import KINDS, n_options
from dcomp.data.table.operations.capping import largest_remainders
from dcomp.data.table.operations.conversions import with_row_per_answer
from dcomp.data.table.partition import Load, nodes
from dcomp.data.table.purposes import without_shared
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import Tally, ballots, number_groups, tally
from dcomp.errors import counted

Buckets = NDArray[np.bool_]

# A question is much repeated if it has this many votes, and this many times those of the usual question.
_LEAST_VOTES, _TIMES_THE_USUAL = 20, 10
_DEVIATIONS = 6
_ORDINARY_VOTES = 2**12
_MOST_OTHER_VOTES = 2**22


class Suspects(NamedTuple):
    """The buckets that stand out, and some others, from which to learn the usual question's votes."""

    full: Buckets
    ordinary: Buckets


class MuchRepeated(NamedTuple):
    """How many questions are much repeated, the ids and votes of the worst, and the usual question's votes."""

    n_questions: int
    kind: str
    ids: tuple[Any, ...]
    votes: int
    usual: int

    @property
    def limit(self) -> int:
        """The votes with which such a question would no longer stand out."""
        return 2 * self.usual + 2

    @property
    def scaled_down(self) -> str:
        return f"{counted(self.n_questions, 'much repeated question')} scaled down to {self.limit:,} votes"

    def __str__(self) -> str:
        question = KINDS[self.kind].about.format(*self.ids)
        others = f" ({self.n_questions:,} questions are far above that)" if self.n_questions > 1 else ""
        return (
            f"The question {question} has {self.votes:,} votes, where the usual question has {self.usual:,}{others}. "
            f"A much repeated question sways the results for its items. `cap_repeats={self.limit}` "
            "scales its votes down."
        )


def much_repeated(table: Table, buckets: Votes | None = None) -> MuchRepeated | None:
    """It takes a pass unless the buckets are given, and another if there are any. The table remembers."""
    if (rest := without_shared(table)) is not table:
        return much_repeated(rest)
    return fact(table, "repeats", partial(_search, table, buckets))


def _search(table: Table, buckets: Votes | None) -> MuchRepeated | None:
    asked = with_row_per_answer(table)
    if buckets is None and asked.first_pass:
        buckets = asked.first_pass.buckets
    elif buckets is None:
        keys = Shared(sample_keys(asked), "item-keys").node()
        parts = map_blocks(asked, "find-repeats", partial(_fill, asked.kind), keys)
        buckets = compute(tree_reduce("find-repeats", sum, parts), "Looking for repeats")
    suspects = find_suspects(np.asarray(buckets))
    counts = suspects and compute(count_suspects(asked, suspects), "Counting repeats")
    return judge(asked.kind, asked.items, sample_keys(asked), suspects, counts)


def find_suspects(buckets: Votes) -> Suspects | None:
    # The square root of a Poisson count has a deviation of a half. Evenly repeated questions give more.
    roots = np.sqrt(buckets)
    usual = np.median(roots)
    full = roots > usual + _DEVIATIONS * max(0.5, 1.48 * np.median(np.abs(roots - usual)))
    full &= buckets >= _LEAST_VOTES
    # The fullest first, as far as their other questions can be counted in one task.
    full[np.argsort(-buckets, kind="stable")[max(1, int(_MOST_OTHER_VOTES / (usual**2 + 1))) :]] = False
    others = np.where(full, 0, buckets)
    return Suspects(full, ~full & (others.cumsum() - others < _ORDINARY_VOTES)) if full.any() else None


def count_suspects(
    table: Table, suspects: Suspects | Delayed, groups: Any = None, carried: Sequence[str] = ()
) -> Delayed:
    """The ballots on the questions in the suspects' buckets, by group. If there are none, no block is loaded."""
    keys, wanted = (
        Shared(sample_keys(table), "item-keys").node(),
        suspects if isinstance(suspects, Delayed) else Shared(suspects, "repeat-buckets").node(),
    )
    parts = [
        task(
            "count-repeats",
            partial(_count, table.kind, each.load, carried),
            wanted,
            keys,
            groups,
            *nodes(each.inputs),
        )
        for each in table.partitions
    ]
    return tree_reduce("count-repeats", add_counts, parts)


def in_buckets(columns: Columns, kind: str, keys: SampleKeys, buckets: Buckets) -> NDArray[np.bool_]:
    """Which of these ballots are on a question of these buckets."""
    items = [column for name, column in columns.items() if name.startswith("item")]
    return buckets[bucket_numbers(Block(items), kind, keys)]


def judge(
    kind: str, items: pd.Index, keys: SampleKeys, suspects: Suspects | None, counts: Columns | None
) -> MuchRepeated | None:
    if suspects is None or counts is None:
        return None
    questions = votes_by_question({name: column for name, column in counts.items() if name != "label"})
    votes = questions.votes[:, 0]
    ordinary = votes[suspects.ordinary[bucket_numbers(Block(questions.items), kind, keys)]]
    # Where few buckets are ordinary, most questions are in full ones.
    usual = int(np.quantile(ordinary if ordinary.sum() >= _ORDINARY_VOTES else votes, 0.5, method="lower"))
    n_questions = int(_is_much(votes, usual).sum())
    ids = tuple(items[column[votes.argmax()]] for column in questions.items)
    return MuchRepeated(n_questions, kind, ids, int(votes.max()), usual) if n_questions else None


def before_and_after_cap(found: MuchRepeated, counts: Columns) -> tuple[Tally, Tally]:
    """The much repeated questions by group: as they are, and with their votes scaled down to the limit."""
    question = number_groups([column for name, column in counts.items() if name.startswith("item")])[0]
    much = _is_much(np.bincount(question, counts["votes"]), found.usual)[question]
    before = tally({name: column[much] for name, column in counts.items()}, n_options(found.kind))
    starts = np.arange(0, before.votes.size, before.votes.shape[1])
    kept = largest_remainders(before.votes.ravel(), starts, found.limit)
    return before, before._replace(votes=kept.reshape(before.votes.shape))


def _is_much(votes: NDArray[Any], usual: int) -> NDArray[np.bool_]:
    return votes >= max(_LEAST_VOTES, _TIMES_THE_USUAL * usual)


def _fill(kind: str, block: Block, keys: SampleKeys) -> Votes:
    return sample_and_buckets(block, kind, keys, 0.0)[1]


def _count(
    kind: str,
    load: Load,
    carried: Sequence[str],
    suspects: Suspects | None,
    keys: SampleKeys,
    groups: Groups | None,
    *inputs: Any,
) -> Columns | None:
    if suspects is None:
        return None
    block = load(carried, *inputs)
    block = block.take((suspects.full | suspects.ordinary)[bucket_numbers(block, kind, keys)])
    return add_counts([ballots(block, kind, groups.codes(block) if groups else None)])


def add_counts(parts: list[Columns | None]) -> Columns | None:
    """Ballots with one row for each question, group and option."""
    if not (present := [part for part in parts if part is not None]):
        return None
    joined = {name: np.concatenate([part[name] for part in present]) for name in present[0] if name != "key"}
    return tally(joined, int(joined["option"].max(initial=0)) + 1).as_ballots()


def votes_by_question(columns: Columns) -> Tally:
    return tally(columns | {"option": np.zeros(len(columns["votes"]), np.int8)}, 1)
