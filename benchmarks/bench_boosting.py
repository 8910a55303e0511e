"""TripletBoost against a vectorised NumPy transcription that updates every weight in every round.

Each round costs the transcription the same, so it runs some of the rounds, and its time is scaled up.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

import dcomp
from benchmarks.harness import Result, best_times, run_python, seconds, shared_data, speedup, work_folder
from dcomp.models.boosting.class_labels import split_labels
from tests.reference import boosting as naive

ROUNDS = 100_000


def run(quick: bool) -> Iterator[Result]:
    rounds, rows = (ROUNDS // 10, 1_500_000) if quick else (ROUNDS, 15_000_000)
    with work_folder() as folder:
        if data := shared_data():
            films = dcomp.datasets.load_movielens(data / "movielens-small", min_ratings=10)
            genres = split_labels(films.genres, 0.3)[0]
            yield _on_ratings(films, genres, rounds)
            among = films.ratings[films.ratings["item"].isin(genres.index)]
            # About half of the questions get an answer from the ratings.
            sample = dcomp.oracles.Ratings(among).sample("triplet", int(rows / 0.51))
            yield from _on_store("films, 18 labels", sample, genres, rounds, folder / f"boost-films-{rows}")
        points, classes = make_moons(667, noise=0.1, random_state=0)
        sample = dcomp.oracles.Points(points).sample("triplet", rows, flip=0.1)
        yield from _on_store(
            "moons, 2 labels", sample, pd.Series(classes), rounds, folder / f"boost-moons-{rows}"
        )
        if not quick:
            yield from _at_the_size_of_movielens_1m(folder / "simulated-1m")


def _fit(source, labels: pd.Series, rounds: int) -> None:
    dcomp.TripletBoost(rounds, via="answers", random_state=0).fit(source, labels)


def _transcription(labels: pd.Series, sides_of, rounds: int) -> None:
    y = np.where(pd.crosstab(labels.index, labels.to_numpy()).to_numpy(), 1.0, -1.0).copy(order="C")
    label_sets = np.unique(y, axis=0, return_inverse=True)[1]
    weights, rng = np.full(y.shape, 1 / y.size), np.random.default_rng(0)
    for _ in range(rounds):
        weights, _, _ = naive.boost_round(
            weights, y, sides_of(*naive.draw_pair(weights, label_sets, rng)), "per-label"
        )


def _seconds_for(rounds: int, labels: pd.Series, sides_of, timed: int) -> float:
    times = best_times(
        {str(n): lambda n=n: _transcription(labels, sides_of, n) for n in (0, timed)}, rounds=2
    )
    return (times[str(timed)] - times["0"]) * rounds / timed


def _on_ratings(films, genres: pd.Series, rounds: int) -> Result:
    matrix = films.ratings.pivot(index="user", columns="item", values="rating")[genres.index.unique()]
    matrix = np.ascontiguousarray(matrix)
    ours = best_times({"ours": lambda: _fit(films.oracle, genres, rounds)})["ours"]
    theirs = _seconds_for(rounds, genres, lambda j, k: naive.ratings_sides(matrix, j, k), rounds // 25)
    return speedup(f"{rounds:,} rounds on movielens-small, oracle included", ours, theirs, at_least=25)


def _on_store(name: str, sample, labels: pd.Series, rounds: int, store: Path) -> Iterator[Result]:
    if not store.exists():
        dcomp.ingest(sample, store)
    ours = best_times({"ours": lambda: _fit(dcomp.read(store), labels, rounds)}, rounds=4)["ours"]
    n, loaded, arranged = labels.index.nunique(), {}, {}

    def load() -> None:
        loaded.update(
            zip(("anchor", "near", "far"), dcomp.read(store).frame.compute().to_numpy().T.copy(), strict=True)
        )

    def arrange() -> None:
        pairs = loaded["near"] * n + loaded["far"]
        arranged["anchors"] = loaded["anchor"][np.argsort(pairs)]
        arranged["starts"] = np.concatenate([[0], np.cumsum(np.bincount(pairs, minlength=n * n))])

    def sides(nearer_to):
        return lambda j, k: np.sign(
            np.bincount(nearer_to(j, k), minlength=n) - np.bincount(nearer_to(k, j), minlength=n)
        )

    looking_up = sides(
        lambda j, k: arranged["anchors"][slice(*arranged["starts"][j * n + k : j * n + k + 2])]
    )
    scanning = sides(lambda j, k: loaded["anchor"][(loaded["near"] == j) & (loaded["far"] == k)])
    loading, arranging = seconds(load), seconds(arrange)
    what = f"{rounds:,} rounds on {len(loaded['near']) / 1e6:.1f} million stored triplets ({name}), against NumPy that"
    theirs = loading + arranging + _seconds_for(rounds, labels, looking_up, rounds // 25)
    yield speedup(f"{what} sorts them by pair first", ours, theirs, at_least=50)
    yield speedup(
        f"{what} searches them each round", ours, loading + _seconds_for(rounds, labels, scanning, 40), 50
    )


def _at_the_size_of_movielens_1m(folder: Path) -> Iterator[Result]:
    if not folder.exists():
        write_simulated_1m(folder)
    elapsed, peak = run_python("-m", "dcomp", "movielens", folder)
    name = "dcomp movielens on simulated ratings of the size of MovieLens 1M, three splits"
    yield Result(f"{name}: time", elapsed, "s")
    yield Result(f"{name}: memory", peak.total, "GiB")


def write_simulated_1m(folder: Path) -> None:
    """A million ratings by 6,040 users of 3,706 films, with long tails of both, in that edition's layout."""
    rng = np.random.default_rng(0)
    n_users, n_films, n_genres = 6040, 3706, 18
    genres = rng.random((n_films, n_genres)) < 0.2 / np.arange(1, n_genres + 1)
    genres[np.arange(n_films), (n_genres * rng.random(n_films) ** 2.5).astype(int)] = True
    chances = np.outer(rng.lognormal(0, 1.0, n_users), rng.gamma(0.5, size=n_films))
    user, film = np.divmod(
        np.sort(np.argsort(rng.exponential(size=chances.shape) / chances, axis=None)[:1_000_209]), n_films
    )
    liking = (rng.normal(0, 0.3, (n_users, n_genres)) @ genres.T + rng.normal(3.6, 0.5, n_films))[user, film]
    stars = np.clip(np.rint(liking + rng.normal(0, 0.85, len(user))), 1, 5)
    folder.mkdir()
    np.savetxt(folder / "ratings.dat", np.column_stack([user + 1, film + 1, stars]), "%d::%d::%d::0")
    lines = [
        f"{at + 1}::Film::{'|'.join(f'genre {g}' for g in np.flatnonzero(own))}\n"
        for at, own in enumerate(genres)
    ]
    (folder / "movies.dat").write_text("".join(lines))
