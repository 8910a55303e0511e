"""The definitions of the linkages and tree measures, in exact arithmetic and with no shortcuts.

`rows` are quadruplets (near1, near2, far1, far2, votes). A cluster is a frozenset of items, and a
tree is the list of the clusters that its merges make.
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np


def net_votes(rows):
    """q[ij, kl]: the votes that the pair ij is nearer than the pair kl, minus the votes against."""
    q = Counter()
    for a, b, c, d, votes in rows:
        near, far = frozenset((a, b)), frozenset((c, d))
        q[near, far] += votes
        q[far, near] -= votes
    return q


def adds_matrix(rows, n):
    q, pairs = net_votes(rows), list(map(frozenset, combinations(range(n), 2)))
    return np.array([[sum(q[frozenset((i, j)), kl] for kl in pairs) for j in range(n)] for i in range(n)])


def passive_kernel(rows, n):
    q, pairs = net_votes(rows), list(map(frozenset, combinations(range(n), 2)))
    features = np.array([[q[frozenset((i, r)), kl] for kl in pairs for r in range(n)] for i in range(n)])
    return features @ features.T


def active_kernel(distances, landmarks, references):
    def s(i, k, reference):
        return int(np.sign(distances[reference] - distances[i, k]))

    def kernel(i, j):
        return sum(s(i, k, ref) * s(j, k, ref) for ref in references for k in landmarks if k not in (i, j))

    return np.array([[kernel(i, j) for j in range(len(distances))] for i in range(len(distances))])


def four_al_score(rows):
    q = net_votes(rows)

    def score(p, q_, clusters):
        total = Fraction(0)
        for r, s in permutations(clusters, 2):
            votes = sum(q[frozenset((i, j)), frozenset((k, m))] for i, j, k, m in product(p, q_, r, s))
            total += Fraction(votes, len(p) * len(q_) * len(r) * len(s))
        return total / (len(clusters) * (len(clusters) - 1))

    return score


def average_score(matrix):
    return lambda p, q, clusters: Fraction(sum(int(matrix[i, j]) for i in p for j in q), len(p) * len(q))


def extreme_score(distances, pick):
    return lambda p, q, clusters: -pick(distances[i, j] for i in p for j in q)


def agglomerate(score, n, init=()):
    """Merge the best pair until one cluster is left. On a tie, the smallest pair of names wins."""
    clusters = [*map(frozenset, init), *(frozenset([i]) for i in set(range(n)).difference(*init))]
    made = []
    while len(clusters) > 1:
        clusters.sort(key=min)
        p, q = max(combinations(clusters, 2), key=lambda pair: score(*pair, clusters))
        clusters = [cluster for cluster in clusters if cluster not in (p, q)] + [p | q]
        made.append(p | q)
    return made


def clusters_made(linkage):
    nodes = [frozenset([i]) for i in range(len(linkage) + 1)]
    for left, right, _, _ in linkage:
        nodes.append(nodes[int(left)] | nodes[int(right)])
    return nodes[len(linkage) + 1 :]


def leaves_under(tree, i, j):
    return min(len(cluster) for cluster in tree if i in cluster and j in cluster)


def revenue(tree, rows):
    return sum(votes * (leaves_under(tree, c, d) - leaves_under(tree, a, b)) for a, b, c, d, votes in rows)


def agreement(tree, rows):
    agreed = sum(votes for a, b, c, d, votes in rows if leaves_under(tree, a, b) < leaves_under(tree, c, d))
    return agreed / sum(row[4] for row in rows)


def dasgupta_cost(tree, similarity):
    return sum(
        similarity[i, j] * leaves_under(tree, i, j) for i, j in combinations(range(len(similarity)), 2)
    )


def regraftings(tree, init=()):
    """Every tree that comes from moving one subtree, leaving the initial clusters whole."""
    everything = max(tree, key=len)
    nodes = {*tree, *(frozenset([i]) for i in everything)}

    def inside(node):
        return any(node < frozenset(cluster) for cluster in init)

    for moved in nodes - {everything}:
        within = {node for node in nodes if node <= moved}
        rest = {node - moved for node in nodes - within}
        for target in rest:
            if not inside(moved) and not inside(target):
                yield [*within, target | moved, *(node | moved if node > target else node for node in rest)]


def transfer_distance(branch, other_branches):
    """The fewest leaves to add or remove, to make a branch one of the other tree, or a single leaf."""
    return min(len(branch) - 1, *(len(branch ^ other) for other in other_branches))


def gap_between(first, second, ridge, depth, stronger_side):
    """The log likelihood ratio of the clearest gap, and how far the less lengthwise set lies along the step."""
    points, sides = np.vstack([first, second]), np.repeat([0.0, 1.0], [len(first), len(second)])
    points, sides = points - points.mean(axis=0), sides - sides.mean()
    spreads = [each - each.mean(axis=0) for each in (first, second)]
    step = second.mean(axis=0) - first.mean(axis=0)
    lengthwise = min(np.square(each @ step).sum() / (step @ step) / np.square(each).sum() for each in spreads)
    within = sum(np.square(each).sum() for each in spreads)
    penalty = within * (ridge / len(points) + lengthwise**4) * np.eye(points.shape[1])
    places = []
    for row, point in enumerate(points):
        x, y = np.delete(points, row, axis=0), np.delete(sides, row)
        places.append(point @ np.linalg.solve(x.T @ x + penalty, x.T @ y))
    start, end = np.mean(places[: len(first)]), np.mean(places[len(first) :])
    places = 12 * (np.array(places) - start) / (end - start)

    def ratio(gap, side):
        counts = np.array([((low <= places) & (places < high)).sum() for low, high in (gap, side)])
        widths = np.array([depth * (gap[1] - gap[0]), side[1] - side[0]])
        expected = counts.sum() * widths / widths.sum()
        return sum(n * np.log(n / e) for n, e in zip(counts, expected, strict=True) if n) * (
            counts[0] < expected[0]
        )

    best = 0
    for gap in combinations(range(13), 2) if end > start else ():
        beside = combinations(range(-1, gap[0] + 1), 2), combinations(range(gap[1], 14), 2)
        weaker, stronger = sorted(max(ratio(gap, side) for side in each) for each in beside)
        best = max(best, weaker + stronger_side * min(stronger - weaker, weaker))
    return best, lengthwise
