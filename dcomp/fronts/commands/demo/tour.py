"""What `dcomp demo` shows: a space, groups, labels and a report, from few simulated answers about digits."""

import math
import shlex

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import dcomp
from dcomp.data.io.writers import write_frame, write_table
from dcomp.fronts.commands.shared.display import say
from dcomp.models.scoring.selection import in_order

DIGITS, IMAGES, LABELLED, QUESTIONS, FLIP, ROUNDS = 5, 400, 100, 30_000, 0.1, 5000
_PICTURES_A_ROW = 4
_INK = " .:-=+*#@"


def tour(folder: str) -> None:
    digits = load_digits(n_class=DIGITS)
    # The file is ordered by writer, and the labelled images should not be a few people's.
    chosen = np.random.default_rng(0).choice(len(digits.images), IMAGES, replace=False)
    ink = digits.images[chosen] / digits.images.max()
    labels = pd.Series(digits.target[chosen], name="label").rename_axis("item")
    answers_file = f"{folder}/simulated-answers.parquet"

    answers = _ask_the_crowd(ink)
    write_table(answers, answers_file)
    space = _fit_a_space(answers)
    space.save(f"{folder}/digits.space")
    tree = _find_groups(space, ink, labels)
    write_frame(labels[:LABELLED].reset_index(), f"{folder}/labels.csv")
    _predict_labels(space, labels)

    _heading("5. The report")
    write_frame(in_order(dcomp.centrality(answers, space=space)).reset_index(), f"{folder}/scores.csv")
    pictures, title = dict(enumerate(1 - ink)), "Digits, by a simulated crowd"
    dcomp.report(answers, f"{folder}/report.html", images=pictures, title=title, tree=tree, space=space)
    say(f"Open {folder}/report.html in a browser, to explore the map, the tree and the outliers.")
    say(f"Or go on with: dcomp info {shlex.quote(answers_file)}")


def _ask_the_crowd(ink: NDArray[np.float64]) -> dcomp.Comparisons:
    possible = IMAGES * math.comb(IMAGES - 1, 2)
    say("A first run takes longer, because it compiles the methods.")
    _heading("1. A sparse crowd")
    say(f"A simulated crowd sees {IMAGES} images of the digits 0 to {DIGITS - 1}, three at a time.")
    say(
        f'It is asked "is A more like B or like C?" {QUESTIONS:,} times: {QUESTIONS / possible:.2%} of all questions.'
    )
    say(f"{FLIP:.0%} of its answers are wrong. dcomp sees the answers, never the pixels.")
    return dcomp.oracles.Points(ink.reshape(IMAGES, -1)).sample("triplet", QUESTIONS, flip=FLIP).persist()


def _fit_a_space(answers: dcomp.Comparisons) -> dcomp.Space:
    _heading("2. The space")
    space = dcomp.Space().fit(answers)
    accuracy, chance = space.held_out_["accuracy"], space.held_out_["chance"]
    say(
        f"dcomp gives each image a place in {space.n_components_} dimensions, with similar ones close together."
    )
    say(f"Of answers that it did not see, it predicts {accuracy:.0%}.")
    say(f"Guessing gets {chance:.0%}, and the crowd's errors allow at most {1 - FLIP:.0%}.")
    return space


def _find_groups(space: dcomp.Space, ink: NDArray[np.float64], labels: pd.Series) -> dcomp.Tree:
    _heading("3. The groups")
    model = dcomp.Hierarchy(n_clusters="auto").fit(space)
    say(f"With no labels, it finds {model.n_clusters_} groups. Here is the most typical image of each.")
    for start in range(0, model.n_clusters_, _PICTURES_A_ROW):
        _show_groups(ink, model.clusters_.iloc[start : start + _PICTURES_A_ROW])
    pure = pd.crosstab(model.labels_, labels).max(axis=1).sum() / IMAGES
    say()
    say(f"The images that show their group's commonest digit are {pure:.0%} of all.")
    return model.tree_


def _predict_labels(space: dcomp.Space, labels: pd.Series) -> None:
    _heading("4. The labels")
    model = dcomp.TripletBoost(ROUNDS, random_state=0).fit(space, labels[:LABELLED])
    accuracy = model.score(space, labels[LABELLED:])
    say(
        f"Told the digits of {LABELLED} images, it names {accuracy:.0%} of the other {IMAGES - LABELLED} correctly."
    )


def _heading(text: str) -> None:
    say()
    say(text)


def _show_groups(ink: NDArray[np.float64], groups: pd.DataFrame) -> None:
    shades = (ink[groups["medoid"].to_numpy(int)] * (len(_INK) - 1)).round().astype(int)
    say()
    for lines in shades.transpose(1, 0, 2):
        say("   ".join("".join(2 * _INK[shade] for shade in line) for line in lines))
    say("   ".join(f"{size} images".center(16) for size in groups["size"]))
