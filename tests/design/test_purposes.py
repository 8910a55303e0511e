import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.io.writers import write_table
from dcomp.data.table.kinds import SHOWN
from dcomp.data.table.purposes import lacks_random_share, random_share, rows_by_purpose
from tests.table.strategies import SIMILARITY_KINDS


def filled(purposes):
    rows = np.arange(len(purposes))
    return pd.DataFrame(
        {"anchor": rows, "left": rows + 1, "right": rows + 2, "choice": rows + 1, "purpose": purposes}
    )


def table_of(purposes):
    return dcomp.Comparisons.from_frame(filled(purposes), "triplet", npartitions=2)


def test_the_random_share_has_the_random_rows_and_those_without_a_purpose():
    table = table_of(["random", "chosen", "shared", None, "medoid", "Chosen", "pilot"])
    assert rows_by_purpose(table) == {"random": 3, "chosen": 2, "shared": 1, "medoid": 1}
    assert random_share(table).to_array()[:, 0].tolist() == [0, 3, 6]
    assert random_share(table).n_rows == 3
    assert random_share(table, with_shared=True).to_array()[:, 0].tolist() == [0, 2, 3, 6]


def test_a_table_without_chosen_questions_is_left_as_it_is():
    for table in table_of(["random"] * 3), dcomp.Comparisons.from_array([[0, 1, 2]], "triplet"):
        assert random_share(table) is table
        assert not lacks_random_share(table)


def test_chosen_questions_alone_are_kept_with_a_warning():
    table = table_of(["chosen", "shared", "chosen"])
    assert lacks_random_share(table)
    with pytest.warns(dcomp.DcompWarning, match="none was drawn at random"):
        assert random_share(table).n_rows == 2
    with pytest.raises(dcomp.InputError, match=r"understate accuracy.*without a pilot"):
        dcomp.plan(table)


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_a_list_of_each_kind_reads_with_no_options_and_survives_an_export(kind, tmp_path):
    header = ",".join(name.title() for name in (*SHOWN[kind], "choice", "purpose"))
    items = ",".join("abcd"[: len(SHOWN[kind])])
    (tmp_path / "list.csv").write_text(f"{header}\n{items},right,chosen\n{items},left,random\n")
    table = dcomp.read(tmp_path / "list.csv")
    expected = {"triplet": "acb", "quadruplet": "cdab"}.get(kind, "cab")
    assert (table.kind, "".join(table.to_array()[0])) == (kind, expected)
    write_table(table, tmp_path / "again.csv")
    assert rows_by_purpose(dcomp.read(tmp_path / "again.csv")) == {"random": 1, "chosen": 1}


def test_the_purpose_is_carried_under_other_headers_only_if_it_is_ours(tmp_path):
    for purpose, is_carried in ("chosen", True), ("practice", False):
        filled([purpose]).rename(columns={"anchor": "head", "choice": "winner"}).to_csv(tmp_path / "a.csv")
        assert ("purpose" in dcomp.read(tmp_path / "a.csv").carried) == is_carried
