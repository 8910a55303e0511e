"""A lazy result for each row joins its table's frame on the right rows, and with no shuffle."""

import dask
import numpy as np
import pandas as pd
import pytest
from dask.utils import key_split

import dcomp
from dcomp.data.table import shuffle
from tests.space.studies import questions, quick, table, triplets

ITEMS = ["anchor", "near", "far"]
ROWS = pd.DataFrame(
    triplets(np.random.default_rng(0).normal(size=(20, 2)), questions(20, 799), flip=0.1), columns=ITEMS
).assign(row=range(799))


def part(start, stop, npartitions=1):
    return dcomp.Comparisons.from_frame(ROWS[start:stop], "triplet", keep=["row"], npartitions=npartitions)


TABLES = {
    "whole": lambda: part(0, 799),
    "cut": lambda: part(0, 799).repartition(3),
    "joined": lambda: part(0, 799, 5).repartition(2),
    "unequal": lambda: dcomp.concat([part(0, 30), part(30, 700), part(700, 799)]),
    "some empty": lambda: part(0, 799, 4).where(["row>250", "row<500"]),
    "all empty": lambda: part(0, 799, 2).where(["row>500", "row<250"]),
    "filtered": lambda: part(0, 799, 3).filter("row", [1, 2, 798]),
    "sampled and held": lambda: part(0, 799, 3).sample(0.5).persist(),
    "mapped": lambda: part(0, 799, 3).map_partitions(lambda rows: rows[rows["row"] % 3 > 0][::-1]),
}


@pytest.fixture(scope="module")
def space():
    return quick(n_components=2).fit(table(ROWS[ITEMS].to_numpy()))


@pytest.fixture(scope="module")
def expected(space):
    """Each row's probability, from one partition and with no join."""
    return space.predict_proba(part(0, 799)).compute().to_numpy()


@pytest.fixture(params=["threads", "cluster"])
def _either_scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@pytest.mark.usefixtures("_either_scheduler")
@pytest.mark.parametrize("name", TABLES)
def test_probabilities_and_codes_join_the_frame(name, space, expected):
    answers = TABLES[name]()
    joined = answers.to_frame().assign(p=space.predict_proba(answers), same=answers.frame["row"])
    steps = {key_split(key) for key in joined.optimize(fuse=False).__dask_graph__()}
    assert not [step for step in steps if "shuffle" in step or "repartition" in step]
    found = joined.compute()
    assert found.index.is_unique
    assert len(found) == answers.n_rows
    np.testing.assert_array_equal(found[ITEMS], ROWS[ITEMS].to_numpy()[found["row"]])
    np.testing.assert_array_equal(found["same"], found["row"])
    np.testing.assert_allclose(found["p"], expected[found["row"]], rtol=1e-5)


def test_other_ways_to_join(space, expected):
    import dask.dataframe as dd

    answers = TABLES["unequal"]()
    frame, p = answers.to_frame(), space.predict_proba(answers)
    in_memory, assigned = p.compute(), frame.assign(probability=p)
    everything = {
        "join": frame.join(p.to_frame()),
        "concat": dd.concat([frame, p], axis=1),
        "columns": assigned[["row", "probability"]],
        "held": frame.persist().assign(probability=p),
        "regrouped": frame.repartition(npartitions=2).assign(probability=p),
        "pandas": frame.compute().assign(probability=in_memory),
        "mapped": answers.map_partitions(lambda rows: rows.join(in_memory)).to_frame(),
    }
    some = {
        "mask": (frame[p < 0.5].join(p.to_frame()), np.flatnonzero(expected < 0.5)),
        "filter": (assigned[assigned["probability"] < 0.5], np.flatnonzero(expected < 0.5)),
        "partition": (assigned.partitions[1], np.arange(30, 700)),
    }
    for way, (lazy, rows) in ({way: (each, ROWS["row"]) for way, each in everything.items()} | some).items():
        (found,) = dask.compute(lazy)
        np.testing.assert_array_equal(found["row"], rows, way)
        np.testing.assert_allclose(found["probability"], expected[rows], rtol=1e-5, err_msg=way)


def test_shuffled_rows_have_one_order_however_they_arrive(monkeypatch):
    """Or a frame that was computed earlier would get other rows' values."""
    deliver = shuffle._deliver
    answers = part(0, 799, 4).where("row>=0")
    first = answers.cap_repeats(5).to_frame().compute()
    monkeypatch.setattr(shuffle, "_deliver", lambda packed, *rest: deliver(packed[::-1], *rest))
    pd.testing.assert_frame_equal(answers.cap_repeats(5).to_frame().compute(), first)


def test_a_tables_frame_is_cut_evenly_when_it_is_read_again():
    again = dcomp.Comparisons.from_frame(part(0, 400).to_frame(), "triplet", npartitions=4)
    assert again.frame.map_partitions(len).compute().tolist() == [100] * 4
