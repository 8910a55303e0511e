from itertools import combinations

import dask
import numpy as np
import pytest
from hypothesis import given, settings

from dcomp import Comparisons
from dcomp.data.table import cache
from dcomp.datasets import make_planted
from dcomp.models.hierarchy import four_al_distributed
from dcomp.models.hierarchy.four_al import four_al_tree
from dcomp.models.hierarchy.kernels import epoch
from dcomp.models.hierarchy.start import Start
from tests.hierarchy.cases import cases, index_in, random_case
from tests.reference import trees as naive

pytestmark = pytest.mark.filterwarnings("ignore::dcomp.errors.DcompWarning")


@pytest.mark.slow
@pytest.mark.parametrize("on_disk", [False, True])
@settings(max_examples=10)
@given(case=cases())
def test_map_reduce_merges_follow_the_definition(on_disk, case):
    table = case.table(npartitions=3)
    start = Start.of(table.items, case.init)
    with index_in(on_disk=on_disk):
        tree = start.tree(four_al_tree(table, start, task_rows=0))
    assert case.merges_after_init(tree) == naive.agglomerate(
        naive.four_al_score(case.rows), case.n, case.init
    )


@pytest.fixture
def steps(monkeypatch):
    """One entry for each merge that is made as a map-reduce."""
    made, real = [], four_al_distributed._map_reduce
    monkeypatch.setattr(
        four_al_distributed, "_map_reduce", lambda *arguments: made.append(1) or real(*arguments)
    )
    return made


@pytest.mark.parametrize(("task_rows", "expected"), [(0, 38), (990, 30), (10**6, 0)])
def test_the_switch_between_stages_keeps_the_tree(steps, task_rows, expected):
    case = random_case(0, 40, 5000)
    start = Start.of(case.table().items)
    whole = four_al_tree(case.table(), start)
    assert np.array_equal(four_al_tree(case.table(npartitions=9), start, task_rows=task_rows), whole)
    # Ten clusters have 990 different rows, and two have none.
    assert len(steps) == expected


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_index_that_fits_one_worker_needs_no_map_reduce(steps, on_disk):
    case = random_case(0, 40, 5000)
    table, start = case.table(npartitions=3), Start.of(case.table().items)
    with index_in(on_disk=on_disk):
        found = four_al_tree(table, start, task_rows=990, index_bytes=10**6)
    assert np.array_equal(found, four_al_tree(table, start))
    assert not steps


@pytest.mark.parametrize("task_rows", [0, None])
def test_rescaling_and_contracting_early_change_nothing(monkeypatch, task_rows):
    case = random_case(1, 24, 900, init_sizes=(3, 2))
    table = case.table(npartitions=2)
    start = Start.of(table.items, case.init)
    expected = four_al_tree(table, start)
    monkeypatch.setattr(epoch, "RESCALE_AFTER", 2)
    monkeypatch.setattr(epoch, "REREAD_LIMIT", 0)
    assert np.array_equal(four_al_tree(table, start, task_rows=task_rows), expected)


def test_each_merge_is_a_maximum_within_the_rounding_bound():
    case = random_case(2, 9, 150, most_votes=6 * 10**8)
    table, score = case.table(), naive.four_al_score(case.rows)
    start = Start.of(table.items)
    shown = np.zeros((9, 9))
    for a, b, c, d, votes in case.rows:
        np.add.at(shown, ([a, b, c, d], [b, a, d, c]), votes)
    # In units of W times K (K - 1) / 2: the slack, and as much again for the rounding itself.
    bound = 4 * shown.max() * sum(row[4] for row in case.rows) / 2**62
    clusters = {frozenset([i]) for i in range(9)}
    for made in naive.clusters_made(start.tree(four_al_tree(table, start)).linkage):
        scores = {p | q: score(p, q, clusters) for p, q in combinations(clusters, 2)}
        assert (max(scores.values()) - scores[made]) * len(scores) <= bound
        clusters = {cluster for cluster in clusters if not cluster < made} | {made}


def test_huge_clusters_keep_their_weight():
    # Two lone items set the first scale, at which a pair of the large clusters would weigh nothing.
    size, votes = 20_000, 2 * 10**9
    a, b, c, d = 2 + size * np.arange(4)
    rows = [[0, 1, 0, a]] * 40 + [[0, a, 0, b]] * 5 + [[c, d, b, c]]
    table = Comparisons.from_array(rows, "quadruplet", counts=[votes] * 46, items=range(4 * size + 2))
    start = Start.of(table.items, [range(first, first + size) for first in (a, b, c, d)])
    assert four_al_tree(table, start)[:3].tolist() == [[0, 1], [6, 2], [4, 5]]


def test_a_merge_reads_only_its_clusters_bytes(monkeypatch, tmp_path):
    oracle, _ = make_planted(levels=2, cluster_size=12)
    table = oracle.sample("quadruplet", 20_000, npartitions=2)
    start, read = Start.of(table.items), []
    fetch, merge = cache.read_ranges, epoch.Epoch.merge_next

    def counting(filesystem, path, starts, ends):
        if read:
            read[-1] += sum(ends) - sum(starts)
        return fetch(filesystem, path, starts, ends)

    monkeypatch.setattr(cache, "read_ranges", counting)
    monkeypatch.setattr(epoch.Epoch, "merge_next", lambda *arguments: read.append(0) or merge(*arguments))
    with dask.config.set({"dcomp.scratch": str(tmp_path), "scheduler": "sync"}), index_in(on_disk=True):
        tree = start.tree(four_al_tree(table, start, task_rows=15_000))
    appearances = np.bincount(table.frame.compute().to_numpy().ravel())
    for made, count in zip(naive.clusters_made(tree.linkage)[:25], read, strict=False):
        assert count == 8 * appearances[list(made)].sum() + 2 * 16 * len(made)
    assert not list(tmp_path.iterdir())
