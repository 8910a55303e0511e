"""A data lake that changes at random, with a model of the rows that its store must hold. Answers are simulated."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp
from dcomp.data.store.versions import Store
from tests.reference.store import stored_rows

ITEMS = ["anchor", "near", "far"]


def answers(rng, n_rows, n_items, flip=0.1):
    """Random questions about items on a line."""
    rows = rng.integers(n_items, size=(4 * n_rows + 50, 3))
    anchor, one, two = rows[(rows != np.roll(rows, 1, axis=1)).all(axis=1)][:n_rows].T
    first = (abs(anchor - one + 0.1) < abs(anchor - two + 0.1)) ^ (rng.random(n_rows) < flip)
    return pd.DataFrame(
        {"anchor": anchor, "near": np.where(first, one, two), "far": np.where(first, two, one)}
    )


def write(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False) if path.suffix == ".csv" else rows.to_parquet(path, index=False)
    return path


def counted(*frames):
    return Counter(map(tuple, pd.concat(frames)[ITEMS].astype(str).to_numpy().tolist()))


def flipped(rng, rows, share):
    swap = rng.random(len(rows)) < share
    return rows.assign(
        near=np.where(swap, rows["far"], rows["near"]), far=np.where(swap, rows["near"], rows["far"])
    )


def studies(rng):
    """Files of independent answers, in designs that make them share many rows."""
    pool, controls = answers(rng, 600, 100), answers(rng, 10, 100)
    yield "few items", [answers(rng, rows, 6) for rows in (40, 2000, 300, 40, 900, 2000)]
    yield "coin flips", [answers(rng, 800, 15, flip=0.5) for _ in range(6)]
    yield "no noise", [answers(rng, 800, 20, flip=0) for _ in range(6)]
    yield "one list", [flipped(rng, pool[:150], 0.1) for _ in range(12)]
    yield "one easy list", [flipped(rng, pool[:400], 0.02) for _ in range(12)]
    yield "a pool", [flipped(rng, pool.sample(90, random_state=rng), 0.1) for _ in range(24)]
    yield "controls", [pd.concat([answers(rng, 500, 100), *[controls] * 10]) for _ in range(6)]
    yield "raters who agree", [pool[:50].assign(rater=f"r{number}") for number in range(6)]


class Undecided(Exception):
    """An ingest stopped where most rows match by chance."""


class Lake:
    """A folder of Hive days, and a Delta table. A row's index is its identity, which no file shows."""

    def __init__(self, root, seed, n_items, raters):
        self.root, self.rng, self.n_items, self.raters = root, np.random.default_rng(seed), n_items, raters
        self.names, self.files, self.leaving = itertools.count(), {}, []
        self.rows, self.held, self.deleted = pd.DataFrame(), set(), set()
        self.delta = self.new_rows(300)
        self.write_delta(self.delta)

    def live(self, n_steps):
        """Ingest after each change, and compare. Gives the number of refusals."""
        changes = [self.append] * 3 + [
            self.rewrite,
            self.deepen,
            self.compact,
            self.compact_slowly,
            self.rename,
        ]
        changes += [self.expire, self.change_delta, self.change_delta, self.delete, self.lift, self.tidy]
        refusals = 0
        for step in range(n_steps):
            change = self.append if len(self.files) < 3 else changes[self.rng.integers(len(changes))]
            leaving, self.leaving = self.leaving, []
            for path in leaving:
                path.unlink()
            change()
            refusals += self.ingest()
            banned = set(self.rows.index[self.rows[ITEMS].isin(self.deleted).any(axis=1)])
            self.held = self.held.union(*(rows.index for rows in self.files.values())) - banned
            expected = self.rows.loc[sorted(self.held | set(self.delta.index) - banned)]
            assert stored_rows(self.root / "store") == counted(expected), (step, change.__name__)
        return refusals

    def ingest(self):
        store, sources = self.root / "store", [self.root / "days", self.root / "delta"]
        version = Store(store).manifests.newest()
        try:
            dcomp.ingest(sources, store, append=True)
            return 0
        except dcomp.InputError as error:
            refusal = str(error)
        if self.n_items < 20 and not self.raters:
            raise Undecided(refusal)
        # Only a file that has some stored rows and some others may be refused.
        assert "each has others too" in refusal, refusal
        assert any(0 < rows.index.isin(self.held).sum() < len(rows) for rows in self.files.values()), refusal
        assert Store(store).manifests.newest() == version
        dcomp.ingest(sources, store, append=True, overlap="once")
        return 1

    def new_rows(self, n_rows):
        rows = answers(self.rng, n_rows, self.n_items)
        if self.raters:
            rows["rater"] = self.rng.integers(self.raters, size=n_rows).astype(str)
        rows.index += len(self.rows)
        self.rows = pd.concat([self.rows, rows])
        return rows

    def put(self, folder, rows):
        path = folder / f"part-{next(self.names)}.{self.rng.choice(['csv', 'parquet'])}"
        self.files[write(path, rows)] = rows

    def take(self, count=1, unlink=True):
        """Some files of one day leave. Gives the day's folder, and their rows in a new order."""
        paths = list(self.files)
        day = (
            self.root / "days" / paths[self.rng.integers(len(paths))].relative_to(self.root / "days").parts[0]
        )
        own = [path for path in paths if path.is_relative_to(day)]
        chosen = [own[at] for at in self.rng.permutation(len(own))[:count]]
        rows = pd.concat(self.files.pop(path) for path in chosen)
        for path in chosen:
            path.unlink() if unlink else self.leaving.append(path)
        return day, rows.sample(frac=1, random_state=self.rng)

    def append(self):
        self.put(self.root / f"days/day={self.rng.integers(3)}", self.new_rows(self.rng.integers(150, 700)))

    def rewrite(self):
        self.put(*self.take(99))

    def deepen(self):
        day, rows = self.take(99)
        for hour in range(2):
            self.put(day / f"hour={hour}", rows[hour::2])

    def compact(self):
        self.put(*self.take(2))

    def compact_slowly(self):
        self.put(*self.take(2, unlink=False))

    def rename(self):
        path = list(self.files)[self.rng.integers(len(self.files))]
        self.files[path.rename(path.with_stem(f"moved-{next(self.names)}"))] = self.files.pop(path)

    def expire(self):
        self.take()

    def write_delta(self, rows, **options):
        import deltalake

        deltalake.write_deltalake(self.root / "delta", rows.reset_index(drop=True), **options)

    def change_delta(self):
        import deltalake

        table, choice = deltalake.DeltaTable(self.root / "delta"), self.rng.integers(5)
        if choice == 0:
            table.optimize.compact()
        elif choice == 1:
            bound = self.rng.choice([self.n_items // 2, self.n_items])
            table.delete(f"anchor < {bound}")
            self.delta = self.delta[self.delta["anchor"] >= bound]
        elif choice == 2:
            self.delta = self.new_rows(200)
            self.write_delta(self.delta, mode="overwrite")
        else:
            rows = self.new_rows(100)
            for _ in range(choice - 2):  # Twice gives two files of equal bytes.
                self.write_delta(rows, mode="append")
                self.rows = pd.concat([self.rows, rows], ignore_index=True)
                self.delta = pd.concat([self.delta, self.rows[-100:]])

    def delete(self):
        item = int(self.rng.choice(self.rows.loc[sorted(self.held), "anchor"]))
        dcomp.delete(self.root / "store", f"item={item}")
        self.deleted.add(item)

    def lift(self):
        if self.deleted:
            dcomp.delete(self.root / "store", f"item={self.deleted.pop()}", lift=True)

    def tidy(self):
        dcomp.compact(self.root / "store")
        dcomp.vacuum(self.root / "store", keep=1, grace=0)
