"""Preparing a table or an oracle, once, so that each round can look up the answers on its pair."""

from __future__ import annotations

import contextlib
import hashlib
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared, keep
from dcomp.data.oracles.active import Active
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.cache import Cache, cache_parts
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError
from dcomp.models.boosting import tuning
from dcomp.models.boosting.class_labels import LabelledItems, lots
from dcomp.models.boosting.oracle_answers import OracleAnswers
from dcomp.models.boosting.pair_index import build_index
from dcomp.models.boosting.shards import gather_shards, most_rows, shard_count
from dcomp.models.boosting.sort_keys import MAX_LABELLED_ITEMS, OWNER_SHIFT, training_keys
from dcomp.models.boosting.space_answers import SpaceAnswers, digest_of
from dcomp.models.space.posterior import Posterior

_MOST_BYTES_PER_ROW = 24  # of an index in which each row has a pair to itself
_PROBED_PAIRS = 16
_TITLE = "Arranging by pair"


@dataclass(frozen=True)
class IndexedAnswers:
    """Where the rounds get their answers.

    Attributes:
        source: a task that holds an oracle or a whole index, or else the cache of an index in several shards.
        owners: the training items under which an answered pair is filed.
        checksum: stands for the answers, so that a checkpoint of other answers is refused.
        inputs: what the index was built from. Dask needs it again if a worker is lost.
        n_anchors: the training items, the validation items and, in a table, some probes: other items, by which
            a trial sees whether those have answers too.
        n_answers: a table's distinct answers that the rounds can use.
    """

    source: Delayed | Cache
    owners: NDArray[np.int32]
    checksum: str
    inputs: Shared
    n_anchors: int
    n_answers: int | None = None


@contextlib.contextmanager
def indexed_by_pair(
    source: Comparisons | Oracle, training: LabelledItems, validation: LabelledItems
) -> Iterator[IndexedAnswers]:
    """Index the answers. Anchors are numbered by position: the training items, then the validation items."""
    anchors = np.concatenate([training.codes, validation.codes])
    if len(anchors) > MAX_LABELLED_ITEMS:
        raise InputError(
            f"Training takes up to {MAX_LABELLED_ITEMS:,} labelled items, not {len(anchors):,}. Use a sample."
        )
    if isinstance(source, Comparisons):
        others = np.setdiff1d(np.arange(len(source.items), dtype=np.int32), anchors)
        n_probes = min(tuning.PROBED_ITEMS, MAX_LABELLED_ITEMS - len(anchors))
        anchors = np.append(anchors, others[np.argsort(lots(source.items[others], 0))[:n_probes]])
        with contextlib.ExitStack() as cleanup:
            yield _index_table(source.to_kind("triplet"), training, anchors, cleanup)
        return
    asked = Shared((source, anchors, training.codes), "source")
    (oracle_answers,) = keep([task("prepare-oracle", _prepare_oracle, asked.node())], "Preparing the oracle")
    # Probing would spend an active oracle's budget.
    checksum = (
        ""
        if isinstance(source, Active)
        else compute(task("probe-oracle", _probe, oracle_answers, len(training.codes)))
    )
    yield IndexedAnswers(
        oracle_answers, np.arange(len(training.codes), dtype=np.int32), checksum, asked, len(anchors)
    )


def indexed_in_space(
    posterior: Posterior, training: LabelledItems, validation: LabelledItems, seed: int
) -> IndexedAnswers:
    answers = SpaceAnswers(posterior, training, validation, seed)
    inferred, owners = Shared(answers, "answers"), np.arange(len(training.codes), dtype=np.int32)
    places = answers.anchors
    return IndexedAnswers(inferred.node(), owners, digest_of(places), inferred, len(places.means))


def _prepare_oracle(arguments: tuple[Any, ...]) -> OracleAnswers:
    return OracleAnswers(*arguments)


def _probe(oracle_answers: OracleAnswers, n_training: int) -> str:
    """Tell one oracle from another by its answers on a few pairs."""
    firsts = np.unique(np.linspace(0, n_training - 2, _PROBED_PAIRS).astype(np.int32))
    digest = hashlib.sha256()
    for _, answers in oracle_answers.answers(np.column_stack([firsts, firsts + 1])):
        digest.update(answers.anchors.astype("<i4").tobytes())
    return digest.hexdigest()


def _index_table(
    table: Comparisons, training: LabelledItems, anchors: NDArray[np.int32], cleanup: contextlib.ExitStack
) -> IndexedAnswers:
    n_training, label_sets = len(training.codes), training.label_sets()
    places, sets_by_code = np.full((2, len(table.items)), -1, np.int32)
    places[anchors] = np.arange(len(anchors))
    sets_by_code[training.codes] = label_sets
    lookups = Shared((places, sets_by_code), "places")
    n_shards = shard_count(table)
    shards = gather_shards(table, training_keys, lookups, n_shards, OWNER_SHIFT)

    n_bytes = most_rows(table) * _MOST_BYTES_PER_ROW if n_shards > 1 else 0
    index = cleanup.enter_context(
        cache_parts(shards, "arrange-by-pair", build_index, n_training, n_bytes=n_bytes, title=_TITLE)
    )
    directories = compute(index.map("list-pairs", operator.getitem, "directory"), _TITLE)

    n_answers = sum(directory.n_answers for directory in directories)
    owners = np.sort(np.concatenate([directory.owners for directory in directories]))
    checksum = str(sum(directory.checksum for directory in directories) % 2**64)
    return IndexedAnswers(
        index.held[0] if n_shards == 1 else index, owners, checksum, lookups, len(anchors), n_answers
    )


def shortage(n_answers: int, training: LabelledItems) -> str | None:
    """What to say if the answers are too few to learn from. Having none is refused."""
    n_items = len(training.codes)
    if n_answers == 0:
        raise InputError(
            f"No triplet puts one of the {n_items:,} training items against two others whose labels differ, "
            "so there is nothing to learn from. Label more items, or collect comparisons among the labelled ones."
        )
    # Only pairs whose labels differ were kept, so that share of the threshold applies.
    differing = 2 * training.differing_pairs() / (n_items * (n_items - 1))
    needed = n_items * math.sqrt(n_items)
    if n_answers < differing * needed:
        return (
            f"Too few triplets: there are about {n_answers / differing:,.0f} distinct ones among the "
            f"{n_items:,} training items. Under about N sqrt(N) = {needed:,.0f}, expect little better than "
            "guessing. Collect more comparisons among the labelled items."
        )
    return None
