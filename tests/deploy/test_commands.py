"""The deployment files' own commands as plain processes, with their addresses moved to loopback."""

import contextlib
import io
import json
import os
import socket
import subprocess

import pandas as pd
import psutil
import pytest

from tests.deploy.test_files import DEPLOY, compose_services, manifest
from tests.store.places import KEY, SECRET, seaweedfs_bucket

pytestmark = pytest.mark.services


class Host:
    """Stands in for the containers' network."""

    def __init__(self, folder, cleanup):
        self.folder, self.cleanup = folder, cleanup
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            port, dashboard = (str(each.getsockname()[1]) for each in (one, two))
        self.scheduler = f"tcp://127.0.0.1:{port}"
        self.moves = {
            "tcp://scheduler:8786": self.scheduler,
            "0.0.0.0:8787": f"127.0.0.1:{dashboard}",
            "0.0.0.0": "127.0.0.1",
            "8786": port,
            "/job/job.toml": str(DEPLOY / "job.toml"),
            "/job/example_data.py": str(DEPLOY / "example_data.py"),
        }
        self.bucket = seaweedfs_bucket()
        self.variables = os.environ | {
            "AWS_ENDPOINT_URL": self.bucket.options["endpoint_url"],
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "DASK_SCHEDULER_ADDRESS": self.scheduler,
        }

    def _moved(self, command):
        moved = [self.moves.get(word, word) for word in command]
        # A worker would serve its health check on every address.
        return moved + ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"] * (moved[1] == "worker")

    def start(self, command):
        process = psutil.Popen(self._moved(command), env=self.variables, cwd=self.folder)
        self.cleanup.callback(stop, process)

    def run(self, command):
        done = subprocess.run(
            self._moved(command),
            env=self.variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=200,
        )
        print(done.stderr)
        assert done.returncode == 0
        assert SECRET not in done.stderr
        return done.stderr

    def check_results(self):
        """The latest run has all of the store, and finds the example's three groups."""
        fs = self.bucket.fs
        record = json.loads(fs.cat_file(self.bucket / "results/latest.json"))
        assert record["store"]["rows"] == 80_000 * len(fs.ls(self.bucket / "incoming"))

        def result(name):
            return pd.read_csv(io.BytesIO(fs.cat_file(self.bucket / f"results/{record['folder']}/{name}")))

        clusters, predictions = result("cluster/items.csv"), result("predict/predictions.csv")
        assert len(result("score/scores.csv")) == 90
        assert pd.crosstab(clusters["item"] % 3, clusters["cluster"]).max().sum() >= 85
        assert (predictions["label"] == predictions["item"] % 3).sum() >= 28
        assert not self.bucket.files("scratch")


def stop(process):
    for each in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


@pytest.fixture
def host(tmp_path):
    with contextlib.ExitStack() as cleanup:
        host = Host(tmp_path, cleanup)
        host.run(compose_services()["example-data"]["command"])
        yield host


def command_of(pod):
    (container,) = pod["spec"]["containers"]
    return container["command"]


def test_composes_commands(host):
    services = compose_services()
    for name in ("scheduler", "worker", "worker"):
        host.start(services[name]["command"])
    assert "Published." in host.run(services["job"]["command"])
    host.check_results()
    assert "Nothing has changed." in host.run(services["job"]["command"])


def test_the_dask_jobs_commands(host):
    spec = manifest("daskjob.yaml")["spec"]
    cluster = spec["cluster"]["spec"]
    host.start(command_of(cluster["scheduler"]))
    for number in range(cluster["worker"]["replicas"]):
        host.moves["$(DASK_WORKER_NAME)"] = f"worker-{number}"
        host.start(command_of(cluster["worker"]))
    events = [json.loads(line)["event"] for line in host.run(command_of(spec["job"])).splitlines()]
    assert "published" in events
    host.check_results()


def test_the_cron_jobs_command(host):
    del host.variables["DASK_SCHEDULER_ADDRESS"]
    pod = manifest("cronjob.yaml")["spec"]["jobTemplate"]["spec"]["template"]
    events = [json.loads(line)["event"] for line in host.run(command_of(pod)).splitlines()]
    assert "published" in events
    host.check_results()
