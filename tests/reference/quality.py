"""Data quality, counted one answer at a time."""

import itertools
from collections import Counter, defaultdict

import numpy as np


def question_and_answer(kind, row):
    if kind == "triplet":
        return (row[0], frozenset(row[1:])), row[1]
    if kind == "quadruplet":
        near, far = frozenset(row[:2]), frozenset(row[2:])
        return frozenset([near, far]), near
    return frozenset(row), row[0]


def votes_by_question(kind, rows, counts, raters):
    """question -> one (rater, answer) for each vote."""
    votes = defaultdict(list)
    for row, count, rater in zip(rows, counts, raters, strict=True):
        question, answer = question_and_answer(kind, row)
        votes[question] += [(rater, answer)] * count
    return votes


def agreement(votes):
    repeated = [cast for cast in votes.values() if len(cast) > 1]
    shares = [
        np.mean([one[1] == two[1] for one, two in itertools.combinations(cast, 2)]) for cast in repeated
    ]
    return np.mean(shares) if shares else None


def agreement_with_others(votes, rater):
    """For each of the rater's votes on a question that others answered, the share of them who agree."""
    return [
        np.mean([theirs == answer for other, theirs in cast if other != rater])
        for cast in votes.values()
        for who, answer in cast
        if who == rater and any(other != rater for other, _ in cast)
    ]


def components(rows):
    parts = []
    for row in map(set, rows):
        parts = [part for part in parts if not part & row] + [
            row.union(*(part for part in parts if part & row))
        ]
    return {frozenset(part) for part in parts}


def ceilings(votes):
    """Over the repeated questions: the share of votes that the others' majority predicts, and the majority's share."""

    def predicted(answers, at):
        others = Counter(answers[:at] + answers[at + 1 :])
        leaders = [answer for answer, count in others.items() if count == max(others.values())]
        return (answers[at] in leaders) / len(leaders)

    repeated = [[answer for _, answer in cast] for cast in votes.values() if len(cast) > 1]
    low = [sum(predicted(each, at) for at in range(len(each))) / len(each) for each in repeated]
    high = [max(Counter(each).values()) / len(each) for each in repeated]
    return (sum(low) / len(low), sum(high) / len(high)) if repeated else (None, None)
