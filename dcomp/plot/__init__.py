"""Plots of scores, trees, embeddings and spaces. Each takes matplotlib Axes as `ax` and returns them.

Without `ax`, a plot makes a figure of a size that suits it. Needs the `plot` extra.
"""

from dcomp.plot.curves import learning_curve
from dcomp.plot.differences import dimension_weights, moved_items, prediction_matrix
from dcomp.plot.maps import embedding, score_map
from dcomp.plot.plans import plan
from dcomp.plot.scores import gallery, ranked_scores, score_histogram
from dcomp.plot.spaces import dimensions, space_map
from dcomp.plot.trees import dendrogram, similarity_matrix

__all__ = [
    "dendrogram",
    "dimension_weights",
    "dimensions",
    "embedding",
    "gallery",
    "learning_curve",
    "moved_items",
    "plan",
    "prediction_matrix",
    "ranked_scores",
    "score_histogram",
    "score_map",
    "similarity_matrix",
    "space_map",
]
