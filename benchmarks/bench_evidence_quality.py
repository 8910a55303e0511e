"""Scores by either way, and the verdicts on signal, sampling and outliers, against simulated truths."""

import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_moons

import dcomp
from benchmarks.harness import Result, cpu_seconds
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import seconds_to_score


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


def score_figures(coordinates, table):
    """The default's intervals, and the error of each way."""
    exact = dcomp.centrality(dcomp.oracles.Points(coordinates), "rank").rank_score
    evidence = Evidence(table.persist())  # Both ways through a space share its fit.
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = {"counted": dcomp.centrality(evidence, via="answers")}
    found["default"] = default = dcomp.centrality(evidence)
    found["space"] = default if default.attrs["via"] == "space" else dcomp.centrality(evidence, via="space")
    return {name: np.sqrt(((each.rank_score - exact) ** 2).mean()) for name, each in found.items()} | {
        "covered": exact.between(default.rank_low, default.rank_high).mean(),
        "warned": any("via=" in str(each.message) for each in caught),
    }


def against_the_better_way(title, found):
    better = min(found.counted, found.space)
    detail = f"{found.default:.4f}; a space {found.space:.4f}, counting {found.counted:.4f}"
    ratio = 1.0 if found.default == better else found.default / better
    return Result(f"{title}: error over that of the better way", ratio, at_most=1.1, detail=detail)


def scores(seeds):
    for name in truths(0):
        for design in (uniform, adaptive, long_tailed):
            cases = ((*truths(seed)[name], seed) for seed in seeds)
            found = pd.DataFrame(score_figures(case[0], design(*case)) for case in cases).mean()
            title = f"Default rank scores, {name}, {design.__name__.replace('_', '-')} questions"
            yield against_the_better_way(title, found)
            if (name, design) == ("moons", uniform):
                yield Result(f"{title}: error", found.default, "", at_most=0.018)
            detail = f"counting warned in {found.warned:.0%} of the runs"
            yield Result(
                f"{title}: intervals cover", found.covered, "", at_least=0.9, at_most=0.98, detail=detail
            )


def dense_scores(seeds):
    for flip in (0.1, 0):
        figures = []
        for seed in seeds:
            coordinates = truths(seed)["digits"][0][:60]
            table = dcomp.oracles.Points(coordinates).sample("triplet", share=1, flip=flip, random_state=seed)
            figures.append(score_figures(coordinates, table))
        title = f"Default rank scores, all triplets of 60 digits, {flip:.0%} wrong"
        yield against_the_better_way(title, pd.DataFrame(figures).mean())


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


def waits(sizes):
    """The time that is announced before a fit rests on these."""
    for number, (n_items, n_answers) in enumerate([sizes[0], *sizes]):
        answers = uniform(np.random.default_rng(0).normal(size=(n_items, 5)), n_answers, 0).persist()
        taken = cpu_seconds(dcomp.centrality, answers, via="space")
        if number:  # The first run loads the kernels.
            title = f"CPU time of scores through a space, {n_items:,} items and {n_answers:,} answers"
            yield Result(title, taken, "s", detail=f"announced: {seconds_to_score(n_answers, n_items):.0f} s")


def run(quick):
    yield from outliers(20 if quick else 200)
    for measure in (scores, dense_scores):
        yield from measure([0] if quick else [0, 1, 2])
    yield from noise(4 if quick else 40)
    sizes = [(50, 5000), (1000, 100_000), (2000, 5_000_000), (10_000, 1_000_000), (50_000, 5_000_000)]
    yield from waits(sizes[:2] if quick else sizes)
