import os

import pytest

from tests.store.places import disk, moto, place

__all__ = ["disk", "moto", "place"]


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """No test cuts the power, and the waits take a third of an ingest. Processes that tests start still wait."""
    monkeypatch.setattr(os, "fsync", os.fstat)
