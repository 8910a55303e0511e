"""The public data sets of preferences as tables."""

import pandas as pd

import dcomp


def llmfao(data):
    return dcomp.read(data / "preferences" / "llmfao.csv.gz")


def ruddit(data):
    return dcomp.read(data / "preferences" / "ruddit.csv.gz")


def lightfields(data):
    """An item is a type of distortion and its level. Each scene needs a scale of its own."""
    frame = pd.read_csv(data / "preferences" / "lightfields.csv.gz")
    items = {side: frame[f"dist_type{side}"] + " " + frame[f"dist_level{side}"].astype(str) for side in "12"}
    options = {"columns": ["item1", "item2"], "choice": "selected", "choice_values": [1, 2], "keep": "scene"}
    return dcomp.Comparisons.from_frame(
        frame.assign(item1=items["1"], item2=items["2"]), "preference", **options
    )
