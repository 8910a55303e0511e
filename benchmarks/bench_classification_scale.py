"""Labels for a million items from a fitted space, beside the time of its fit. The answers are simulated.

The space is kept in the work folder, with the CPU time that its fit took.
"""

import time
from collections.abc import Iterator

import dcomp
from benchmarks.harness import Result, peak_memory, slowdown, work_folder
from benchmarks.simulated import FLIP, clustered_points
from dcomp.boosting.class_labels import split_labels

ANSWERS_AN_ITEM = 50


def run(quick: bool) -> Iterator[Result]:
    n_items = 100_000 if quick else 1_000_000
    points, labels = clustered_points(n_items)
    training, test = split_labels(labels, 0.3)
    with work_folder() as folder:
        saved, timing = folder / f"labels-{n_items}.space", folder / f"labels-{n_items}.seconds"
        if not timing.exists():
            answers, started = (
                points.sample("triplet", ANSWERS_AN_ITEM * n_items, flip=FLIP),
                time.process_time(),
            )
            dcomp.Space().fit(answers).save(saved)
            timing.write_text(str(time.process_time() - started))
        space, fitting = dcomp.Space.load(saved), float(timing.read_text())
    with peak_memory() as peak:
        started = time.process_time()
        model = dcomp.TripletBoost(random_state=0).fit(space, training)
        predicted = model.predict_top(space, space.items, probabilities=True).set_index("item")["label"]
        labelling = time.process_time() - started
    name = f"Training on {len(training):,} labels, and labelling all {n_items:,} items"
    yield slowdown(f"{name}: CPU time against the space's fit", labelling, fitting, at_most=1)
    yield Result(f"{name}: memory", peak.total, "GiB", at_most=8)
    yield Result(f"{name}: held-out accuracy", (predicted[test.index] == test).mean(), "")
