""".mat and .npz files, and the formats that get a recipe."""

import struct

import numpy as np
import pytest
import scipy.io

import dcomp
from dcomp.data.io import limits
from tests.io.files import BODY, CLEAN, HEADER, rows, saved

ROWS = np.array(CLEAN)


@pytest.fixture(params=["mat", "npz"])
def save(request, tmp_path):
    def write(**arrays):
        path = tmp_path / f"a.{request.param}"
        if request.param == "mat":
            scipy.io.savemat(path, arrays, do_compression=True)
        else:
            np.savez_compressed(path, **arrays)
        return path

    return write


def test_the_only_table_needs_no_name(save):
    assert rows(dcomp.read(save(T=ROWS.astype(float), n=4, names=np.arange(9)), kind="triplet")) == CLEAN
    assert rows(dcomp.read(save(T=ROWS[:1]).parent, kind="triplet")) == CLEAN[:1]
    assert len(dcomp.read(save(X=np.eye(5)), kind="points").items) == 5


def test_several_are_named_and_can_be_picked(save):
    path = save(train=ROWS, test=ROWS[:2], y=np.array([1, 0, 1, 1]))
    with pytest.raises(dcomp.InputError, match=r'train \(4 x 3\), test \(2 x 3\), y \(4\).*\["train", "y"\]'):
        dcomp.read(path, kind="triplet")
    assert rows(dcomp.read(path, kind="triplet", variable="test")) == CLEAN[:2]
    answered = dcomp.read(path, kind="triplet", variable="train,y", choice="y", choice_values=[1, 0])
    assert rows(answered) == [CLEAN[0], (2, 10, 3), *CLEAN[2:]]
    with pytest.raises(dcomp.InputError, match=r'no table or list "T".*train, test, y'):
        dcomp.read(path, kind="triplet", variable="T")


def test_responses_beside_the_table_are_not_passed_over(save):
    with pytest.raises(dcomp.InputError, match="side by side"):
        dcomp.read(save(X=ROWS, y=np.ones(4)), kind="triplet")


def test_damage_and_limits(save, monkeypatch):
    path = save(T=np.zeros((10_000, 3)))
    monkeypatch.setattr(limits, "WHOLE_BYTES", 100_000)
    with pytest.raises(dcomp.InputError, match=r"must be read whole.*\.npy"):
        dcomp.read(path, kind="triplet")
    path.write_bytes(save(T=ROWS).read_bytes()[:-30])
    with pytest.raises(dcomp.InputError, match="cannot be read as a"):
        dcomp.read(path, kind="triplet")


def test_a_folder_of_answers_may_hold_other_arrays(save, tmp_path):
    save(weights=np.eye(3))
    saved(tmp_path, HEADER + BODY)
    assert rows(dcomp.read(tmp_path)) == CLEAN


def test_structs_and_cells(tmp_path):
    words = np.array([["owl", "hen", "bus"], ["bus", "van", "hen"]], object)
    scipy.io.savemat(tmp_path / "a.mat", {"data": {"triplets": ROWS, "words": words}})
    assert rows(dcomp.read(tmp_path / "a.mat", kind="triplet", variable="data.triplets")) == CLEAN
    assert rows(dcomp.read(tmp_path / "a.mat", kind="triplet", variable="data.words")) == list(
        map(tuple, words)
    )


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez(tmp_path / "a.npz", T=ROWS, notes=np.array([Trap()]))
    assert rows(dcomp.read(tmp_path / "a.npz", kind="triplet")) == CLEAN
    with pytest.raises(dcomp.InputError, match="pickled Python objects"):
        dcomp.read(tmp_path / "a.npz", kind="triplet", variable="notes")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("name", "start", "recipe"),
    [
        ("kk.rda", b"", r'write.csv\(get\(load\("kk.rda"\)'),
        ("kk.RData", b"", "In R, run"),
        ("kk.rds", b"", "readRDS"),
        ("a.hdf5", b"", r'h5py.File\("a.hdf5"\)'),
        ("a.nc", b"\x89HDF\r\n", "h5py.File"),
        ("a.mat", b"MATLAB 7.3 MAT-file", "'-v7'"),
    ],
)
def test_other_formats_get_a_recipe(tmp_path, name, start, recipe):
    with pytest.raises(dcomp.InputError, match=recipe):
        dcomp.read(saved(tmp_path, start + b"\0" * 200, name), kind="triplet")


def test_a_mat_file_that_would_crash_scipy(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"T": ROWS.astype(float)})
    content = bytearray(path.read_bytes())
    content[-ROWS.size * 8 - 8] = 10  # The type of the values.
    with pytest.raises(dcomp.InputError, match="it is damaged"):
        dcomp.read(saved(tmp_path, bytes(content), "a.mat"), kind="triplet")


def test_names_beside_the_numbers(save):
    names, first = np.array(["owl", "hen", "city bus"]), int(save(T=ROWS).suffix == ".mat")
    path = save(T=np.array([[0.0, 1, 2], [2, 1, 0]]) + first, names=names)
    assert rows(dcomp.read(path, kind="triplet", id="names")) == [tuple(names), tuple(names[::-1])]
    with pytest.raises(dcomp.InputError, match="is no position among the 3 names"):
        dcomp.read(save(T=ROWS, names=names), kind="triplet", id="names")
    assert rows(dcomp.read(save(T=ROWS, about=np.tile(names, (5, 1))), kind="triplet")) == CLEAN
    for kind in ("distances", "points"):
        assert set(dcomp.read(save(D=1 - np.eye(3), names=names), kind=kind).items) == set(names)


def test_a_string_array_beside_the_numbers(tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + b"\0" * (-len(data) % 8)

    scipy.io.savemat(path := tmp_path / "a.mat", {"x": np.arange(6, dtype=np.uint32)[:, None]})
    handle = path.read_bytes()[128:]
    parts = [
        element(6, struct.pack("<II", 17, 0)),
        *(element(1, each) for each in (b"names", b"MCOS", b"string")),
    ]
    scipy.io.savemat(path, {"T": ROWS})
    path.write_bytes(path.read_bytes() + element(14, b"".join(parts) + handle))
    assert rows(dcomp.read(path, kind="triplet")) == CLEAN
    with pytest.raises(dcomp.InputError, match="cellstr"):
        dcomp.read(path, kind="triplet", id="names")
