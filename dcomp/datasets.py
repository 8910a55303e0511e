"""Public and simulated data sets."""

from dcomp.data.datasets.downloads import fetch_car, fetch_zoo
from dcomp.data.datasets.movielens import load_movielens
from dcomp.data.datasets.planted import make_planted

__all__ = ["fetch_car", "fetch_zoo", "load_movielens", "make_planted"]
