"""Draws the manual's pictures: python docs/images/make_pictures.py [NAME ...]

All answers are simulated. The digits are scikit-learn's copy of "Optical Recognition of Handwritten Digits"
(Alpaydin and Kaynak, UCI Machine Learning Repository), and answers about them come from pixel distances.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial import procrustes
from sklearn.datasets import load_digits, make_moons

import dcomp
from dcomp.fronts.plot.palette import ACCENT, CATEGORIES, MAIN, MARKERS, NEUTRAL

DIGITS = load_digits()
PICTURES = 16 - DIGITS.images


def some_digits(digits, each):
    random = np.random.default_rng(0)
    chosen = [random.choice(np.flatnonzero(DIGITS.target == digit), each, replace=False) for digit in digits]
    return np.sort(np.concatenate(chosen))


def answers_about(items, n_answers):
    crowd = dcomp.oracles.Points(DIGITS.data[items], ids=items)
    return crowd.sample("triplet", n_answers, flip=0.1).persist()


def show_digit(ax, item, caption, colour="black"):
    ax.imshow(PICTURES[item], cmap="gray", vmin=0, vmax=16)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(caption, color=colour, fontsize=11)


def scatter_classes(ax, points, classes, size=16):
    for number, name in enumerate(np.unique(classes)):
        style = {"color": CATEGORIES[number], "marker": MARKERS[number], "s": size, "lw": 0}
        ax.scatter(*points[classes == name, :2].T, label=str(name), **style)
    ax.set(xticks=[], yticks=[])


def overview():
    items, n_answers, n_labelled = some_digits(range(5), 80), 30_000, 50
    answers = answers_about(items, n_answers)
    space = dcomp.Space().fit(answers)
    groups = dcomp.Hierarchy(n_clusters=5).fit(space).labels_
    labels = pd.Series(DIGITS.target[items], items).sample(frac=1, random_state=0)
    predicted = dcomp.TripletBoost(5000, random_state=0).fit(space, labels.iloc[:n_labelled]).predict()

    figure = plt.figure(figsize=(11, 4.2), layout="constrained")
    asked, mapped, named = figure.subfigures(1, 3, width_ratios=[1, 2.1, 1.3], wspace=0.05)
    asked.suptitle(f'{n_answers:,} answers to\n"Is A more like B or C?"')
    grid = asked.subplot_mosaic(".AA.;BBCC")
    fours, zeros = (labels.index[labels == digit] for digit in (4, 0))
    for name, item in zip("ABC", [fours[0], fours[3], zeros[0]], strict=True):
        show_digit(grid[name], item, name)
    mapped.suptitle(f"give a map of {len(items)} images,\nwith their groups in colour,")
    ax = dcomp.plot.space_map(space, images=PICTURES, labels=groups, ax=mapped.subplots())
    ax.get_legend().remove()
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    named.suptitle(f"and, from {n_labelled} labelled images,\na label for each of the others.")
    for ax, item in zip(named.subplots(3, 3).flat, labels.index[n_labelled:], strict=False):
        right = predicted[item] == labels[item]
        show_digit(ax, item, f"{predicted[item]}{'' if right else ' (wrong)'}", "black" if right else ACCENT)
    return figure


def kinds():
    close, apart = [(0, 0), (0.7, 0.5), (2.2, -0.3)], [(0, -0.2), (1.1, 0.5), (2.2, -0.3)]
    drawings = [
        ("triplet\nIs A more like B or C?", close, ["A: anchor", "B: near", "C: far"], (0, 1), [(0, 2)]),
        (
            "quadruplet\nWhich pair is more alike?",
            [(0.6, 0.5), (1.5, 0.5), (0, -0.3), (2.2, -0.3)],
            ["near1", "near2", "far1", "far2"],
            (0, 1),
            [(2, 3)],
        ),
        ("odd-one-out\nWhich is the odd one?", close, ["other1", "other2", "odd"], (0, 1), [(0, 2), (1, 2)]),
        ("most-central\nWhich is in the middle?", apart, ["other1", "center", "other2"], (0, 1, 2), [(0, 2)]),
    ]
    figure, axes = plt.subplots(1, 4, figsize=(10, 2.3), layout="constrained")
    for ax, (title, places, names, short, long) in zip(axes, drawings, strict=True):
        places = np.array(places)
        ax.plot(*places[list(short)].T, color=MAIN, lw=3)
        for pair in long:
            ax.plot(*places[list(pair)].T, color=NEUTRAL, ls="--")
        ax.scatter(*places.T, color="black", zorder=3)
        for (x, y), name in zip(places, names, strict=True):
            ax.text(x, y + (0.2 if y > 0.2 else -0.25), name, ha="center", va="center")
        ax.set(xlim=(-0.6, 2.8), ylim=(-0.75, 0.95), title=title)
        ax.axis("off")
    return figure


def space():
    points, classes = make_moons(200, noise=0.05, random_state=0)
    figure, axes = plt.subplots(1, 4, figsize=(11, 1.7), sharex=True, sharey=True, layout="constrained")
    for ax, n_answers in zip(axes, (1500, 5000, 20_000), strict=False):
        fitted = dcomp.Space().fit(dcomp.oracles.Points(points).sample("triplet", n_answers, flip=0.1))
        found = fitted.embedding_.to_numpy()[:, :2]
        truth, turned, _ = procrustes(points, np.pad(found, [(0, 0), (0, 2 - found.shape[1])]))
        scatter_classes(ax, turned, classes, 12)
        ax.set(title=f"from {n_answers:,} answers", aspect="equal")
    scatter_classes(axes[-1], truth, classes, 12)
    axes[-1].set(title="the true places", aspect="equal")
    return figure


def tree():
    answers = answers_about(some_digits((0, 2, 4, 6), 4), 1000)
    model = dcomp.Hierarchy(n_clusters=4, n_resamples=50).fit(answers)
    figure, ax = plt.subplots(figsize=(9, 3.8), layout="constrained")
    dcomp.plot.dendrogram(model.tree_, images=PICTURES, ax=ax)
    return figure


def scores():
    found = dcomp.centrality(answers_about(np.flatnonzero(DIGITS.target == 3), 100_000), via="answers")
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 2.9), width_ratios=[1.5, 1], layout="constrained")
    dcomp.plot.gallery(found, PICTURES, top=6, ax=left)
    dcomp.plot.ranked_scores(found, top=5, ax=right)
    return figure


def plan():
    figure, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
    dcomp.plot.plan(dcomp.plan(items=100, dimensions=[2, 5], wrong=[0.1, 0.25]), ax=ax)
    return figure


def rounds():
    points, classes = make_moons(300, noise=0.1, random_state=0)
    x, y = np.meshgrid(np.linspace(-1.4, 2.4, 110), np.linspace(-1, 1.5, 72))
    oracle = dcomp.oracles.Points(np.vstack([points, np.column_stack([x.ravel(), y.ravel()])]))
    figure, axes = plt.subplots(1, 3, figsize=(10, 2.6), layout="constrained")
    for ax, n_rounds in zip(axes, (1, 30, 3000), strict=True):
        model = dcomp.TripletBoost(n_rounds, random_state=1).fit(oracle, pd.Series(classes))
        named = model.predict(oracle).to_numpy(float).reshape(x.shape)
        ax.contourf(x, y, named, [-0.5, 0.5, 1.5], colors=CATEGORIES[:2], alpha=0.2)
        scatter_classes(ax, points, classes, 9)
        if n_rounds == 1:
            ax.plot(*points[np.ravel(model.pairs_)].T, "ko--", mfc="none", ms=11)
        ax.set(title=f"after {n_rounds:,} round{'s' * (n_rounds > 1)}", aspect="equal")
    return figure


DRAWINGS = overview, kinds, space, tree, scores, plan, rounds

if __name__ == "__main__":
    for draw in DRAWINGS:
        if draw.__name__ in sys.argv[1:] or not sys.argv[1:]:
            draw().savefig(Path(__file__).with_name(f"{draw.__name__}.png"), dpi=100)
