"""Estimators that a release pickled still open, and give what they gave then."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from tests.released.make_pickles import answers, labels, results

FOLDER = Path(__file__).with_name("released") / "0.1.0"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["tree", "hierarchy", "embedding", "classifier"])
def test_a_pickle_gives_the_same_results(name):
    fitted = unpickled(name)
    now, then = results(name, fitted), json.loads((FOLDER / "results.json").read_text())[name]
    # Its bound is an exponential, whose last bit depends on the processor.
    np.testing.assert_allclose(now.pop("history", []), then.pop("history", []), rtol=1e-12)
    assert now == then
    assert type(fitted).__name__ in repr(fitted)


@pytest.mark.parametrize("name", ["hierarchy", "embedding", "classifier"])
def test_a_pickled_estimator_has_every_parameter_of_today(name):
    assert clone(unpickled(name)).get_params() == unpickled(name).get_params()


def test_a_pickled_classifier_trains_on():
    model = unpickled("classifier")
    earlier = model.votes_.copy()
    model.set_params(n_rounds=90, warm_start=True).fit(answers(), labels())
    assert model.n_rounds_ == 90
    np.testing.assert_array_equal(model.votes_[:60], earlier)
