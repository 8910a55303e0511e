"""Every reader warns of the same doubtful values."""

import pandas as pd
import pytest

import dcomp
from dcomp.data.io.readers.item_files import read_initial_clusters, read_items, read_labels
from tests.io.files import saved


def in_a_folder(path):
    for at, line in enumerate(path.read_text().splitlines()[1:]):
        saved(path.parent, f"anchor,near,far\n{line}", f"all/{at}.csv")
    return dcomp.read(path.parent / "all")


READERS = {
    "answers": ("anchor,near,far\n{},p,q\n{},p,q\n", in_a_folder),
    "labels": ("item,label\np,{}\nq,{}\n", read_labels),
    "labelled items": ("item,label\n{},p\n{},q\n", read_labels),
    "items": ("item\n{}\n{}\n", read_items),
    "clusters": ("item,cluster\np,{}\nq,{}\n", read_initial_clusters),
    "users": ("user,item,rating\n{},p,1\n{},q,2\nu,r,3\n", lambda path: dcomp.read(path, kind="ratings")),
    "rated items": (
        "user,item,rating\nu,{},1\nu,{},2\nu,r,3\n",
        lambda path: dcomp.read(path, kind="ratings"),
    ),
    "points": ("id,x\n{},1\n{},2\nr,3\n", lambda path: dcomp.read(path, kind="points")),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("values", "warning"),
    [
        (("NA", "owl"), "missing value: NA"),
        (("animal", "Animal"), "letter case.*Animal, animal"),
        (("001", "1"), "leading zeros.*001, 1"),
    ],
)
def test_doubtful_values_are_named(tmp_path, reader, values, warning):
    text, read = READERS[reader]
    with pytest.warns(dcomp.DcompWarning, match=warning):
        read(saved(tmp_path, text.format(*values)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reader", READERS)
def test_other_values_are_not(tmp_path, reader):
    text, read = READERS[reader]
    assert read(saved(tmp_path, text.format("007", "None"))) is not None


def test_labels_are_held_against_the_items_of_the_answers(tmp_path):
    with pytest.warns(dcomp.DcompWarning, match=r"leading zeros.*: 002, 2.$"):
        read_labels(saved(tmp_path, "item,label\n1,p\n002,q\n"), known=pd.Index([1, 2, 3]))
