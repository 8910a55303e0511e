import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcomp.fronts.plot.names import short_names

FOLDER, END = "/data/stimuli/experiment_2026/", "_cropped_and_normalised_512x512.png"


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        ([7, "oak", "a\nb"], ["7", "oak", "a b"]),
        ([f"{FOLDER}IMG_0017{END}", f"{FOLDER}IMG_0027{END}", "oak"], ["…0017…", "…0027…", "oak"]),
        ([f"{FOLDER}1{END}", f"{FOLDER}2{END}", "x" * 30], ["…1…", "…2…", f"{'x' * 9}…{'x' * 10}"]),
        (["a\tb", "a b", "a b"], ["a b #1", "a b #2", "a b #2"]),
    ],
)
def test_long_ids_keep_what_sets_them_apart(ids, labels):
    assert short_names(ids, 20) == labels


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "/", "\n", "x" * 15]), max_size=8).map("".join), unique=True)
)
def test_labels_are_short_printable_and_distinct(ids):
    labels = short_names(ids, 16)
    assert len(set(labels)) == len(ids)
    assert all(len(label) <= 16 and label.isprintable() for label in labels)
