"""A count that would run for ever is refused before any work."""

import pytest

import dcomp
from tests.reporting.samples import NAMES, answers_on

HUGE = 10**9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: dcomp.Hierarchy(n_resamples=10_001).fit(table), "limited to 10,000, not 10,001"),
        (lambda table: dcomp.report(table, n_resamples=10_001), "limited to 10,000, not 10,001"),
        (lambda table: dcomp.Embedding(n_init=1001).fit(table), "limited to 1,000, not 1,001"),
        (lambda table: dcomp.compare(table, "rater", n_permutations=HUGE), "limited to 100,000"),
        (lambda table: table.folds(HUGE), "limited to 10,000"),
        (lambda table: dcomp.TripletBoost(HUGE).fit(table, {NAMES[0]: 0, NAMES[1]: 1}), "fewer rounds"),
    ],
)
def test_python_refuses_a_count_past_its_limit(call, message):
    with pytest.raises(dcomp.InputError, match=message):
        call(answers_on(NAMES))


@pytest.mark.parametrize(
    ("command", "flag"), [("cluster", "--resamples"), ("report", "--resamples"), ("embed", "--starts")]
)
def test_a_command_refuses_it_before_it_looks_for_the_answers(cli, tmp_path, command, flag):
    result = cli(command, tmp_path / "absent.csv", "--out", tmp_path / "out.html", flag, HUGE)
    assert result.exit_code == 2
    assert "is limited to" in result.stderr
