import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

from dcomp import Comparisons, Hierarchy
from dcomp.models.hierarchy import four_al_distributed, tuning
from dcomp.models.hierarchy.four_al import four_al_tree
from dcomp.models.hierarchy.pair_votes import sum_pair_votes
from dcomp.models.hierarchy.passive import gram
from dcomp.models.hierarchy.start import Start
from tests.hierarchy.cases import blobs, index_in, random_case, space_of
from tests.killing import KillOnce

pytestmark = pytest.mark.usefixtures("untested_for_noise")

CASE = random_case(0, 24, 6000, init_sizes=(3,))


@pytest.mark.parametrize(
    "linkage", ["regraft", *(pytest.param(name, marks=pytest.mark.slow) for name in ("4al", "4kal"))]
)
def test_two_workers_give_the_tree_of_one_thread(client, linkage):
    with dask.config.set(scheduler="sync"):
        expected = Hierarchy(linkage, init=CASE.init).fit(CASE.table()).tree_
    assert Hierarchy(linkage, init=CASE.init).fit(CASE.table(npartitions=5)).tree_ == expected


@pytest.mark.slow
def test_the_shuffle_on_workers_gives_the_same_kernel(client):
    table = CASE.table(npartitions=5)
    start = Start.of(table.items)
    shuffled, whole = (gram(table, start, table.n_rows, block_rows=rows).compute() for rows in (3000, 10**6))
    assert np.array_equal(shuffled.matrix, whole.matrix)


@pytest.mark.parametrize("on_disk", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.slow
def test_map_reduce_merges_on_workers(client, on_disk):
    table = CASE.table(npartitions=3)
    start = Start.of(table.items)
    with index_in(on_disk=on_disk):
        merges = four_al_tree(table, start, task_rows=3000)
    assert np.array_equal(merges, four_al_tree(table, start))


def own_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.mark.slow
@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("victim", ["merge-clusters", "read-merged-rows"])
def test_a_killed_worker_does_not_change_4al(tmp_path, on_disk, victim):
    table = CASE.table(npartitions=6)
    start = Start.of(table.items)
    expected = four_al_tree(table, start)
    with own_cluster(2) as cluster, Client(cluster) as client, index_in(on_disk=on_disk):
        client.register_plugin(KillOnce({victim: 2}, tmp_path))
        assert np.array_equal(four_al_tree(table, start, task_rows=3000), expected)
    assert [path.name for path in tmp_path.iterdir()] == [victim]


@pytest.mark.slow
def test_a_lone_thread_makes_the_merges_and_the_caller_gets_no_change(monkeypatch):
    table = CASE.table(npartitions=3)
    start = Start.of(table.items)
    expected = four_al_tree(table, start)
    with own_cluster(1) as cluster, Client(cluster):
        monkeypatch.setattr(four_al_distributed, "apply_change", lambda *_: pytest.fail("in this process"))
        assert np.array_equal(four_al_tree(table, start, task_rows=3000), expected)


def test_summing_takes_tasks_in_proportion_to_partitions():
    one = Comparisons.from_array([[0, 1, 0, 2]], "quadruplet")
    many = Comparisons("quadruplet", one.items, one.partitions * 200)
    with dask.config.set(num_workers=16):
        total = sum_pair_votes(many, Start.of(many.items), far_sign=-1)
    assert len(total.__dask_graph__()) < 250
    assert total.compute().matrix.tolist() == [200, -200, 0]


def test_two_workers_give_the_groups_of_one_thread(client, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_UNPOOLED", 50)
    space = space_of(blobs([40, 40, 40], apart=8)[0])
    spread = Hierarchy(n_clusters="auto").fit(space)
    with dask.config.set(scheduler="sync"):
        alone = Hierarchy(n_clusters="auto").fit(space)
    assert (spread.tree_, spread.n_clusters_) == (alone.tree_, 3)
    assert spread.clusters_.equals(alone.clusters_)
