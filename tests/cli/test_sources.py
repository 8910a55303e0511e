import pytest

import dcomp

DAYS = {"monday.csv": "a,b,c\nb,a,d\n", "tuesday.csv": "c,d,a\n"}


@pytest.fixture
def files(tmp_path):
    for name, rows in DAYS.items():
        (tmp_path / name).write_text("anchor,near,far\n" + rows)
    return [tmp_path / name for name in DAYS]


def test_files_that_the_shell_listed_are_read_as_their_glob_is(cli, files, tmp_path):
    listed, pattern = cli("score", *files), cli("score", tmp_path / "*.csv")
    assert listed.exit_code == 0
    assert listed.stdout == pattern.stdout != cli("score", files[0]).stdout


def test_none_of_several_sources_is_overwritten(cli, files):
    result = cli("score", *files, "--out", files[1])
    assert (result.exit_code, "would be overwritten" in result.stderr) == (2, True)
    assert files[1].read_text().endswith(DAYS["tuesday.csv"])


@pytest.mark.parametrize("names", [["monday.csv", "store"], ["."]])
def test_a_store_among_other_sources_is_named(cli, files, tmp_path, names):
    dcomp.ingest(files, tmp_path / "store")
    result = cli("score", *(tmp_path / name for name in names))
    assert (result.exit_code, "store is a store" in result.stderr) == (2, True)
