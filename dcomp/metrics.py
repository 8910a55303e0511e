"""Measures of rankings, trees and predictions."""

from dcomp.models.metrics.classification import accuracy, precision_at_k, recall_at_k
from dcomp.models.metrics.rankings import footrule
from dcomp.models.metrics.trees import aari, dasgupta_cost, revenue, tree_agreement

__all__ = [
    "aari",
    "accuracy",
    "dasgupta_cost",
    "footrule",
    "precision_at_k",
    "recall_at_k",
    "revenue",
    "tree_agreement",
]
