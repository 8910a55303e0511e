"""The methods that make one table from another."""

import pickle
from collections import Counter
from fractions import Fraction

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dcomp
from dcomp import Comparisons, InputError
from dcomp.data.table import shuffle
from dcomp.data.table.graph import after
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.resampling import hold_out
from dcomp.oracles import Points
from tests.reference.quality import question_and_answer
from tests.table.strategies import answers, rows_of, votes

METHODS = {
    "where": lambda table: table.where("rater!=b"),
    "sample": lambda table: table.sample(0.6, random_state=1),
    "sample raters": lambda table: table.sample(0.6, by="rater"),
    "resample": lambda table: table.resample(random_state=1),
    "resample raters": lambda table: table.resample(by=["rater"], random_state=1),
    "folds": lambda table: table.folds(3)[1][0],
    "cap": lambda table: table.cap_repeats(2),
    "fewer partitions": lambda table: table.repartition(1),
    "more partitions": lambda table: table.repartition(11),
    "map": lambda table: table.map_partitions(lambda frame: frame[frame.rater != "b"]),
    "concat": lambda table: dcomp.concat([table, table]),
}
pytestmark = pytest.mark.filterwarnings("ignore:No row has")


def by_question(table):
    tallies = {}
    for row, count in votes(table).items():
        question, answer = question_and_answer(table.kind, row[: len(COLUMNS[table.kind])])
        tallies.setdefault(question, Counter())[answer] += count
    return tallies


@pytest.fixture
def survey():
    """Odd-one-out answers of twelve raters, of whom r0 has failed a catch trial."""
    random = np.random.default_rng(0)
    rows = [[0, 0, 1], *(random.permutation(9)[:3] for _ in range(599))]
    frame = pd.DataFrame(rows, columns=COLUMNS["odd-one-out"])
    frame = frame.assign(rater=[f"r{row % 12}" for row in range(600)], rt=random.integers(900, size=600))
    with pytest.warns(dcomp.DcompWarning, match="catch trial"):
        return Comparisons.from_frame(frame, "odd-one-out", keep=["rt"], npartitions=3)


@pytest.fixture
def small_shuffles(monkeypatch):
    monkeypatch.setattr(shuffle, "ROWS_AT_ONCE", 250)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=8)
@given(drawn=answers(), random=st.randoms(use_true_random=False))
def test_no_result_depends_on_row_order_or_partitions(method, drawn, random):
    order = random.sample(range(len(drawn.rows)), len(drawn.rows))
    rows, counts, groups = ([values[at] for at in order] for values in drawn[1:4])
    other = drawn._replace(rows=rows, counts=counts, groups=groups, npartitions=random.randint(1, 4))
    assert rows_of(METHODS[method](drawn.table())) == rows_of(METHODS[method](other.table()))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_lazy_and_keeps_the_facts(method, survey, small_shuffles):
    def refuse(*args, **kwargs):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        result = METHODS[method](survey.to_kind("triplet"))
        result.to_frame()
        METHODS[method](after(survey, refuse))
    assert (result.kind, result.asked, result.carried) == ("triplet", "odd-one-out", survey.carried)
    assert result.catch_trials == {"r0": (2, 2) if method == "concat" else (1, 1)}
    assert votes(result) == votes(METHODS[method](survey).to_kind("triplet"))


@pytest.mark.filterwarnings("error:Dask annotations")
@pytest.mark.slow
def test_each_method_gives_the_same_on_worker_processes(survey, small_shuffles, request):
    tables = [method(survey) for method in METHODS.values()]
    on_threads = [votes(table) for table in tables]
    request.getfixturevalue("client")
    assert [votes(table) for table in tables] == on_threads
    assert votes(survey.cap_repeats(2).persist()) == on_threads[list(METHODS).index("cap")]


def test_a_derived_table_can_be_pickled(survey):
    table = survey.resample(by="rater").cap_repeats(3).where("rt>100").repartition(4)
    assert votes(table) == votes(pickle.loads(pickle.dumps(table)))


