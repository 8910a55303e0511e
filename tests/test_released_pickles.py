"""What a release pickled or saved still opens, and gives what it gave then."""

import json
import pickle
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from sklearn.base import clone

import dcomp
from tests.released.make_pickles import FILES, RESUMED, answers, labels, results

RELEASED = Path(__file__).with_name("released")
PICKLES = sorted(f"{path.parent.name}/{path.stem}" for path in RELEASED.glob("*/*.pickle"))
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(autouse=True)
def _empty_store():
    yield
    if (memory := fsspec.filesystem("memory")).exists("/judged"):
        memory.rm("/judged", recursive=True)


def unpickled(name):
    return pickle.loads((RELEASED / f"{name}.pickle").read_bytes())


def gave(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


def tolerance_for(name):
    """The last bits of a number depend on the processor, and a space has single precision."""
    return 1e-5 if "space" in name else 1e-12


def assert_holds(now, then, tolerance, where=""):
    """Today may give more."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], tolerance, f"{where}/{key}")
    elif isinstance(then, list):
        for ours, theirs in zip(now, then, strict=True):
            assert_holds(ours, theirs, tolerance, where)
    else:
        assert now == (pytest.approx(then, tolerance, tolerance) if isinstance(then, float) else then), where


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_gives_the_same_results(name):
    thing = unpickled(name)
    assert_holds(results(thing), gave(name), tolerance_for(name))
    assert type(thing).__name__ in repr(thing)
    if hasattr(thing, "get_params"):
        assert clone(thing).get_params() == thing.get_params()


@pytest.mark.parametrize(("name", "kind"), FILES.items())
def test_a_file_gives_the_same_results(name, kind):
    then = gave(f"0b2c9b3/{Path(name).stem}")
    if kind == "TripletBoost":  # A model file holds the way that training went, but not why.
        del then["via_reason_"], then["parameters"]["via"]
    assert_holds(results(getattr(dcomp, kind).load(RELEASED / "0b2c9b3" / name)), then, tolerance_for(name))


@pytest.mark.parametrize("name", RESUMED)
def test_a_fit_resumes_from_a_checkpoint(name, tmp_path):
    copy, then = shutil.copy(RELEASED / "0b2c9b3" / f"{name}.checkpoint", tmp_path), gave(f"0b2c9b3/{name}")
    then.pop("via_reason_", None)
    assert_holds(results(RESUMED[name](copy)), then, tolerance=1e-2)


@pytest.mark.parametrize("release", ["043ff4c", "0b2c9b3"])
def test_a_pickled_classifier_trains_on(release):
    model = unpickled(f"{release}/classifier")
    earlier = model.votes_.copy()
    model.set_params(n_rounds=90, warm_start=True).fit(answers(), labels())
    assert model.n_rounds_ == 90
    np.testing.assert_array_equal(model.votes_[:60], earlier)
