"""Spaces that start from features: THINGS with its real answers, and texts and digits with a simulated judge."""

import warnings

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.harness import Result, shared_data

THINGS_TARGETS = {0: 52.5, 300: 52.5, 3000: 54.5, 10_000: 57, 40_000: 59.5, None: 62.5}
GROUP_TARGETS = {4000: 0.55, 8000: 0.58}


def percent(candidate, answers):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dcomp.DcompWarning)  # Few answers alone leave items out.
        return 100 * dcomp.evaluate(candidate, answers)["accuracy"].iloc[0]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def by_products(vectors, rows):
    """The percentage of odd-one-out rows whose other two items have the highest dot product."""
    products, (odd, one, two) = vectors @ vectors.T, rows.T
    return 100 * np.mean(products[one, two] > np.maximum(products[odd, one], products[odd, two]))


def fitted(answers, features=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dcomp.DcompWarning)  # Few answers alone find nothing.
        return dcomp.Space().fit(answers, features)


def things_data(folder):
    train, test = (dcomp.read(folder / f"{name}.csv.gz") for name in ("train", "test"))
    rows = np.random.default_rng(0).permutation(train.to_array())
    return rows, test, [np.load(folder / f"{name}.npy") for name in ("clip", "word2vec")]


def odd_ones(rows):
    return dcomp.Comparisons.from_array(rows, "odd-one-out") if len(rows) else None


def things(folder, sizes):
    rows, test, features = things_data(folder)
    alone = by_products(np.hstack([unit(each - each.mean(axis=0)) for each in features]), test.to_array())
    for size in sizes:
        answers, name = odd_ones(rows[:size]), f"THINGS, {len(rows[:size]):,} answers"
        found = percent(fitted(answers, features), test)
        without = 100 / 3 if answers is None else percent(fitted(answers), test)
        yield Result(f"{name} and features", found, "%", THINGS_TARGETS[size])
        detail = f"{alone:.1f}% from the features alone, {without:.1f}% from the answers alone"
        yield Result(
            f"{name}: gain over either alone", found - max(alone, without), "points", -0.3, detail=detail
        )
        if size in (10_000, 40_000):
            noise = np.random.default_rng(1).normal(size=(len(features[0]), 384))
            cost = without - percent(fitted(answers, noise), test)
            yield Result(f"{name}: cost of random features", cost, "points", at_most=0.3)


def unseen_things(folder):
    rows, test, features = things_data(folder)
    unseen = np.random.default_rng(0).permutation(len(features[0]))[:371]
    seen = [pd.DataFrame(each).drop(unseen) for each in features]
    space = fitted(odd_ones(rows[~np.isin(rows, unseen).any(axis=1)]), seen)
    # No answer about an unseen item was fitted, so the training file's serve as test answers too.
    asked = np.vstack([rows, test.to_array()])
    among = asked[np.isin(asked, unseen).all(axis=1)]
    weights, offset = space.linear_map_
    found, detail = by_products(np.hstack(features) @ weights + offset, among), f"{len(among):,} answers"
    yield Result("THINGS, among unseen items, by the linear map", found, "%", 57, detail=detail)
    placed = percent(space.extend(None, features), odd_ones(among))
    yield Result("THINGS, among unseen items, placed by the space", placed, "%", 57)


def simulated_judge(features, classes, budget, wrong=0.1, seed=0):
    """It sees each item 70% of the way to the mean of its class, and gives some answers the wrong way round."""
    centres = pd.DataFrame(features).groupby(classes).transform("mean").to_numpy()
    seen, random = centres + 0.3 * (features - centres), np.random.default_rng(seed)

    def pick(anchor, left, right):
        gaps = [np.linalg.norm(seen[anchor] - seen[side], axis=1) for side in (left, right)]
        return np.where((gaps[0] < gaps[1]) != (random.random(len(anchor)) < wrong), "left", "right")

    return dcomp.oracles.Active(pick, range(len(features)), kind="triplet", budget=budget)


