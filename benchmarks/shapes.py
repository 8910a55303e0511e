"""Simulated points in groups of many shapes, each with its true group."""

import numpy as np
from sklearn.datasets import make_circles, make_moons


def _clouds(generator, centres, sizes, widths=1.0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    widths = np.broadcast_to(widths, len(sizes))[labels, None]
    centres = np.asarray(centres, float)
    return centres[labels] + widths * generator.normal(size=(len(labels), centres.shape[1])), labels


def _arc(generator, n, radius, noise, turn=2 * np.pi):
    angles = generator.uniform(0, turn, n)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + noise * generator.normal(size=(n, 2))


def _stacked(*groups):
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def _spiral(generator, n):
    angles = 3 * np.pi * np.sqrt(generator.uniform(0.03, 1, n))
    points = angles[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points + 0.2 * generator.normal(size=(n, 2))


def moons(generator, n):
    return make_moons(n, noise=0.07, random_state=generator.integers(2**31))


def rings(generator, n):
    return make_circles(n, noise=0.05, factor=0.5, random_state=generator.integers(2**31))


def ten_clouds(generator, n):
    labels = generator.integers(10, size=n)
    return 4 * np.eye(10)[labels] + generator.normal(size=(n, 10)), labels


def bars(generator, n):
    labels = generator.integers(3, size=n)
    return generator.normal(size=(n, 2)) * [6, 0.4] + np.outer(labels, [0, 3]), labels


def spirals(generator, n):
    return _stacked(_spiral(generator, n // 2), -_spiral(generator, n // 2))


def unequal_clouds(generator, n):
    sizes = [n * 14 // 20, n * 5 // 20, n // 20]
    return _clouds(generator, [[0, 0, 0], [9, 0, 0], [3, 9, 0]], sizes, [1.8, 0.5, 0.8])


def cloud_in_ring(generator, n):
    return _stacked(generator.normal(size=(n // 3, 2)), _arc(generator, n - n // 3, 6, 0.4))


def moons_and_clouds(generator, n):
    curved, labels = moons(generator, n // 2)
    round_, more = _clouds(generator, [[3.5, 0], [3.5, 1.2]], [n // 4] * 2, 0.2)
    return np.vstack([curved, round_]), np.append(labels, 2 + more)


def outliers(generator, n):
    """A twentieth of the points lie anywhere, and count with the nearest cloud."""
    centres = 8 * np.eye(3)
    points, labels = _clouds(generator, centres, [n * 19 // 60] * 3)
    strays = generator.uniform(-8, 16, (n // 20, 3))
    return np.vstack([points, strays]), np.append(labels, (strays @ centres).argmax(axis=1))


def long_tails(generator, n):
    labels = generator.integers(4, size=n)
    noise = generator.normal(size=(n, 4)) / np.sqrt(generator.chisquare(3, (n, 1)) / 3)
    return 8 * np.eye(4)[labels] + noise, labels


def small_clouds(generator, n):
    return _clouds(generator, 5 * generator.normal(size=(n // 15, 8)), [15] * (n // 15))


def gaussian(generator, n):
    return _stacked(generator.normal(size=(n, generator.choice([1, 2, 3, 5, 10]))))


def cube(generator, n):
    return _stacked(generator.random((n, generator.choice([1, 2, 3, 5, 10]))))


def ring(generator, n):
    return _stacked(_arc(generator, n, 1, 0.05))


def spiral(generator, n):
    return _stacked(_spiral(generator, n))


def skewed(generator, n):
    return _stacked(generator.lognormal(sigma=0.8, size=(n, 3)))


SEVERAL = (
    *(moons, rings, ten_clouds, bars, spirals, unequal_clouds),
    *(cloud_in_ring, moons_and_clouds, outliers, long_tails, small_clouds),
)
SINGLE = (gaussian, cube, ring, spiral, skewed)
