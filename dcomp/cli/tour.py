"""What `dcomp demo` shows: each method on simulated answers about scikit-learn's digits."""

import shlex

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import dcomp
from dcomp.cli.display import say
from dcomp.io.writers import write_frame, write_table
from dcomp.scoring.selection import in_order

DIGITS, IMAGES, TRAINING_IMAGES, QUESTIONS, FLIP = 5, 400, 280, 3_000_000, 0.1
_SHOWN = 4
_INK = " .:-=+*#@"


def tour(folder: str) -> None:
    digits = load_digits(n_class=DIGITS)
    # The file is ordered by writer, and the training images should not be a few people's.
    chosen = np.random.default_rng(0).choice(len(digits.images), IMAGES, replace=False)
    images, labels = digits.images[chosen], pd.Series(digits.target[chosen], name="label").rename_axis("item")
    crowd = dcomp.oracles.Points(images.reshape(IMAGES, -1))
    say(f"{IMAGES} images of the digits 0 to {DIGITS - 1} are shown to a simulated crowd, three at a time.")
    say(f'It answers {QUESTIONS:,} questions: "is A more like B or like C?"')
    say(f"{FLIP:.0%} of its answers are wrong. The methods see the answers, never the pixels.")
    say("A first run takes longer, because it compiles them.")
    answers_file = f"{folder}/simulated-answers.parquet"
    write_table(crowd.sample("triplet", QUESTIONS, flip=FLIP), answers_file)
    write_frame(labels[:TRAINING_IMAGES].reset_index(), f"{folder}/labels.csv")
    answers = dcomp.read(answers_file)

    scores, exact = dcomp.centrality(answers), dcomp.centrality(crowd, "rank")
    write_frame(in_order(scores).reset_index(), f"{folder}/scores.csv")
    for title, pick in [("Most typical", dcomp.most_central), ("Least typical", dcomp.outliers)]:
        _show_images(title, images, pick(scores, _SHOWN))
        shared = len(pick(scores, 10).index.intersection(pick(exact, 10).index))
        say(
            f"{shared} of its first 10 are among the first 10 of the exact answer, from all triples without noise."
        )
    say()
    say(
        f"Scores: rank correlation with the exact ones {spearmanr(scores.rank_score, exact.rank_score).statistic:.3f}."
    )

    tree = dcomp.Hierarchy(n_clusters=DIGITS).fit(answers).tree_
    match = adjusted_rand_score(labels, tree.labels)
    say(f"Tree: its {DIGITS} clusters match the digits with adjusted Rand index {match:.2f} (chance: 0).")

    model = dcomp.TripletBoost(random_state=0).fit(answers, labels[:TRAINING_IMAGES])
    accuracy = model.score(answers, labels[TRAINING_IMAGES:])
    say(
        f"Classifier: from {TRAINING_IMAGES} labelled images, it names {accuracy:.0%} of the others correctly."
    )

    pictures = dict(enumerate(1 - images / images.max()))
    dcomp.report(
        answers, f"{folder}/report.html", images=pictures, tree=tree, title="Digits, by a simulated crowd"
    )
    say()
    say(f"Open {folder}/report.html, or go on with: dcomp info {shlex.quote(answers_file)}")


def _show_images(title: str, images: NDArray[np.float64], chosen: pd.DataFrame) -> None:
    shades = (images[chosen.index] / images.max() * (len(_INK) - 1)).round().astype(int)
    say()
    say(title)
    for lines in shades.transpose(1, 0, 2):
        say("   ".join("".join(2 * _INK[shade] for shade in line) for line in lines))
    say("   ".join(f"#{item}: {score:.3f}".center(16) for item, score in chosen["rank_score"].items()))
