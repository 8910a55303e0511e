"""The space's likelihood and its view of a table, by their definitions."""

import itertools
import math
from collections import Counter

import numpy as np


def similarity(x, y, dot, gain, power):
    return gain * (x @ y) if dot else -gain * ((x - y) @ (x - y) + 0.02) ** power / power


def options(kind, row):
    """The pairs on offer, with the one that was picked first. A triplet may have more far items than one."""
    if kind == "triplet":
        return [(row[0], other) for other in row[1:] if other >= 0]
    if kind == "quadruplet":
        return [row[:2], row[2:]]
    return [(row[1], row[2]), (row[0], row[1]), (row[0], row[2])]


def probability(kind, row, points, dot, gain, power, lapse):
    sign = -1 if kind == "most-central" else 1
    odds = [
        math.exp(sign * similarity(points[i], points[j], dot, gain, power)) for i, j in options(kind, row)
    ]
    return (1 - lapse) * odds[0] / sum(odds) + lapse / len(odds)


def capped_answers(kind, rows, votes, cap):
    """Each distinct answer's weight, with no question above the cap."""
    answers, questions = Counter(), Counter()
    for row, count in zip(rows, votes, strict=True):
        pairs = [frozenset(pair) for pair in options(kind, row)]
        answers[pairs[0], frozenset(pairs)] += count
        questions[frozenset(pairs)] += count
    return {key: count * min(1, cap / questions[key[1]]) for key, count in answers.items() if count}


def expected_similarities(means, deviations, dot):
    """The expected dot product, or minus the root of the expected squared distance, of each two items."""
    table = np.full((len(means), len(means)), -np.inf)
    for i, j in itertools.permutations(range(len(means)), 2):
        squares = np.sum((means[i] - means[j]) ** 2 + deviations[i] ** 2 + deviations[j] ** 2)
        table[i, j] = means[i] @ means[j] if dot else -math.sqrt(squares)
    return table


def nearest_items(means, blur, parts, query, candidates):
    """The other candidates of the query's part, as (expected distance, code), from the nearest."""
    return sorted(
        (
            math.sqrt(np.square(means[query] - means[other], dtype=float).sum() + blur[query] + blur[other]),
            other,
        )
        for other in candidates
        if other != query and parts[other] == parts[query]
    )