@given(answers(most_items=4), st.integers(1, 6))
def test_a_cap_scales_each_question_to_the_nearest_whole_votes(drawn, limit):
    table = drawn.table()
    capped = table.cap_repeats(limit)
    assert not votes(capped) - votes(table)
    kept = by_question(capped)
    for question, given_votes in by_question(table).items():
        total = min(limit, given_votes.total())
        errors = [
            kept[question][answer] - Fraction(n * total, given_votes.total())
            for answer, n in given_votes.items()
        ]
        assert kept[question].total() == total
        assert max(errors) - min(errors) <= 1  # Else moving a vote would come nearer.


def test_a_cap_does_not_keep_the_first_votes(small_shuffles):
    frame = pd.DataFrame([[1, 2, 3]] * 300 + [[1, 3, 2]] * 700 + [[2, 1, 3]], columns=COLUMNS["triplet"])
    table = Comparisons.from_frame(frame, "triplet", npartitions=4)
    assert votes(table.cap_repeats(10)) == {(1, 2, 3): 3, (1, 3, 2): 7, (2, 1, 3): 1}


def test_a_cap_favours_no_rater():
    rows = [[anchor, -1, -2, rater] for anchor in range(2000) for rater in "aabc"]
    table = Comparisons.from_frame(pd.DataFrame(rows, columns=[*COLUMNS["triplet"], "rater"]), "triplet")
    kept = Counter(row[-1] for row in votes(table.cap_repeats(1)).elements())
    assert kept == pytest.approx({"a": 1000, "b": 500, "c": 500}, abs=70)


@pytest.fixture(scope="module")
def many():
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(40, 2)))
    return points.sample("triplet", 8000, flip=0.2, repeats=2).persist()


def test_a_sample_takes_whole_questions_and_grows_with_its_share(many):
    whole, tenth, half = (by_question(table) for table in (many, many.sample(0.1), many.sample(0.5)))
    assert (len(tenth), len(half)) == pytest.approx((800, 4000), abs=130)
    assert tenth.items() <= half.items() <= whole.items()
    assert len(by_question(many.sample(0.5, random_state=1)).keys() & half) == pytest.approx(2000, abs=130)


def test_draws_that_follow_each_other_are_independent(many):
    shares = [
        many.sample(0.5).sample(0.5),
        many.sample(0.5).split(0.5)[1],
        many.sample(0.5).folds(2)[0][1],
        many.folds(2)[0][0].folds(2)[0][0],
    ]
    assert [len(by_question(table)) for table in shares] == pytest.approx([2000] * 4, abs=130)


