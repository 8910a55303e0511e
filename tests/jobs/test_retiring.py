"""Retired items. All answers here are simulated."""

import base64
import gzip
import io
import re

import pandas as pd
import pytest

import dcomp
from tests.jobs.nightly import SCORE, Nightly
from tests.jobs.test_gate import FIT, answers

PARTS = '[[steps]]\nrun = "fit"\nname = "parts"\ndim = 2\nnonnegative = true\nprior_weight = 1.0\n'
STEPS = f"""{SCORE}{FIT}
[[steps]]
run = "similar"
top = 2
[[steps]]
run = "cluster"
clusters = 3
resamples = 2
[[steps]]
run = "train"
labels = "labels.csv"
rounds = 20
via = "answers"
[[steps]]
run = "predict"
"""


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
def test_a_retired_item_is_in_no_result_and_its_answers_still_count(disk, tmp_path):
    rows = answers(0, 600, items=20).map("item-{:02}".format).assign(rater=["a", "b"] * 300)
    disk.put("in/0.csv", rows.to_csv(index=False))
    (tmp_path / "labels.csv").write_text("item,label\n" + "".join(f"item-{n:02},{n % 2}\n" for n in range(8)))
    job = Nightly(disk, tmp_path / "job.toml").write(STEPS)
    job.run()
    before = job.results

    def read(results, name):
        return pd.read_csv(io.BytesIO(results[name]))

    neighbors = read(before, "similar/similar.csv").query("item == 'item-00'")["neighbor"]
    retired = sorted({read(before, "cluster/medoids.csv")["medoid"][0], *neighbors, "item-19"})
    more = '[[steps]]\nrun = "report"\n[[steps]]\nrun = "compare"\nby = "rater"\npermutations = 20'
    outcome = job.write(PARTS + STEPS + more, f"retire = {[*retired, 'typo']}").run(force=True)
    assert "`retire` names items that the store does not have: typo." in outcome.record["warnings"]
    after = job.results
    packed = re.search(rb"H4sI[\w+/=]+", after["report/report.html"])[0]
    texts = {name: text for name, text in after.items() if not name.endswith((".space", ".dcomp"))}
    texts["the report's data"] = gzip.decompress(base64.b64decode(packed))
    assert b"item-" in texts["the report's data"]
    assert [name for name, text in texts.items() if any(item.encode() in text for item in retired)] == []

    for name in ("score/scores.csv", "fit/coordinates.csv", "predict/predictions.csv", "cluster/items.csv"):
        expected = read(before, name).query("item not in @retired").reset_index(drop=True)
        pd.testing.assert_frame_equal(read(after, name), expected)
    everyone = dcomp.Space.load(f"{outcome.folder}/fit/model.space").similar(top=19)
    expected = everyone.query("item not in @retired and neighbor not in @retired").groupby("item").head(2)
    found = read(after, "similar/similar.csv")
    assert found[["item", "neighbor"]].values.tolist() == expected[["item", "neighbor"]].values.tolist()
    assert set(found["rank"]) == {1, 2}
    assert read(after, "cluster/medoids.csv")["size"].sum() == len(read(after, "cluster/support.csv")) + 1
