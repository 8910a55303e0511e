import time

import pytest

import dcomp
from dcomp.base.runtime import progress, tasks


@pytest.fixture
def slow_work(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(tasks, "QUIET_SECONDS", 0.01)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    naps = [tasks.task("nap", time.sleep, 0.05) for _ in range(4)]
    return lambda: tasks.compute({"naps": tasks.task("count", len, naps)}, "Napping")


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_bar_appears_on_standard_error_only_when_asked_for(slow_work, on_cluster, request, capsys):
    if on_cluster:
        request.getfixturevalue("client")
    assert slow_work() == {"naps": 4}
    assert "Napping" not in capsys.readouterr().err
    with dcomp.show_progress():
        assert slow_work() == {"naps": 4}
    printed = capsys.readouterr()
    assert (printed.out, "Napping" in printed.err) == ("", True)
