"""What judges answers, or plans more of them, takes their space and searches for no other."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.models.evidence.facts import Evidence
from dcomp.models.space.fitting import front
from dcomp.oracles import Points


def survey(flip, seed=0):
    points = Points(np.random.default_rng(0).normal(size=(25, 2)))
    table = points.sample("triplet", 2400, flip=flip, random_state=seed)
    frame = pd.DataFrame(table.to_array(), columns=["anchor", "near", "far"])
    return dcomp.Comparisons.from_frame(frame.assign(rater=frame.index % 6), rater="rater")


@pytest.fixture(scope="module")
def evidence():
    evidence = Evidence(survey(0.1))
    evidence.space()
    return evidence


def test_a_given_space_gives_the_same_results_without_a_search(evidence, monkeypatch):
    table, space = evidence.table, evidence.space()
    described = dcomp.describe(table)
    monkeypatch.setattr(front, "Search", None)
    assert described.signal.accuracy == space.held_out_["accuracy"]
    assert (
        dcomp.describe(table, space=space).to_dict()
        == dcomp.describe(evidence).to_dict()
        == described.to_dict()
    )
    for plan in dcomp.plan(table, space=space), dcomp.plan(evidence):
        assert plan.at(2 * plan.answers)["accuracy"][0] == pytest.approx(described.curve.at(2))
    assert dcomp.ask(evidence, n_questions=20).equals(dcomp.ask(table, n_questions=20, space=space))
    assert dcomp.compare(evidence, "rater", n_permutations=19).space.n_components_ == space.n_components_
    assert len(dcomp.rater_quality(evidence)) == 6


@pytest.mark.parametrize(("flip", "seed", "verdict"), [(0.5, 0, "no"), (0.25, 0, "yes"), (0.25, 1, "yes")])
def test_a_space_of_other_answers_does_not_vouch_for_these(evidence, flip, seed, verdict, monkeypatch):
    """With the seed 0, the questions are those that the space was fitted to."""
    monkeypatch.setattr(front, "Search", None)
    signal = dcomp.describe(survey(flip, seed), space=evidence.space()).signal
    assert signal.verdict == verdict
    assert 0.92 - flip < signal.accuracy < 1.03 - flip


def test_a_plan_takes_a_space_only_with_its_pilot(evidence):
    with pytest.raises(dcomp.InputError, match="goes with the answers of a pilot"):
        dcomp.plan(items=10, space=evidence.space())
