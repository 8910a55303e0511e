"""A space starts at its features' geometry, and the answers move it as far as they justify."""

import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import dcomp
from dcomp.data.io.readers import large_features
from dcomp.data.table import feature_parts
from dcomp.models.space.geometry.bending import Bending
from dcomp.models.space.likelihood import choices_of
from tests.reference.features import changed_log_loss
from tests.space.studies import accuracy, questions, quick, table, triplets

N_ITEMS = 200
# People go by three of the hidden dimensions. The features hold all thirty alike.
HIDDEN = np.random.default_rng(0).normal(size=(N_ITEMS + 100, 30))
SEEN = HIDDEN[:, :3]
ALL_FEATURES = HIDDEN @ np.linalg.qr(np.random.default_rng(1).normal(size=(40, 30)))[0].T + 0.5
FEATURES = ALL_FEATURES[:N_ITEMS]
FIXTURES = Path(__file__).parent / "fixtures"


def answers(n_rows, flip=0.1, seed=0, points=SEEN[:N_ITEMS]):
    return table(triplets(points, questions(len(points), n_rows, seed), flip))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="module")
def fresh():
    return answers(4000, flip=0, seed=9)


@pytest.fixture(scope="module")
def alone():
    return dcomp.Space().fit(None, FEATURES)


@pytest.fixture(scope="module")
def bent():
    return quick().fit(answers(1500), FEATURES)


def test_without_answers_embeddings_keep_their_centred_cosines(alone):
    centred = unit(FEATURES - FEATURES.mean(axis=0))
    np.testing.assert_allclose(2 * alone.similarity_matrix(), centred @ centred.T, atol=1e-5)
    nearest = np.argsort(-centred @ centred.T)[:, 1]
    assert alone.similar(top=1)["neighbor"].tolist() == nearest.tolist()
    assert not alone.found_signal_
    assert alone.dimensions_["share"].is_monotonic_decreasing


def test_without_answers_a_few_features_keep_their_distances():
    points = SEEN * [3, 1, 0.1]
    ratios = pdist(dcomp.Space().fit(None, points).embedding_) / pdist(points)
    assert ratios.std() < 1e-4 * ratios.mean()
    assert dcomp.Space(2).fit(None, points).n_components_ == 2


def test_a_few_answers_improve_the_features(alone, bent, fresh):
    assert accuracy(alone, fresh) < 0.62
    assert accuracy(bent, fresh) > 0.8
    assert bent.well_answered_.all()


def test_features_give_structure_to_four_answers_an_item(fresh):
    assert accuracy(quick().fit(answers(800), FEATURES), fresh) > 0.8


def test_coin_flips_leave_the_geometry_and_predict_chance(alone, fresh):
    with pytest.warns(dcomp.DcompWarning, match="left the features' geometry as it was"):
        space = quick().fit(answers(1500, flip=0.5), FEATURES)
    np.testing.assert_allclose(pdist(space.embedding_), pdist(alone.embedding_), atol=1e-5)
    assert space.similar(top=3)["neighbor"].equals(alone.similar(top=3)["neighbor"])
    assert space.predict_proba(fresh).compute().std() < 0.03


def test_a_shift_or_a_factor_changes_nothing(alone, bent):
    moved = FEATURES * 1e-4 + np.linspace(-300, 300, 40)
    np.testing.assert_allclose(dcomp.Space().fit(None, moved).embedding_, alone.embedding_, atol=1e-3)
    again = quick().fit(answers(1500), moved)
    assert np.corrcoef(pdist(again.embedding_), pdist(bent.embedding_))[0, 1] > 0.999


def test_the_linear_map_and_the_space_place_unseen_items(bent):
    rows = triplets(SEEN[N_ITEMS:], questions(100, 3000))
    weights, offset = bent.linear_map_
    mapped, placed = ALL_FEATURES[N_ITEMS:] @ weights + offset, bent.transform(None, ALL_FEATURES[N_ITEMS:])
    anchor, near, far = (placed.to_numpy()[column] for column in rows.T)
    assert np.mean(np.square(anchor - near).sum(axis=1) < np.square(anchor - far).sum(axis=1)) > 0.72
    assert np.mean(np.sum(mapped[rows[:, 0]] * (mapped[rows[:, 1]] - mapped[rows[:, 2]]), axis=1) > 0) > 0.68


