import json

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dcomp
from dcomp.data.table import tally
from dcomp.models.evaluation import description, repeats
from dcomp.oracles import Points
from tests.reference import quality as naive
from tests.table.strategies import answers


@given(answers())
def test_the_figures_equal_their_definitions(drawn):
    found = dcomp.describe(drawn.table())
    votes = naive.votes_by_question(drawn.kind, drawn.rows, drawn.counts, drawn.groups)
    assert (found.rows, found.votes, found.questions) == (len(drawn.rows), sum(drawn.counts), len(votes))
    assert found.repeated_questions == sum(len(cast) > 1 for cast in votes.values())
    assert found.contradictions == sum(len({answer for _, answer in cast}) > 1 for cast in votes.values())
    assert found.agreement == pytest.approx(naive.agreement(votes))
    for item, count in found.per_item.answers.items():
        assert count == sum(votes for row, votes in zip(drawn.rows, drawn.counts, strict=True) if item in row)
    assert json.loads(json.dumps(found.to_dict()))["items"] == len(found.per_item)


@given(
    st.lists(st.lists(st.integers(0, 60), min_size=3, max_size=3, unique=True), min_size=1, max_size=25),
    st.integers(1, 9),
)
def test_components_equal_the_definition(rows, npartitions):
    found = dcomp.describe(dcomp.Comparisons.from_array(rows, "triplet", npartitions=npartitions))
    parts = [frozenset(items.index) for _, items in found.per_item.groupby("component")]
    assert set(parts) == naive.components(rows)
    assert parts == sorted(parts, key=len, reverse=True)
    assert found.components == len(parts)


@pytest.mark.parametrize("kind", ["triplet", "odd-one-out"])
def test_only_many_ordinary_repeats_give_a_ceiling(kind, monkeypatch):
    monkeypatch.setattr(description, "can_fit", lambda seen: False)
    oracle = Points(np.random.default_rng(0).lognormal(size=(40, 1)))
    once = oracle.sample(kind, 2000, random_state=1).to_array()

    def ceilings(rows):
        table = dcomp.Comparisons.from_array(rows, kind)
        signal, judged = dcomp.describe(table).signal, dcomp.evaluate(oracle, table).iloc[0]
        return (signal.ceiling, signal.ceiling_high), judged[["ceiling_low", "ceiling_high"]].isna().all()

    thrice = oracle.sample(kind, 400, flip=0.2, repeats=3).to_array()
    votes = naive.votes_by_question(kind, thrice.tolist(), [1] * len(thrice), [0] * len(thrice))
    assert ceilings(thrice) == (pytest.approx(naive.ceilings(votes)), False)
    few, contradicted = np.vstack([once, once[:10]]), np.vstack([once, once[:200, [2, 1, 0]]])
    if kind == "triplet":
        contradicted[2000:] = once[:200, [0, 2, 1]]
    assert ceilings(few) == ceilings(contradicted) == ((None, None), True)
    # Only close calls were repeated, and the counts by item predict the table better than their majority does.
    assert ceilings(np.vstack([once, *[contradicted[2000:2020], once[:20]] * 10]))[0] == (None, None)


@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "odd-one-out"])
@pytest.mark.slow
def test_a_full_table_has_full_coverage_and_a_thin_one_is_not_enough(kind):
    oracle = Points(np.random.default_rng(0).normal(size=(20 if kind == "quadruplet" else 30, 2)))
    full, thin = dcomp.describe(oracle.sample(kind, share=1)), dcomp.describe(oracle.sample(kind, 40))
    assert full.coverage == 1
    assert all(verdict.enough for verdict in full.enough.values())
    assert not any(verdict.enough for verdict in thin.enough.values())


@pytest.mark.slow
def test_a_large_table_is_sampled_on_worker_processes(client, monkeypatch):
    monkeypatch.setattr(description, "can_fit", lambda seen: False)  # A space has its own tests on workers.
    table = Points(np.random.default_rng(0).normal(size=(99, 2))).sample(
        "triplet", 50_000, repeats=2, flip=0.1, npartitions=4
    )
    with dask.config.set(scheduler="sync"):
        exact = dcomp.describe(table)
    assert (exact.questions, exact.agreement) == (50_000, pytest.approx(0.9**2 + 0.1**2, abs=0.01))
    monkeypatch.setattr(repeats, "MOST_ROWS_TO_SHUFFLE", 20_000)
    monkeypatch.setattr(tally, "ROWS_TO_TALLY_AT_ONCE", 10_000)
    sampled = dcomp.describe(table)
    assert sampled.examined_share == 0.2
    assert "about" in repr(sampled)
    assert (sampled.questions, sampled.agreement) == pytest.approx(
        (exact.questions, exact.agreement), rel=0.03
    )
    assert dcomp.describe(table, exact=True).to_dict() == exact.to_dict()
