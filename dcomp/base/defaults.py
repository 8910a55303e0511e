"""The defaults that a function or an estimator shares with its command and its job step.

They stand apart from the methods so that the command line can show them without importing Dask or numba.
"""

from typing import Final

# TripletBoost
ROUNDS = 100_000
VOTE_RULES = ("per-label", "shared")
VOTES = "per-label"
LEARNING_RATE = 0.2
TOP_LABELS = 1
TOP_REASONS = 5

# Hierarchy
LINKAGE: Final = "auto"
RESAMPLE_BY = "question"

# Embedding
EMBEDDING_METHOD = "tste"
EMBEDDING_DIMENSIONS = 2
EMBEDDING_ITERATIONS = 1000

# Space.similar
NEIGHBORS = 10

# compare
PERMUTATIONS = 1000

# ask and collect
GOAL = "space"
RANDOM_SHARE = 0.1
SHARED_SHARE = 0.1
CATCH_SHARE = 0.05

# vacuum
KEPT_VERSIONS = 7
GRACE_HOURS = 24
ABANDON_HOURS = 24
