"""The planted hierarchy of Ghoshdastidar, Perrot and von Luxburg (2019)."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.data.oracles.distances import Distances
from dcomp.errors import InputError, check_count

MOST_ITEMS = 20_000


@plain_numbers
def make_planted(
    *,
    levels: int = 3,
    cluster_size: int = 30,
    delta: float = 0.1,
    sigma: float = 0.1,
    mu: float = 0.8,
    random_state: int | None = 0,
) -> tuple[Distances, pd.DataFrame]:
    """Simulate `2**levels` clusters at the leaves of a balanced tree.

    Two items of one cluster have the mean similarity `mu`, which falls by `delta` for each level up to
    their common ancestor. Every pair gets its own normal noise of deviation `sigma`. Ids are dealt at
    random, so that their order gives nothing away.

    Returns:
        An oracle whose distances are 1 minus the similarities, and the truth for `dcomp.metrics.aari`:
        a dataframe indexed by item, whose column `level_l` numbers the `2**l` clusters of that level.
    """
    check_count("The number of levels", levels)
    check_count("The cluster size", cluster_size)
    if not (delta >= 0 and sigma >= 0 and math.isfinite(delta + sigma + mu)):
        raise InputError(f"delta and sigma must be at least 0, and mu finite, not {delta}, {sigma} and {mu}.")
    if cluster_size > MOST_ITEMS >> levels:
        raise InputError(
            f"2**{levels} clusters of {cluster_size:,} are more than {MOST_ITEMS:,} items, the limit for a "
            "matrix of planted distances. Use fewer levels or smaller clusters."
        )
    n, generator = cluster_size << levels, np.random.default_rng(seed_from(random_state))
    clusters = generator.permutation(n) // cluster_size
    distances = np.zeros((n, n))
    for item in range(1, n):
        # The highest bit in which two clusters differ tells how far up they meet.
        apart = np.frexp(clusters[:item] ^ clusters[item])[1]
        distances[item, :item] = distances[:item, item] = 1 - generator.normal(mu - apart * delta, sigma)
    oracle = Distances(distances)
    truth = {f"level_{level}": clusters >> (levels - level) for level in range(1, levels + 1)}
    return oracle, pd.DataFrame(truth, index=oracle.items)