def test_transform_returns_every_row_and_extend_refuses_to_guess(alone, bent):
    new = np.random.default_rng(2).normal(size=(500, 40))
    placed = bent.transform(features=new)
    assert placed.index.tolist() == list(range(500))
    np.testing.assert_allclose(bent.transform(features=new[7:9]), placed[7:9], atol=1e-5)
    np.testing.assert_allclose(alone.transform(features=FEATURES), alone.embedding_, atol=1e-5)
    for call in (lambda: bent.extend(features=new), lambda: bent.transform(answers(10), new)):
        with pytest.raises(dcomp.InputError, match="knows the items 0, 1, 2 and 5 more with other features"):
            call()
    assert len(bent.extend(features=ALL_FEATURES).items) == len(ALL_FEATURES)


def test_answers_place_a_new_item_among_those_that_only_features_place():
    space = dcomp.Space().fit(None, SEEN[:N_ITEMS])
    about = table(triplets(SEEN, questions(N_ITEMS, 150, anchors=[250])))
    places = space.extend(about).embedding_.to_numpy()
    distances = [
        np.linalg.norm(each[:N_ITEMS] - each[at], axis=1) for each, at in [(places, -1), (SEEN, 250)]
    ]
    assert np.corrcoef(distances)[0, 1] > 0.85


def test_the_file_and_the_pickle_keep_everything(alone, bent, tmp_path):
    for space in (alone, bent):
        space.save(tmp_path / "a.space")
        for other in (dcomp.Space.load(tmp_path / "a.space"), pickle.loads(pickle.dumps(space))):
            assert other.transform(None, ALL_FEATURES).equals(space.transform(None, ALL_FEATURES))
            assert other.deviations_.equals(space.deviations_)
            np.testing.assert_array_equal(other.linear_map_.weights, space.linear_map_.weights)


def test_a_stored_space_with_a_geometry_places_items_as_it_did():
    space = dcomp.Space.load(FIXTURES / "format2_geometry.space")
    expected = np.loadtxt(FIXTURES / "format2_geometry.txt")
    np.testing.assert_allclose(space.transform(None, np.eye(5)), expected, atol=1e-5)


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize(
    ("kind", "width"), [("triplet", 5), ("quadruplet", 4), ("odd-one-out", 3), ("most-central", 3)]
)
def test_the_change_has_the_loss_and_gradient_of_its_definition(kind, width, spherical):
    generator = np.random.default_rng(0)
    codes = np.argsort(generator.random((40, 90)), axis=1)[:, :width]
    codes[::3, 4:] = -1
    choices = choices_of(kind, codes, generator.random(40))
    points, design = (
        generator.normal(0, 0.12, (90, 70)).astype("f4"),
        generator.normal(size=(90, 6)).astype("f4"),
    )
    bending, axes = Bending.of(choices, design, points, spherical=spherical)
    weights, step = generator.normal(0, 0.03, (2, 6, len(axes))).astype("f4")

    def naive(at):
        return changed_log_loss(choices, points.astype(float), design @ at @ axes, spherical, 3.0, 0.2)

    loss, gradient = bending.loss(weights, 3.0, 0.2)
    assert loss == pytest.approx(naive(weights), rel=1e-4)
    slope = (naive(weights + 1e-3 * step.astype(float)) - naive(weights - 1e-3 * step.astype(float))) / 2e-3
    assert np.sum(gradient * step) == pytest.approx(slope, rel=1e-2)


