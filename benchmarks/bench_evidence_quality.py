"""Scores through a space, and the verdicts on signal, sampling and outliers, against simulated truths."""

import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_moons

import dcomp
from benchmarks.harness import Result


def truths(seed):
    random = np.random.default_rng(seed)
    return {
        "moons": (make_moons(1000, noise=0.1, random_state=seed)[0], 100_000),
        "5 Gaussian dimensions": (random.normal(size=(300, 5)), 15_000),
        "digits": (load_digits().data[random.permutation(1797)[:500]], 50_000),
    }


def flipped(points, questions, seed):
    """Simulated answers to these triplet questions, a tenth of them flipped."""
    anchor, left, right = questions.T
    wrong = np.random.default_rng(seed).random(len(questions)) < 0.1
    swap = (points.compare(anchor, left, anchor, right) < 0) != wrong
    rows = np.where(swap[:, None], questions[:, [0, 2, 1]], questions)
    return dcomp.Comparisons.from_array(
        rows[(anchor != left) & (anchor != right) & (left != right)], "triplet"
    )


def uniform(coordinates, n_questions, seed):
    return dcomp.oracles.Points(coordinates).sample("triplet", n_questions, flip=0.1, random_state=seed)


def adaptive(coordinates, n_questions, seed):
    """A third at random. Then, of 10 candidates each, the question that a space of those is least sure of."""
    first = uniform(coordinates, n_questions // 3, seed)
    space = dcomp.Space(similarity="distance").fit(first)
    asked = np.random.default_rng(seed).integers(len(coordinates), size=(n_questions * 2 // 3, 10, 3))
    anchor, left, right = asked.reshape(-1, 3).T
    margins = np.abs(space._paired(anchor, left) - space._paired(anchor, right)) + 1e9 * (left == right)
    chosen = asked[np.arange(len(asked)), margins.reshape(-1, 10).argmin(axis=1)]
    return dcomp.concat([first, flipped(dcomp.oracles.Points(coordinates), chosen, seed)])


def long_tailed(coordinates, n_questions, seed):
    """Items at one end of the cloud come up far more often."""
    weights = 1 / (np.argsort(np.argsort(coordinates[:, 0] + coordinates[:, -2])) + len(coordinates) / 10)
    asked = np.random.default_rng(seed).choice(len(weights), (n_questions, 3), p=weights / weights.sum())
    return flipped(dcomp.oracles.Points(coordinates), asked, seed)


def score_figures(design, coordinates, n_questions, seed):
    exact = dcomp.centrality(dcomp.oracles.Points(coordinates), "rank").rank_score
    table = design(coordinates, n_questions, seed).persist()
    with warnings.catch_warnings(record=True, action="always") as caught:
        counted = dcomp.centrality(table)
    fitted = dcomp.centrality(table, via="space")
    return {
        "error": np.sqrt(((fitted.rank_score - exact) ** 2).mean()),
        "counted": np.sqrt(((counted.rank_score - exact) ** 2).mean()),
        "covered": exact.between(fitted.rank_low, fitted.rank_high).mean(),
        "warned": any("via=" in str(each.message) for each in caught),
    }


def scores(seeds):
    for name in truths(0):
        for design in (uniform, adaptive, long_tailed):
            found = pd.DataFrame(score_figures(design, *truths(seed)[name], seed) for seed in seeds).mean()
            title = f"Rank scores through a space, {name}, {design.__name__.replace('_', '-')} questions"
            detail = f"counting: {found.counted:.3f}, with a warning in {found.warned:.0%} of the runs"
            bound = 0.018 if (name, design) == ("moons", uniform) else None
            yield Result(f"{title}: error", found.error, "", at_most=bound, detail=detail)
            yield Result(f"{title}: intervals cover", found.covered, "", at_least=0.9, at_most=0.98)


def noise(n_runs):
    verdicts = []
    for seed in range(n_runs):
        n_items, n_questions, kind, flip = [
            (60, 30_000, "triplet", 1 / 2),
            (200, 12_000, "odd-one-out", 2 / 3),
            (100, 12_000, "quadruplet", 1 / 2),
            (400, 15_000, "triplet", 1 / 2),
        ][seed % 4]
        points = dcomp.oracles.Points(np.random.default_rng(seed).normal(size=(n_items, 2)))
        table = points.sample(kind, n_questions, flip=flip, random_state=seed).persist()
        verdicts.append(dcomp.describe(table).signal.verdict)
    yield Result(
        "Coin flips called noise",
        verdicts.count("no") / n_runs,
        "",
        at_least=0.95,
        detail=f"of {n_runs} runs",
    )


def outliers(n_runs):
    for dimensions in (2, 10):
        apart = np.zeros(2)
        for seed in range(n_runs):
            cloud = np.random.default_rng(seed).normal(size=(200, dimensions))
            for planted in (0, 1):
                cloud[0, 0] = 10 if planted else cloud[0, 0]
                found = dcomp.outliers(dcomp.centrality(dcomp.oracles.Points(cloud), "rank"), only_apart=True)
                apart[planted] += (0 in found.index if planted else len(found) > 0) / n_runs
        detail = f"a point 10 deviations out: {apart[1]:.0%}"
        yield Result(
            f"Gaussian clouds in {dimensions} dimensions with an item called apart",
            apart[0],
            "",
            detail=detail,
        )


def run(quick):
    yield from outliers(20 if quick else 200)
    yield from scores([0] if quick else [0, 1, 2])
    yield from noise(4 if quick else 40)
