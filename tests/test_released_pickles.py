"""What a release pickled or saved still opens, and gives what it gave then."""

import copy
import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.base import clone

import dcomp
import dcomp.migrations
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
    then = json.loads((RELEASED / f"{name}.json").read_text())
    if name.endswith("unfitted"):  # A classifier gave a reason for its way before it had gone any.
        then.pop("via_reason_", None)
    if name.endswith("nonnegative"):  # Its neighbours went by the dot product, which has a test of its own.
        del then["similar"]
    return then


def forget_raters(then):
    """A classifier that is trained or written today keeps no raters in its space."""
    if "classes_" in then and then.get("space_"):
        then["space_"]["raters_"] = None
        del then["space_"]["predict_proba"]  # It went by the raters' lapse rates.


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


class Recording(pickle.Unpickler):
    def find_class(self, module, name):
        self.named.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("name", [name for name in PICKLES if not name.endswith("draw")])
def test_a_new_pickle_names_only_the_loader_and_gives_the_same_results(name):
    reader, then = Recording(io.BytesIO(pickle.dumps(unpickled(name)))), gave(name)
    reader.named = set()
    forget_raters(then)
    assert_holds(results(reader.load()), then, tolerance_for(name))
    assert {each for each in reader.named if each.startswith("dcomp")} == {"dcomp.migrations.blank"}


class Tagged(dcomp.Space):
    pass


def test_a_subclass_keeps_its_class_and_its_attributes():
    space = Tagged.load(RELEASED / "0b2c9b3/space.space").set_params(warm_start=True)
    space.notes = {"of": space}
    again = pickle.loads(pickle.dumps(space))
    assert (type(again), again.warm_start) == (Tagged, True)
    assert again.notes["of"] is again
    assert again.embedding_.equals(space.embedding_)
    assert copy.copy(space).items is space.items


def test_a_pickle_of_a_newer_format_is_refused():
    with pytest.raises(dcomp.InputError, match="format 2, from a newer dcomp"):
        dcomp.Space().__setstate__({"dcomp pickle format": 2})


def test_old_pickles_open_after_their_packages_move(tmp_path):
    """In a package that has only the migrations and one class, which is on another floor."""
    (tmp_path / "dcomp/models").mkdir(parents=True)
    source = Path(dcomp.migrations.__file__).read_text()
    files = {
        "__init__.py": "from dcomp import migrations; migrations.find_former_modules()",
        "migrations.py": "\n".join(
            "InputError = ValueError" if line.startswith("from dcomp") else line
            for line in source.splitlines()
        )
        + "\nMOVED += [('dcomp.models.embedding', 'dcomp.models'), ('dcomp.models.estimator', 'dcomp.models.plane')]",
        "models/plane.py": "class Embedding: pass",
    }
    for name, text in files.items():
        (tmp_path / "dcomp" / name).write_text(text)
    program = (
        "import pickle, sys; found = pickle.load(sys.stdin.buffer); print(found.__module__, found.method)"
    )
    content = (RELEASED / "043ff4c/embedding-unfitted.pickle").read_bytes()
    done = subprocess.run(
        [sys.executable, "-S", "-c", program], input=content, cwd=tmp_path, capture_output=True
    )
    assert done.stdout.split() == [b"dcomp.models.plane", b"soe"], done.stderr


@pytest.mark.parametrize(("name", "kind"), FILES.items())
def test_a_file_gives_the_same_results(name, kind):
    then = gave(f"0b2c9b3/{Path(name).stem}")
    if kind == "TripletBoost":  # A model file holds the way that training went, but not why.
        del then["via_reason_"], then["parameters"]["via"]
    assert_holds(results(getattr(dcomp, kind).load(RELEASED / "0b2c9b3" / name)), then, tolerance_for(name))


@pytest.mark.parametrize("name", ["resumed-space", "midway-space"])
def test_a_space_goes_on_from_a_checkpoint_of_format_1(name, tmp_path, monkeypatch):
    """One was written before the first step. The other has fits, and so spares the race."""
    if name == "midway-space":
        monkeypatch.setattr("dcomp.models.space.fitting.search.Search._race", None)
    path = shutil.copy(RELEASED / f"0b2c9b3/{name}.checkpoint", tmp_path)
    space, then = RESUMED["resumed-space"](path), gave("0b2c9b3/resumed-space")
    assert procrustes(then["embedding_"]["values"], space.embedding_)[2] < 0.01


@pytest.mark.parametrize("name", [name for name in RESUMED if name != "resumed-space"])
def test_a_fit_resumes_from_a_checkpoint(name, tmp_path):
    path, then = shutil.copy(RELEASED / "0b2c9b3" / f"{name}.checkpoint", tmp_path), gave(f"0b2c9b3/{name}")
    then.pop("via_reason_", None)
    forget_raters(then)
    if "lapse_" in then:  # A fit that ends today estimates the share of guesses.
        del then["lapse_"], then["raters_"]
    assert_holds(results(RESUMED[name](path)), then, tolerance=1e-2)


@pytest.mark.parametrize("release", ["043ff4c", "0b2c9b3"])
def test_a_pickled_classifier_trains_on(release):
    model = unpickled(f"{release}/classifier")
    earlier = model.votes_.copy()
    model.set_params(n_rounds=90, warm_start=True).fit(answers(), labels())
    assert model.n_rounds_ == 90
    np.testing.assert_array_equal(model.votes_[:60], earlier)


def test_the_matrix_holds_the_dot_products_that_similar_gave():
    name = "0b2c9b3/space-nonnegative"
    matrix, then = unpickled(name).similarity_matrix(), json.loads((RELEASED / f"{name}.json").read_text())
    items, _, neighbors, products = zip(*then["similar"]["values"], strict=True)
    assert [matrix.loc[pair] for pair in zip(items, neighbors, strict=True)] == pytest.approx(
        products, abs=1e-5
    )