def test_a_resample_multiplies_each_question_by_a_poisson_number(many):
    whole, drawn = by_question(many), by_question(many.resample())
    copies = {question: tally.total() // 2 for question, tally in drawn.items()}
    assert all(
        drawn[each] == {answer: n * copies[each] for answer, n in whole[each].items()} for each in drawn
    )
    assert np.bincount(list(copies.values()))[1:4] == pytest.approx(
        8000 / np.e / np.array([1, 2, 6]), abs=130
    )


def test_a_resample_of_raters_draws_as_many_as_there_are(survey):
    whole = votes(survey)
    copies = {
        (row[3 + survey.carried.index("rater")], n / whole[row])
        for row, n in votes(survey.resample(by="rater")).items()
    }
    assert len(dict(copies)) == len(copies) < 12
    assert sum(n for _, n in copies) == 12


def test_folds_share_out_the_questions(many):
    tests = []
    for train, test in many.folds(4):
        assert votes(train) + votes(test) == votes(many)
        assert not by_question(train).keys() & by_question(test).keys()
        tests.append(votes(test))
    assert sum(tests, Counter()) == votes(many)
    assert [test.total() for test in tests] == pytest.approx([4000] * 4, abs=260)


def test_folds_of_raters_are_even(survey):
    raters = [set(test.frame["rater"].compute()) for _, test in survey.folds(4, by="Rater")]
    assert ([len(each) for each in raters], len(set().union(*raters))) == ([3] * 4, 12)
    with pytest.raises(InputError, match="13 folds need at least as many groups"):
        votes(survey.folds(13, by="rater")[0][1])


def test_the_triplets_of_a_trial_stay_together():
    shown = [np.random.default_rng(trial).permutation(np.arange(100, 130))[:5] for trial in range(60)]
    table = Comparisons.from_choices([*range(60)] * 3, shown * 3, 2, ranked=True)
    other_order = Comparisons.from_choices(
        [0, 999], [[*shown[0][:2], *shown[0][:1:-1]], shown[0]], 2, ranked=True
    )
    joined = dcomp.concat([table, other_order])
    for part, per_trial in [
        (table.sample(0.5), 21),
        (table.split(0.5)[1], 21),
        (table.folds(3)[0][1], 21),
        (joined.cap_repeats(1), 7),
    ]:
        assert set(Counter(row[0] for row in votes(part).elements()).values()) == {per_trial}
    assert table.carried == ()


@given(answers(), st.integers(1, 14))
def test_repartition_and_persist_keep_the_order(drawn, npartitions):
    table = drawn.table().repartition(npartitions).persist()
    assert (table.n_partitions, table.n_rows) == (npartitions, len(drawn.rows))
    assert table.to_array().tolist() == drawn.table().to_array().tolist()


def test_a_persisted_table_is_loaded_once(survey):
    loads = []
    table = after(survey, lambda block: loads.append(len(block)) or block).persist()
    assert (votes(table), votes(table), len(loads)) == (votes(survey), votes(survey), 3)


def test_concat_joins_items_and_columns():
    first = pd.DataFrame({"anchor": [10], "near": [2], "far": [3], "day": [1], "rt": [0.5]})
    second = pd.DataFrame({"anchor": ["a"], "near": ["10"], "far": ["2"], "day": ["x"], "count": [4]})
    tables = [
        Comparisons.from_frame(first, "triplet", keep=["day", "rt"]),
        Comparisons.from_frame(second, "triplet", keep=["day"]),
    ]
    joined = dcomp.concat(tables)
    assert (list(joined.items), joined.n_rows) == (["2", "3", "10", "a"], 2)
    rows = joined.to_frame().compute().fillna({"rt": -1}).to_numpy().tolist()
    assert rows == [["10", "2", "3", 1, "1", 0.5], ["a", "10", "2", 4, "x", -1]]


def test_map_partitions_changes_rows_and_columns(survey):
    def weigh(frame, slow, *, votes):
        return frame.assign(count=np.where(frame.rt > slow, votes, 0), late=frame.rt > 800).drop(columns="rt")

    table = survey.map_partitions(weigh, 300, votes=2)
    expected = weigh(survey.to_frame().compute(), 300, votes=2).query("count > 0")
    assert table.carried == ("rater", "late")
    assert table.to_frame().compute().to_dict("list") == expected.to_dict("list")


def test_map_partitions_takes_the_types_from_meta(survey):
    def first_half(frame):
        return frame.assign(half=[rt / 2 for rt in frame.rt], check=frame.rt.iloc[0] * 0)

    with pytest.raises(InputError, match="`meta=`"):
        survey.map_partitions(first_half)
    types = dict(survey.to_frame().dtypes) | {"half": float, "check": int}
    halves = survey.map_partitions(first_half, meta=types).frame["half"]
    assert 2 * halves.sum().compute() == survey.frame["rt"].sum().compute()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda table: table.sample(10), "at most 1"),
        (lambda table: table.folds(1), "at least 2"),
        (lambda table: table.folds(10**9), "limited"),
        (lambda table: table.folds(3, by="day"), 'no column "day"'),
        (lambda table: table.resample(by=len), "name of a carried column"),
        (lambda table: table.cap_repeats(0), "at least 1"),
        (lambda table: table.repartition(0), "at least 1"),
        (lambda table: table.filter("rt", lambda rt: rt > 3), "use map_partitions"),
        (lambda table: table.exclude("rt", [(">", 3)]), "not with tuple"),
        (lambda table: table.map_partitions(len), "not int"),
        (lambda table: table.map_partitions(lambda frame: frame[["rt"]]), 'no column "odd"'),
        (lambda table: table.map_partitions(lambda frame: frame.assign(odd=99)).n_rows, '"99" as odd'),
        (lambda table: table.map_partitions(lambda frame: frame.assign(odd=frame.other1)).n_rows, "itself"),
        (lambda table: table.map_partitions(lambda frame: frame.assign(count=0.5)).n_rows, "whole number"),
        (lambda table: dcomp.concat([]), "no tables"),
        (lambda table: dcomp.concat(table), "a list of tables"),
        (
            lambda table: dcomp.concat(
                [table.to_kind("triplet"), Comparisons.from_array([[1, 2, 3]], "triplet")]
            ),
            "one kind",
        ),
    ],
)
def test_bad_arguments_are_named(survey, use, message):
    with pytest.raises(InputError, match=message):
        use(survey)


