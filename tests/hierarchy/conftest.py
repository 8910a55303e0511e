import pytest

from dcomp.models.evidence.facts import Evidence


@pytest.fixture
def untested_for_noise(monkeypatch):
    """For checks of a linkage on random rows, where the warning of noise would cost the fit of a space."""
    monkeypatch.setattr(Evidence, "noise", None)
