"""A space of one dimension, from the designs of difference scaling. Their answers also fit a folded line well."""

import itertools

import numpy as np
import pytest

import dcomp


def difference_study(kind, seed, n_levels=11):
    """Each triad or quadruple of rising levels is judged once, with normal noise."""
    generator = np.random.default_rng(seed)
    scale = np.linspace(0, 1, n_levels) ** generator.uniform(0.5, 2)
    levels = np.array(list(itertools.combinations(range(n_levels), 3 if kind == "triplet" else 4)))
    low, high = (
        (levels[:, [1, 0]], levels[:, [1, 2]]) if kind == "triplet" else (levels[:, :2], levels[:, 2:])
    )
    gaps = np.abs(np.diff(scale[high])) - np.abs(np.diff(scale[low]))
    rows = np.where(
        gaps + generator.normal(0, 0.15, gaps.shape) > 0, np.hstack([low, high]), np.hstack([high, low])
    )
    return scale, dcomp.Comparisons.from_array(rows[:, [0, 1, 3]] if kind == "triplet" else rows, kind)


@pytest.mark.parametrize("kind", ["triplet", "quadruplet"])
def test_ordered_levels_do_not_fold(kind):
    scale, answers = difference_study(kind, 0)
    assert abs(np.corrcoef(scale, dcomp.Space(1).fit(answers).embedding_["x1"])[0, 1]) > 0.97


def test_ids_in_no_order_are_not_forced_into_theirs():
    line = np.random.default_rng(0).normal(size=(20, 1))
    space = dcomp.Space(1).fit(dcomp.oracles.Points(line).sample("triplet", 1500, flip=0.1))
    assert abs(np.corrcoef(line[:, 0], space.embedding_["x1"])[0, 1]) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kk1", "kktriad"])
def test_real_levels_do_not_fold(shared, name):
    line = dcomp.Space(1).fit(dcomp.read(shared / "data" / "mlds" / f"{name}.csv")).embedding_["x1"]
    assert abs(np.corrcoef(line, np.arange(11))[0, 1]) > 0.85
    # The lowest levels can hardly be told apart.
    assert line.iloc[3:].is_monotonic_increasing or line.iloc[3:].is_monotonic_decreasing
