import gc
import os
from pathlib import Path

import dask
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

settings.register_profile(
    "dcomp",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("dcomp")

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_collection_finish():
    """Imports and compilers leave millions of objects, which every full collection would visit."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and expected results, which is not part of the repository."""
    folder = Path(os.environ.get("DCOMP_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        absent = pytest.fail if os.environ.get("CI") else pytest.skip
        absent("needs the public data sets in ../shared or $DCOMP_SHARED")
    return folder


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    """A client of two worker processes, which is Dask's scheduler during the test."""
    from distributed import Client

    with dask.config.set(scheduler=None), Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process."""
    from dcomp.fronts.cli.app import build_app

    app = build_app()

    def run(*arguments):
        return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)

    return run
