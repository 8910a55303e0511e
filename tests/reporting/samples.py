import numpy as np

import dcomp

AWKWARD = [
    "<script>document.title='x'</script>",
    "</svg><img src=x onerror=\"document.title='x'\">",
    "a &amp; b & c",
    "$5 or $6",
    "\"quoted\" 'twice'",
    "]]><!-- 猫",
]
NAMES = [*AWKWARD, *(f"item {number:02}" for number in range(14))]


def answers_on(names, kind="triplet", n_questions=1000, flip=0.05):
    """Simulated answers about two groups of points."""
    points = np.random.default_rng(0).normal(size=(len(names), 2))
    points[::2, 0] += 8
    return dcomp.oracles.Points(points, ids=names).sample(kind, n_questions, flip=flip)


def quick_space(answers):
    """It spares a report the search for settings."""
    return dcomp.Space(2, similarity="distance", prior_weight=0.67).fit(answers)


def noise_for(names, size=12):
    rng = np.random.default_rng(0)
    return {name: rng.integers(0, 256, (size, size, 3), np.uint8) for name in names}
