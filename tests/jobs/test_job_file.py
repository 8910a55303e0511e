import pytest

import dcomp
from dcomp.fronts.jobs.job_file import read_job

TOP = 'store = "store"\noutput = "out"\n'
SCORE = '[[steps]]\nrun = "score"\n'


def problems(tmp_path, text):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(dcomp.InputError) as caught:
        dcomp.run_job(tmp_path / "job.toml")
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]
    return str(caught.value).replace(str(tmp_path / "job.toml"), "").splitlines()


def test_every_mistake_is_named_at_once(tmp_path):
    text = """
        store = "store"
        ouput = "out"
        [[inputs]]
        source = "in"
        chioce = "picked"
        count = 1.5
        [dask]
        worker = 2
        [[steps]]
        run = "cluster"
        linkage = "ward"
        [[steps]]
        run = "train"
        labels = "labels.csv"
        round = 10
        seed = "1"
        [[steps]]
        run = "scores"
    """
    assert sorted(problems(tmp_path, text)) == [
        ', "ouput": unknown key. Did you mean "output"?',
        ', "output": this key is required.',
        ', [dask], "worker": unknown key. Did you mean "workers"?',
        ', input 1, "chioce": unknown key. Did you mean "choice"?',
        ', input 1, "count": Input should be a valid string.',
        ", step 1 (cluster), \"linkage\": Input should be 'auto', 'regraft', 'adds', '4al' or '4kal'.",
        ', step 2 (train), "round": unknown key. Did you mean "rounds"?',
        ', step 2 (train), "seed": Input should be a valid integer.',
        ', step 3, "run": must be one of: '
        "info, score, cluster, train, predict, report, fit, similar, evaluate, compare, scale.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("store = ", "is not TOML"),
        (TOP, '"steps": this key is required'),
        (TOP + '[steps]\nrun = "score"', "write each as a [[steps]] table"),
        (TOP + SCORE * 2, "Give each its own name"),
        (TOP + SCORE + 'name = "../up"', '"name"'),
        (TOP + SCORE + 'scores = ["rnak"]', 'Unknown score "rnak"'),
        (TOP + SCORE + 'scores = "rank"\n[[inputs]]\nsource = "in"\nkind = "odd-one-out"', "cannot identify"),
        (TOP + '[[steps]]\nrun = "predict"', "needs a model, or a train step"),
        (TOP + '[[steps]]\nrun = "similar"', "needs a space, or a fit step"),
        (TOP + '[[steps]]\nrun = "evaluate"', "needs something to evaluate"),
        (TOP + '[[steps]]\nrun = "fit"\ndim = "many"', '"dim"'),
        (TOP + '[[steps]]\nrun = "fit"\nfeatures = "absent.npy"', "absent.npy: no such file"),
        (TOP + '[[steps]]\nrun = "train"\nlabels = "absent.csv"', "absent.csv: no such file"),
        (TOP + SCORE + '[[inputs]]\nsource = "."', "outside the input folder"),
        ('store = "store"\noutput = "store/out"\n' + SCORE, "inside the store"),
        (TOP + SCORE + '[dask]\nworkers = 2\nscheduler = "tcp://127.0.0.1:1"', "not both"),
        (TOP + SCORE + "[dask]\nperformance_report = true", "needs a cluster"),
        (TOP + SCORE, "There is no store"),
    ],
)
def test_a_bad_job_is_refused_before_any_work(tmp_path, text, message):
    assert message in problems(tmp_path, text)[0]


@pytest.mark.parametrize(
    "text",
    [
        TOP + 'secret_key = "hunter2"\n' + SCORE,
        TOP + SCORE + '[storage_options]\nsecret = "hunter2"',
        'store = "sftp://ann:hunter2@127.0.0.1/store"\noutput = "out"\n' + SCORE,
    ],
)
def test_credentials_are_refused_and_not_repeated(tmp_path, text):
    (message,) = problems(tmp_path, text)
    assert "come from the environment" in message
    assert "hunter2" not in message


def test_paths_start_at_the_job_file_which_may_come_from_notepad(tmp_path):
    (tmp_path / "job.toml").write_text(TOP + SCORE, encoding="utf-8-sig", newline="\r\n")
    assert read_job(tmp_path / "job.toml").store == str(tmp_path / "store")
