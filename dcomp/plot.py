"""Plots of scores, trees, embeddings and spaces. Each takes matplotlib Axes as `ax` and returns them.

Without `ax`, a plot makes a figure of a size that suits it. Needs the `plot` extra.
"""

from dcomp.fronts.plot.curves import learning_curve
from dcomp.fronts.plot.differences import dimension_weights, moved_items, prediction_matrix
from dcomp.fronts.plot.maps import embedding, score_map
from dcomp.fronts.plot.plans import plan
from dcomp.fronts.plot.scales import scale
from dcomp.fronts.plot.scores import gallery, ranked_scores, score_histogram
from dcomp.fronts.plot.spaces import dimensions, space_map
from dcomp.fronts.plot.trees import dendrogram, similarity_matrix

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
    "scale",
    "score_histogram",
    "score_map",
    "similarity_matrix",
    "space_map",
]
