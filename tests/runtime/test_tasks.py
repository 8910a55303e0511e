import pytest

from dcomp.base.runtime.tasks import compute, task, tree_reduce


def test_nested_lists_of_tasks_are_resolved():
    one, two = task("one", int, 1), task("two", int, 2)
    assert compute(task("echo", lambda *args: args, [one, [two, 3], []], [4], two)) == (
        [1, [2, 3], []],
        [4],
        2,
    )


@pytest.mark.parametrize("count", [1, 8, 9, 100])
def test_a_tree_reduction_keeps_the_order(count):
    parts = [task("part", str, number) for number in range(count)]
    assert compute(tree_reduce("join", ",".join, parts)) == ",".join(map(str, range(count)))