def by_k_means(points, classes, n_runs=3):
    runs = (
        KMeans(classes.max() + 1, n_init=1, random_state=seed).fit_predict(points) for seed in range(n_runs)
    )
    return np.mean([adjusted_rand_score(classes, each) for each in runs])


def found_again(vectors, classes, top=10):
    """The percentage of each item's best matches by the dot product that are of its class."""
    products = vectors @ vectors.T
    np.fill_diagonal(products, -np.inf)
    return 100 * np.mean(classes[np.argpartition(-products, top, axis=1)[:, :top]] == classes[:, None])


def uses(name, space, features, classes, groups_target=None):
    """Groups, labels and search from a space, each against the features alone."""
    n_clusters, alone = classes.max() + 1, by_k_means(features, classes)
    groups = adjusted_rand_score(classes, dcomp.Hierarchy(n_clusters=n_clusters).fit(space).labels_)
    detail = (
        f"{alone:.3f} by k-means on the features, {by_k_means(space.embedding_, classes):.3f} on the space"
    )
    yield Result(f"{name}: groups", groups, "", groups_target or round(alone - 0.02, 3), detail=detail)

    labels = pd.Series(classes).groupby(classes).sample(5, random_state=0)
    others = np.setdiff1d(np.arange(len(classes)), labels.index)
    scaled = features / np.sqrt(np.square(features).sum(axis=1).mean())
    rival = LogisticRegression(C=100, max_iter=1000).fit(scaled[labels.index], labels)
    rival = 100 * rival.score(scaled[others], classes[others])
    predicted = dcomp.TripletBoost().fit(space, labels).predict(space, others)
    right = 100 * np.mean(np.asarray(predicted, float) == classes[others])
    detail = f"{rival:.1f}% by logistic regression on the features"
    yield Result(f"{name}: labels from five a class", right, "%", round(rival - 2, 1), detail=detail)

    weights, offset = space.linear_map_
    detail = f"{found_again(unit(features), classes):.1f}% by the features' cosine"
    found = found_again(unit(features @ weights + offset), classes)
    yield Result(f"{name}: ten best matches by the linear map", found, "%", detail=detail)


def judged(name, features, classes, sizes, targets, seed=0):
    yield from uses(f"{name}, no answers", fitted(None, features), features, classes)
    judge = simulated_judge(features, classes, 0, seed=seed)
    for size in sizes:
        n_batches, judge.budget = max(size // 1000, 2), size
        answers = dcomp.collect(
            judge,
            features=features,
            goal="groups",
            n_clusters=classes.max() + 1,
            n_batches=n_batches,
            random_state=seed,
        )
        title = f"{name}, {size:,} chosen questions"
        yield from uses(title, fitted(answers, features), features, classes, targets.get(size))


def at_random(name, features, classes, size, wrong):
    judge = simulated_judge(features, classes, size, wrong)
    judge.answer(dcomp.ask(items=len(features), n_questions=size))
    title = f"{name}, {size:,} {'coin flips' if wrong == 0.5 else 'random questions'}"
    yield from uses(title, fitted(judge.answers, features), features, classes)


def banking_data(folder):
    classes = pd.factorize(pd.read_csv(folder / "texts.csv")["category"])[0]
    return np.load(folder / "minilm.npy").astype(np.float32), classes


def run(quick):
    pixels, digits = load_digits(return_X_y=True)
    if quick:
        yield from judged("300 digits", pixels[:300], digits[:300], [400], {})
        return
    yield from judged("digits", pixels, digits, [2000], {})
    if data := shared_data():
        yield from things(data / "things", THINGS_TARGETS)
        yield from unseen_things(data / "things")
        texts, intents = banking_data(data / "banking77")
        yield from judged("banking77", texts, intents, [1000, 4000, 8000], GROUP_TARGETS)
        for size, wrong in [(4000, 0.5), (4000, 0.1), (100_000, 0.1)]:
            yield from at_random("banking77", texts, intents, size, wrong)
