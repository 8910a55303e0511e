"""What a night costs as a store ages, and what a cluster costs. All answers are simulated."""

import copy
import shutil
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dcomp
from benchmarks.bench_store import linked_copy, random_triplets
from benchmarks.harness import (
    Result,
    best_times,
    cpu_seconds,
    seconds,
    slowdown,
    small_cluster,
    unseen,
    work_folder,
)
from dcomp.datasets import make_planted

STEPS = {
    "all": "",
    "sites": 'by = "site"',
    "week": "last_days = 4",
}
WORDS = {"all": "all rows", "sites": "four groups", "week": "the last 4 days"}


def run(quick: bool) -> Iterator[Result]:
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    with work_folder() as folder:
        yield from nights(folder, 20_000 if quick else 1_000_000)
        yield from manifests(folder, 40 if quick else 365)
        yield from warm_start(6_000 if quick else 60_000)
        yield from four_al_on_workers(folder, 300_000 if quick else 9_000_000)


def put_day(folder: Path, days_ago: int, n_rows: int) -> None:
    day = datetime.now(UTC).date() - timedelta(days_ago)
    rows = random_triplets(n_rows, 10_000, 1000 + days_ago)
    rows = rows.append_column("site", pa.array(np.arange(n_rows, dtype=np.int8) % 4))
    (folder / f"date={day}").mkdir(parents=True)
    pq.write_table(rows, folder / f"date={day}/answers.parquet")


def nights(folder: Path, n_rows: int) -> Iterator[Result]:
    """The score steps of the run that follows an append, as its record times them."""
    steps = "".join(
        f'[[steps]]\nrun = "score"\nvia = "answers"\nname = "{name}"\n{keys}\n'
        for name, keys in STEPS.items()
    )
    places = {days: folder / f"nights-{days}" for days in (100, 5)}
    for days, place in places.items():
        shutil.rmtree(place, ignore_errors=True)
        for days_ago in range(1, days + 1):
            put_day(place / "past", days_ago, n_rows)
        put_day(place / "tonight", 0, n_rows)
        dcomp.ingest(place / "past", place / "store", keep="date,site")
        shutil.rmtree(place / "past")
        (place / "job.toml").write_text(f'store = "store"\noutput = "out"\n{steps}')
        dcomp.run_job(place / "job.toml")
        dcomp.ingest(place / "tonight", place / "store", append=True, keep="date,site")
        (place / "out").rename(place / "last-night")
    times: dict[tuple[str, int], list[float]] = {(name, days): [] for name in STEPS for days in places}
    for days, place in 5 * list(places.items()):
        linked_copy(place / "last-night", place / "out")
        for name, facts in dcomp.run_job(place / "job.toml").record["steps"].items():
            assert facts["files_read"] == 1
            times[name, days].append(facts["seconds"])
    for name, words in WORDS.items():
        title = f"A night's scores of {words}, with 100 days of {n_rows:,} rows stored over 5"
        yield slowdown(title, min(times[name, 100]), min(times[name, 5]), at_most=1.5)


def manifests(folder: Path, n_days: int) -> Iterator[Result]:
    """Ten small files a day, merged as a job merges them."""
    store, incoming = folder / "year", folder / "incoming"
    for each in (store, incoming):
        shutil.rmtree(each, ignore_errors=True)
    incoming.mkdir()
    for day in range(n_days):
        files = [incoming / f"{day:03}-{part}.parquet" for part in range(10)]
        for part, file in enumerate(files):
            pq.write_table(random_triplets(480, 200, 10 * day + part), file)
        dcomp.ingest(files, store, append=True)
        if day % 10 == 9:
            dcomp.compact(store)
    for state in ("before", "after"):
        if state == "after":
            dcomp.vacuum(store, keep=1, grace=0)
        own, data = size_of(store, "manifests") + size_of(store, "lists"), size_of(store, "data")
        title = f"Manifests and their lists after {n_days} appends, over the data files, {state} a vacuum"
        yield Result(title, own / data, at_most=0.1, detail=f"{own / 1e6:.2f} MB beside {data / 1e6:.1f} MB")


def size_of(store: Path, area: str) -> int:
    return sum(path.stat().st_size for path in (store / area).rglob("*") if path.is_file())


def warm_start(n_rows: int) -> Iterator[Result]:
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(300, 4)))
    sizes = n_rows, n_rows // 100, 200_000
    old, new, test = (
        points.sample("triplet", n, flip=0.15, random_state=seed) for seed, n in enumerate(sizes)
    )
    yesterday, today = dcomp.Space().fit(old), dcomp.concat([old, new]).persist()
    spaces = {"cold": dcomp.Space(), "warm": copy.deepcopy(yesterday).set_params(warm_start=True)}
    times = {name: cpu_seconds(space.fit, unseen(today)) for name, space in spaces.items()}
    title = f"A warm fit of a space after 1% more than {n_rows:,} answers, over a cold one, in CPU time"
    yield slowdown(title, times["warm"], times["cold"], at_most=0.2)
    accuracy = 100 * dcomp.evaluate(spaces, test)["accuracy"]
    detail = f"{accuracy['warm']:.2f}% against {accuracy['cold']:.2f}%"
    yield Result(
        "Its loss of accuracy", accuracy["cold"] - accuracy["warm"], "points", at_most=0.2, detail=detail
    )


def four_al_on_workers(folder: Path, n_rows: int) -> Iterator[Result]:
    store = folder / f"planted-{n_rows}"
    if not store.exists():
        dcomp.ingest(make_planted(cluster_size=125)[0].sample("quadruplet", n_rows), store)

    def fit() -> None:
        dcomp.Hierarchy("4al").fit(dcomp.read(store))

    on_threads = best_times({"threads": fit}, rounds=2)["threads"]
    for memory in ("4GiB", "1GiB"):
        with small_cluster(memory=memory):
            on_workers = min(seconds(fit) for _ in range(2))
        title = f"4-AL on {n_rows:,} rows with two workers of {memory}, over threads"
        yield slowdown(title, on_workers, on_threads, at_most=2 if memory == "4GiB" else 4)
