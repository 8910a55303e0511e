"""How many neighbours the map keeps, and what it costs. The answers about the digits are simulated."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

import dcomp
from benchmarks.harness import Result, shared_data
from benchmarks.simulated import FLIP
from dcomp.models.space.item_map import item_map
from dcomp.models.space.posterior import Posterior
from dcomp.oracles import Points


def run(quick: bool) -> Iterator[Result]:
    pixels = load_digits().data[: 200 if quick else None]
    answers = Points(pixels).sample("triplet", 220 * len(pixels), flip=FLIP)
    yield neighbours_kept(f"{len(pixels):,} digits", dcomp.Space().fit(answers), 0.45)
    if not quick and (data := shared_data()) is not None:
        yield neighbours_kept("THINGS", dcomp.Space().fit(dcomp.read(data / "things/train.csv.gz")), 0.4)
    n_items, random = 500 if quick else 100_000, np.random.default_rng(0)
    means = 4 * np.eye(10)[random.integers(10, size=n_items)] + random.normal(size=(n_items, 10))
    posterior = Posterior.of(means.astype(np.float32), np.full(means.shape, 0.01, np.float32))
    started = time.process_time()
    kept = item_map(posterior).kept
    seconds = time.process_time() - started
    yield Result(
        f"CPU time to map {n_items:,} items", seconds, "s", at_most=10, detail=f"it keeps {kept:.0%}"
    )


def neighbours_kept(name: str, space: dcomp.Space, at_least: float) -> Result:
    similar = space.items.get_indexer(space.similar(top=10)["neighbor"]).reshape(-1, 10)

    def kept(places) -> float:
        near = NearestNeighbors(n_neighbors=10).fit(places).kneighbors(return_distance=False)
        return (similar[:, :, None] == near[:, None]).any(axis=2).mean()

    detail = f"the first two dimensions keep {kept(space.embedding_.iloc[:, :2]):.3f}"
    return Result(f"Neighbours that the map of {name} keeps", kept(space.map()), "", at_least, detail=detail)
