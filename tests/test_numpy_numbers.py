"""NumPy's numbers go wherever Python's do."""

import inspect
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dcomp
from dcomp.base.arguments import plain_numbers

POINTS = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(300, 2)))
SPINE = [[0, 1, 1, 2], *([item, 298 + item, item, item + 1] for item in range(2, 300))]


def taking_numbers():
    """Each public function or method that has a number or a switch among its parameters, with what to decorate."""
    for module in (dcomp, dcomp.oracles, dcomp.metrics, dcomp.datasets, dcomp.plot):
        for public in (getattr(module, name) for name in module.__all__):
            members = [(public, public)]
            if inspect.isclass(public):
                members = [
                    (getattr(member, "__func__", member), base)
                    for base in public.__mro__
                    for name, member in vars(base).items()
                    if name == "__init__" or not name.startswith("_")
                ]
            for function, owner in members:
                if inspect.isfunction(function) and function.__module__.startswith("dcomp."):
                    parameters = inspect.signature(function).parameters.values()
                    if any(re.search(r"\b(int|float|bool)\b|^\*\*", str(each)) for each in parameters):
                        yield function, owner


def test_all_that_takes_numbers_makes_them_plain():
    found, wrapper = list(taking_numbers()), plain_numbers(len).__code__
    assert len(found) > 60
    lacking = {owner.__qualname__ for function, owner in found if function.__code__ is not wrapper}
    assert not lacking - {"Table"}, "decorate these with @plain_numbers"


@pytest.mark.parametrize(
    "call",
    [
        lambda n, x: dcomp.Tree(np.array(SPINE, float), range(300)).cut(n(3)),
        lambda n, x: POINTS.sample(
            "triplet", n(200), flip=x(0.25), repeats=n(2), npartitions=n(2)
        ).to_array(),
        lambda n, x: POINTS.sample("triplet", 400).split(x(0.5), random_state=n(255))[1].to_array(),
        lambda n, x: POINTS.sample("triplet", 400).cap_repeats(n(1)).folds(n(2))[0][1].to_array(),
        lambda n, x: dcomp.concentration_bound(n(200), x(0.125)),
        lambda n, x: dcomp.ask(items=n(100), n_questions=n(250), raters=n(2), catch_share=x(0.125)).astype(
            str
        ),
    ],
)
def test_the_narrowest_numbers_give_the_same_result(call):
    found, expected = (
        pd.DataFrame(np.atleast_1d(call(*kinds))) for kinds in [(np.uint8, np.float16), (int, float)]
    )
    assert found.equals(expected)


@pytest.mark.parametrize("kind", [dcomp.Space, dcomp.Embedding, dcomp.Hierarchy, dcomp.TripletBoost])
def test_an_estimator_holds_plain_numbers_and_can_be_cloned(kind):
    for estimator in (kind(random_state=np.int16(3)), kind().set_params(random_state=np.array(3))):
        assert json.loads(json.dumps(clone(estimator).get_params()))["random_state"] == 3


def test_only_numbers_are_changed():
    echo, kept = plain_numbers(lambda value: value), [np.arange(3), pd.Series([1]), np.timedelta64(1, "D")]
    assert echo(kept) is kept
    assert repr(echo([("age", ">", np.int8(3)), {"on": np.True_}])) == "[('age', '>', 3), {'on': True}]"
