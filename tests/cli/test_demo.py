import re

import pytest

import dcomp
from dcomp.fronts.commands.demo.compiling_ahead import use_later_kernels


@pytest.mark.slow
def test_the_demo_recovers_what_the_pixels_say(cli, tmp_path):
    result = cli("demo", "--out", tmp_path)
    assert (result.exit_code, result.stderr) == (0, "")

    def figure(before):
        return int(re.search(before + r" (\d+)", result.stdout)[1])

    assert 75 < figure("it predicts") <= 90
    assert 5 <= figure("it finds") <= 8
    assert figure("commonest digit are") > 85
    assert figure("it names") > 80
    assert "simulated" in (tmp_path / "report.html").read_text()
    assert len(dcomp.Space.load(tmp_path / "digits.space").items) == 400
    scored = cli("score", tmp_path / "simulated-answers.parquet", "--space", tmp_path / "digits.space")
    assert scored.stdout == (tmp_path / "scores.csv").read_text()


def test_compiling_ahead_runs_and_leaves_the_space_to_the_demo(monkeypatch):
    """Its process is silent, so a failure would only show as a slower first run."""
    monkeypatch.setattr(
        "dcomp.models.space.fitting.training.Trainer.train", lambda *_: pytest.fail("It fitted a space.")
    )
    use_later_kernels()
