"""Accuracy by trial, the log loss and the noise ceiling, by listing every possible answer.

A trial is (options, picks, ranked, farthest): pairs of items, and the positions of those that were picked.
"""

import math
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np


def trial_of(kind, row):
    if kind == "quadruplet":
        return [row[:2], row[2:]], [0], True, False
    a, b, c = row
    if kind == "triplet":
        return [(a, b), (a, c)], [0], True, False
    return [(b, c), (a, b), (a, c)], [0], True, kind == "most-central"


def answer_of(picks, ranked):
    return tuple(picks) if ranked else frozenset(picks)


def accuracy(trial, distance):
    """The share of the orders that agree with the distances which begin with the picks."""
    options, picks, ranked, farthest = trial
    lengths = [distance(*pair) * (-1 if farthest else 1) for pair in options]
    orders = [
        order
        for order in permutations(range(len(options)))
        if [lengths[at] for at in order] == sorted(lengths)
    ]
    return np.mean([answer_of(order[: len(picks)], ranked) == answer_of(picks, ranked) for order in orders])


def chance(trial):
    return accuracy(trial, lambda *_: 0)


def log_loss(trial, distance):
    """For a rater who picks each option that is left with the odds exp(-distance)."""
    options, picks, ranked, farthest = trial
    odds = [math.exp(distance(*pair) * (1 if farthest else -1)) for pair in options]
    total = 0
    for order in [picks] if ranked else permutations(picks):
        total += math.prod(
            odds[pick] / (sum(odds) - sum(odds[at] for at in order[:step])) for step, pick in enumerate(order)
        )
    return -math.log(total)


def by_question(trials):
    questions = defaultdict(list)
    for trial in trials:
        options, picks, ranked, _ = trial
        questions[frozenset(map(frozenset, options)), len(picks), ranked or len(picks) == 1].append(trial)
    return list(questions.values())


def ceiling(trials):
    """On repeated questions, the accuracy of the majority of the other answers, and of all answers."""
    by_others, by_all = [], []
    for repeats in by_question(trials):
        answers = [
            answer_of([frozenset(options[at]) for at in picks], ranked)
            for options, picks, ranked, _ in repeats
        ]
        for at, answer in enumerate(answers if len(answers) > 1 else []):
            by_others.append(_guessed(answer, answers[:at] + answers[at + 1 :]))
            by_all.append(_guessed(answer, answers))
    return np.mean(by_others), np.mean(by_all)


def severities(trials, distance):
    """For each question whose majority the distances miss: their margin times the majority's lead. Largest first."""
    found = []
    for repeats in by_question(trials):
        options, _, _, farthest = repeats[0]
        votes = Counter(frozenset(shown[picks[0]]) for shown, picks, _, _ in repeats)
        scored = [(distance(*pair) * (1 if farthest else -1), votes[frozenset(pair)]) for pair in options]
        predicted, majority = max(scored), max(scored, key=lambda each: each[::-1])
        if majority[1] > predicted[1]:
            found.append((predicted[0] - majority[0]) * (majority[1] - predicted[1]))
    return sorted(found, reverse=True)


def _guessed(answer, votes):
    counts = Counter(votes)
    leaders = [each for each in counts if counts[each] == max(counts.values())]
    return (answer in leaders) / len(leaders)
