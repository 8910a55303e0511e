"""With the extra terms off, the scores are those of choix, evalica and statsmodels."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from benchmarks.public_preferences import lightfields, llmfao, ruddit
from tests.reference.scales import mlds_design
from tests.scales.studies import PLAIN, by_item, quietly

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:Skipped")]


def test_votes_with_ties_give_the_scores_of_evalica(shared):
    import evalica

    frame = pd.read_csv(shared / "data" / "preferences" / "llmfao.csv.gz")
    winners = frame["winner"].map(
        {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    )
    theirs = np.log(
        evalica.bradley_terry(frame["left"], frame["right"], winners, tolerance=1e-12, limit=10**4).scores
    )
    ours = dcomp.Scale(**PLAIN).fit(llmfao(shared / "data")).scores_["score"]
    assert (ours - theirs + theirs.mean()).abs().max(skipna=False) < 1e-6


def test_each_scene_gives_the_scores_of_choix(shared):
    import choix

    answers = lightfields(shared / "data")
    ours = by_item(quietly(answers, by="scene", **PLAIN))["score"]
    for scene, rows in answers.to_frame().compute().groupby("scene"):
        pairs = np.column_stack([ours[scene].index.get_indexer(rows[name]) for name in ("winner", "loser")])
        theirs = choix.ilsr_pairwise(len(ours[scene]), pairs.tolist(), max_iter=1000, tol=1e-10)
        np.testing.assert_allclose(ours[scene], theirs, atol=1e-5)


def test_best_worst_trials_give_the_scores_of_choix_for_their_pairs(shared):
    """Some items only won or only lost, so both fits get the same prior. choix's own solver needs a dense matrix."""
    from choix.opt import PairwiseFcts

    answers = ruddit(shared / "data")
    ours = by_item(quietly(answers, **PLAIN | {"prior_weight": 0.05}))["score"].to_numpy()
    pairs = answers.frame[["winner", "loser"]].compute().to_numpy()
    # A pair of a best-worst trial of four counts for 5/9 of an answer, and choix's penalty has no half.
    theirs = PairwiseFcts(pairs.tolist(), 0.05 * 9 / 5 / 2)
    # The penalty alone curves the objective by twice itself, so the optimum lies no farther away than this.
    assert np.linalg.norm(theirs.gradient(ours)) / (0.05 * 9 / 5) < 1e-4


@pytest.mark.parametrize("name", ["kk1", "kktriad"])
def test_a_difference_scale_and_its_errors_are_those_of_a_probit_regression(shared, name):
    import statsmodels.api as sm

    frame = pd.read_csv(path := shared / "data" / "mlds" / f"{name}.csv")
    design, family = (
        mlds_design(frame.drop(columns="resp").to_numpy() - 1),
        sm.families.Binomial(sm.families.links.Probit()),
    )
    theirs = sm.GLM(frame["resp"], design, family=family).fit(tol=1e-13)
    ours = dcomp.Scale().fit(dcomp.read(path)).scores_.iloc[1:]
    np.testing.assert_allclose(ours["score"], theirs.params, atol=2e-5)
    np.testing.assert_allclose(ours[["low", "high"]], theirs.conf_int(), atol=1e-3)
