import pytest

ANSWERS = "anchor,near,far\n1,2,3\n2,1,3\n"


@pytest.mark.parametrize(
    "command",
    [
        "score in/items.csv --out ./in/../in/items.csv",
        "score in/*.csv --out in/items.csv",
        "score in --out link.csv",
        "cluster in/items.csv --out in",
        "cluster other.csv --init in/items.csv --out in",
        "embed in/items.csv --out in/items.csv",
        "simulate in/items.csv --kind points --questions 1 --out in/items.csv",
        "train other.csv --labels in/items.csv --model in/items.csv",
        "train in/items.csv --labels other.csv --model m --history in/items.csv",
        "predict other.csv --model m --items in/items.csv --out in/items.csv",
        "predict in/items.csv --model m --explain in/items.csv",
    ],
)
def test_no_result_replaces_an_input(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/items.csv").write_text(ANSWERS)
    (tmp_path / "link.csv").symlink_to("in/items.csv")
    result = cli(*command.split())
    assert (result.exit_code, (tmp_path / "in/items.csv").read_text()) == (2, ANSWERS)
    assert "would be overwritten" in result.stderr


def test_a_result_that_cannot_be_written_is_refused_before_any_reading(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("fit", tmp_path / "absent.csv", "--out", tmp_path / "file/more/a.space")
    assert (result.exit_code, "file is not a folder" in result.stderr) == (1, True)
