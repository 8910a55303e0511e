import numpy as np
import pytest
from scipy.optimize import approx_fprime

from dcomp.models.embedding import sketch
from dcomp.models.embedding.kernels import LOSSES, Loss, Quadruplets, loss_and_gradient, units_for
from tests.reference import embedding as reference


def random_rows(rng, n=7, size=60):
    codes = np.array([rng.choice(n, 4, replace=False) for _ in range(size)], np.int32)
    codes[::2, 2] = codes[::2, 0]
    return Quadruplets(codes, rng.integers(0, 5, size))


def evaluate(method, rows, points):
    loss = Loss(method, float(max(points.shape[1] - 1, 1)))
    units = units_for(loss, points, int(rows.votes.sum()))
    sums = loss_and_gradient(rows, loss, points, units)
    return sums[-1] / units.loss, sums[:-1] / units.gradient


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize("method", LOSSES)
def test_loss_matches_the_definition_and_gradient_its_differences(method, dim):
    rng = np.random.default_rng(dim)
    rows, points = random_rows(rng), rng.normal(size=(7, dim))
    loss, gradient = evaluate(method, rows, points)
    numeric = approx_fprime(points.ravel(), lambda x: reference.loss(method, x.reshape(7, dim), *rows), 1e-7)
    assert loss == pytest.approx(reference.loss(method, points, *rows), rel=1e-10)
    np.testing.assert_allclose(gradient, numeric, atol=1e-4)


@pytest.mark.parametrize("spread", [0, 1e-9, 1, 1e4])
@pytest.mark.parametrize("method", LOSSES)
def test_sums_do_not_overflow_when_every_vote_is_as_wrong_as_can_be(method, spread):
    points = np.array([[0.0, 0.0], [spread, spread], [0.0, 0.0]])
    one, many = (Quadruplets(np.array([[0, 1, 0, 2]], np.int32), np.array([votes])) for votes in (1, 10**10))
    loss, gradient = evaluate(method, many, points)
    assert loss / 1e10 == pytest.approx(reference.loss(method, points, *one), rel=1e-6)
    np.testing.assert_allclose(gradient / 1e10, evaluate(method, one, points)[1], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("size", [10, 1000])
def test_sketch_ignores_order_and_cuts_and_merges_repeats(size):
    rng = np.random.default_rng(0)
    rows = random_rows(rng, n=5, size=400)
    whole = sketch.sketch_of(rows, 5, size)
    cuts = np.split(rng.permutation(400), [0, 3, 150])
    parts = sketch.merge(
        [sketch.sketch_of(Quadruplets(rows.codes[cut], rows.votes[cut]), 5, size) for cut in cuts], size
    )
    np.testing.assert_equal(parts, whole)
    assert whole.complete == (size == 1000)
    assert len(whole.sample.votes) == min(size, len(np.unique(rows.codes, axis=0)))
    for codes, votes in zip(*whole.sample, strict=True):
        assert votes == rows.votes[(rows.codes == codes).all(axis=1)].sum()