@pytest.mark.parametrize("persisted", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.compute(),
        lambda frame: frame[frame.rt >= 0].assign(late=frame.rt > 5).repartition(npartitions=1),
        lambda frame: dd.from_pandas(frame.compute().query("rt >= 0"), npartitions=2),
    ],
)
def test_a_round_trip_through_a_frame_keeps_what_was_asked(survey, change, persisted):
    triplets = (survey.repartition(4) if persisted else survey).to_kind("triplet")
    back = Comparisons.from_frame(change(triplets.to_frame()), "triplet")
    assert (back.asked, back.catch_trials) == ("odd-one-out", {"r0": (1, 1)})
    assert (back.carried, votes(back)) == (triplets.carried, votes(triplets))
    with pytest.raises(InputError, match="cannot identify the rank score"):
        dcomp.centrality(back, "rank", via="answers")


def test_a_frame_has_stable_keys_and_loads_only_the_columns_selected(survey):
    loaded = []
    table = after(survey, lambda block: loaded.append(tuple(block.carried)) or block)
    changed = table.frame
    changed["rt"] = 0
    assert table.frame.__dask_keys__() == table.frame.__dask_keys__() != survey.frame.__dask_keys__()
    assert table.frame["rt"].sum().compute() == survey.frame.compute()["rt"].sum()
    assert table.to_frame()[["odd"]].compute().shape == (599, 1)
    assert loaded == [("rt",)] * 3 + [()] * 3


def test_scores_by_several_columns_are_those_of_each_combination(survey):
    table = survey.map_partitions(lambda frame: frame.assign(slow=frame.rt > 450))
    scores = dcomp.centrality(table, by=["slow", "rater"], via="answers")
    assert scores.index.names == ["slow", "rater", "item"]
    own = dcomp.centrality(table.where(["slow=true", "rater=r10"]), via="answers").dropna()
    pd.testing.assert_frame_equal(scores.loc["true"].loc["r10"], own)


@pytest.mark.parametrize("pad", [-1, 0])
def test_padding_is_no_item(pad):
    trials = np.array([[1, 2, 3, 4, 5], [2, 1, 3, pad, pad], [4, 5, 3, 1, pad]])
    with pytest.warns(dcomp.DcompWarning, match=f"padding={pad}"):
        table = Comparisons.from_choices(trials[:, 0], trials[:, 1:], 1)
    assert (table.n_rows, list(table.items)) == (6, [1, 2, 3, 4, 5])
    assert votes(Comparisons.from_choices(trials[:, 0], trials[:, 1:], 1, padding=pad)) == votes(table)
    assert pad in Comparisons.from_choices(trials[:, 0], trials[:, 1:], 1, padding=None).items


def test_dcomps_own_split_is_independent_of_the_users():

    training, _ = Points(np.arange(60.0)[:, None] ** 2).sample("triplet", 10_000).split(0.5, random_state=0)
    rest, test = hold_out(training, 0.25, 0)
    assert rest.n_rows + test.n_rows == training.n_rows
    assert test.n_rows / training.n_rows == pytest.approx(0.25, abs=0.03)