def forms(values, folder):
    """The same features as users keep them. Those with ids are in another order."""
    frame = pd.DataFrame(values).add_prefix("f").rename_axis("item").sample(frac=1, random_state=0)
    lists = pd.DataFrame({"item": frame.index, "vector": list(frame.to_numpy())})
    np.save(folder / "rows.npy", values)
    np.save(folder / "columns.npy", np.asfortranarray(values))
    frame.to_parquet(folder / "wide.parquet", row_group_size=70)
    lists.to_parquet(folder / "lists.parquet", row_group_size=70, index=False)
    pd.DataFrame({"vector": list(values)}).to_parquet(folder / "bare.parquet", row_group_size=70)
    return [
        frame,
        lists,
        csr_array(values),
        np.load(folder / "rows.npy", mmap_mode="r"),
        da.from_array(values, chunks=(70, 25)),
        *(
            dd.read_parquet(folder / f"{name}.parquet", split_row_groups=True)
            for name in ("wide", "lists", "bare")
        ),
        *(
            folder / name
            for name in ("rows.npy", "columns.npy", "wide.parquet", "lists.parquet", "bare.parquet")
        ),
    ]


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(large_features, "MOST_WHOLE_CELLS", 0)
    for module in (large_features, feature_parts):
        monkeypatch.setattr(module, "BATCH_CELLS", 2000)


@pytest.mark.parametrize("scheduler", ["threads", pytest.param("client", marks=pytest.mark.slow)])
def test_features_in_parts_give_the_same_space(scheduler, alone, tmp_path, small_parts, request):
    if scheduler == "client":
        request.getfixturevalue("client")
    for form in forms(FEATURES, tmp_path):
        np.testing.assert_allclose(dcomp.Space().fit(None, form).embedding_, alone.embedding_, atol=1e-4)


def test_a_missing_value_is_found_in_any_part(tmp_path, small_parts):
    holed = FEATURES.copy()
    holed[177, 3] = np.nan
    for form in forms(holed, tmp_path):
        with pytest.raises(dcomp.InputError, match=r"NaN in row \d+, column 4"):
            dcomp.Space().fit(None, form)
    with pytest.raises(dcomp.InputError, match="NaN in row 178, column 4"):
        dcomp.Space().fit(answers(10), tmp_path / "bare.parquet")
    pd.DataFrame({"vector": [[1.0, 2.0]] * 5 + [[1.0]]}).to_parquet(tmp_path / "short.parquet")
    with pytest.raises(dcomp.InputError, match="data row 6 has 1 numbers, but row 1 has 2"):
        dcomp.Space().fit(None, tmp_path / "short.parquet")


def test_what_gives_no_space_is_refused():
    for space, features, message in [
        (dcomp.Space(), None, "needs a table of answers"),
        (dcomp.Space(), np.ones((9, 3)), "the same for every item"),
        (dcomp.Space(nonnegative=True), FEATURES, "Non-negative dimensions need answers"),
    ]:
        with pytest.raises(dcomp.InputError, match=message):
            space.fit(None, features)


@pytest.mark.slow
def test_a_useless_set_loses_its_weight(fresh):
    noise = np.random.default_rng(3).normal(size=(N_ITEMS, 40))
    good = SEEN[:N_ITEMS] + 0.2 * noise[:, :3]
    assert (
        accuracy(quick().fit(answers(800), [noise[:, 3:], good]), fresh)
        > accuracy(dcomp.Space().fit(None, good), fresh) - 0.01
    )


@pytest.mark.slow
def test_items_without_features_are_placed_by_their_answers(fresh):
    many, some = answers(4000), pd.DataFrame(SEEN[:140]).rename_axis("item")
    helped, rows = quick().fit(many, some), fresh.to_array()
    assert accuracy(helped, table(rows[(rows < 140).all(axis=1)])) > 0.95
    lacking = table(rows[rows[:, 0] >= 140])
    assert accuracy(helped, lacking) > accuracy(quick().fit(many), lacking) - 0.003


@pytest.mark.slow
def test_the_fit_is_the_same_on_a_cluster(bent, client):
    np.testing.assert_allclose(quick().fit(answers(1500), FEATURES).embedding_, bent.embedding_, atol=1e-4)
