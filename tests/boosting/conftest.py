import pytest

from dcomp import TripletBoost
from dcomp.data.table import cache
from dcomp.models.boosting import shards
from tests.boosting import simulated


@pytest.fixture(scope="session")
def labels():
    return simulated.blobs()[1]


@pytest.fixture(scope="session")
def rows():
    return simulated.triplets(simulated.blobs()[0], 12_000)


@pytest.fixture(scope="session")
def answers(rows):
    return simulated.table(rows)


@pytest.fixture(scope="session")
def model(answers, labels):
    """Trained on items 0 to 29 of 40."""
    return TripletBoost(300, random_state=0).fit(answers, labels[:30])


@pytest.fixture
def little_memory(monkeypatch):
    """Call it to make a small table take several shards, which lie in scratch files or in memory."""

    def shrink(*, stored, rows_per_shard=4000):
        monkeypatch.setattr(shards, "worker_memory", lambda: 400 * rows_per_shard)
        monkeypatch.setattr(shards, "_MOST_ROWS_UNSHUFFLED", 0)
        monkeypatch.setattr(cache, "worker_memory", lambda: 0 if stored else 2**40)

    return shrink
