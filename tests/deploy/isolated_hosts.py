"""Runs one job three times on hosts that share only an S3 server, and prints what came of it as JSON.

It must be started in network, mount and process namespaces of its own, so nothing that it makes can reach
anything else, or outlive it. It runs the job and SeaweedFS. The scheduler and each worker get a further network
namespace on its bridge, and a mount namespace in which the working folder is empty.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import numpy as np
from distributed import Client

from tests.store.places import KEY, SECRET, Place, s3_options

NETWORK = "10.77.0"
ENDPOINT, SCHEDULER = f"http://{NETWORK}.1:8333", f"tcp://{NETWORK}.2:8786"
WORK = Path(sys.argv[1])
JOB = """
store = "s3://lake/{name}/store"
output = "s3://lake/{name}/results"
inputs = [{{ source = "s3://lake/incoming" }}, {{ source = "late.csv" }}]
steps = [
    {{ run = "score" }},
    {{ run = "cluster", linkage = "4al", clusters = 3 }},
    {{ run = "train", labels = "labels.csv", rounds = 500, via = "answers" }},
    {{ run = "predict" }},
]

[dask]
scheduler = "{scheduler}"
timeout = 120
scratch = "s3://lake/scratch"
"""


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


def start_host(number, *command):
    host = f"host{number}"
    ip(f"netns add {host}")
    ip(f"link add {host} type veth peer name eth0 netns {host}")
    ip(f"link set {host} master bridge0 up")
    for line in (f"address add {NETWORK}.{number}/24 dev eth0", "link set eth0 up", "link set lo up"):
        ip(f"-netns {host} {line}")
    # `ip netns exec` also makes a mount namespace.
    hide = 'mount -t tmpfs tmpfs "$0" && cd "$0" && exec "$@"'
    where = ["--host", f"{NETWORK}.{number}", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (WORK / f"{host}.log").open("w") as log:
        subprocess.Popen(
            ["ip", "netns", "exec", host, "sh", "-c", hide, WORK, *command, *where], stdout=log, stderr=log
        )


def start_worker(number):
    start_host(
        number, "dask", "worker", SCHEDULER, "--nthreads", "1", "--no-nanny", "--name", f"host{number}"
    )


def start_seaweedfs():
    (WORK / "s3").mkdir()
    flags = (
        f"-dir={WORK}/s3 -ip={NETWORK}.1 -ip.bind={NETWORK}.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 "
        f"-volume.max=50 -filer.localSocket=filer.sock -s3 -s3.port.iceberg=0 -s3.localSocket=s3.sock"
    )
    with (WORK / "seaweedfs.log").open("w") as log:
        subprocess.Popen(["weed", "server", *flags.split()], stdout=log, stderr=log, cwd=WORK)


def once_it_works(action):
    deadline = time.monotonic() + 120
    while True:
        try:
            return action()
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def answers(seed):
    """Simulated answers about 30 items in three groups, which are their numbers modulo 3."""
    rows = np.argsort(np.random.default_rng(seed).random((3000, 30)))[:, :3]
    swapped = (rows[:, 0] - rows[:, 2]) % 3 == 0
    rows[swapped] = rows[swapped][:, [0, 2, 1]]
    return [tuple(map(str, row)) for row in rows]


def run_job(bucket, name, workers, once_ingested=None):
    (WORK / "job.toml").write_text(JOB.format(name=name, scheduler=SCHEDULER))
    command = ["dcomp", "run", "job.toml", "--json-logs", "--wait-for-workers", str(workers)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=WORK) as job:
        for line in job.stderr:
            print(name, line, end="", file=sys.stderr)
            if json.loads(line)["event"] == "ingested" and once_ingested:
                job.send_signal(signal.SIGSTOP)
                once_ingested()
                job.send_signal(signal.SIGCONT)
    assert job.returncode == 0
    record = json.loads(bucket.fs.cat_file(bucket / f"{name}/results/latest.json"))
    folder = bucket / f"{name}/results/{record['folder']}"
    files = {
        file: hashlib.sha256(bucket.fs.cat_file(f"{folder}/{file}")).hexdigest() for file in record["files"]
    }
    return {"rows": record["store"]["rows"], "files": files}


def cut_off_at_task(number, dask_worker):
    """On a worker: take its link down just as it starts its n-th task from now."""
    execute, started = dask_worker.execute, []

    def execute_and_count(*arguments, **options):
        started.append(None)
        if len(started) == number:
            subprocess.run(["ip", "link", "set", "eth0", "down"], check=True)
        return execute(*arguments, **options)

    dask_worker.execute = execute_and_count


def main():
    os.environ.update(
        AWS_ENDPOINT_URL=ENDPOINT,
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        TMPDIR=str(WORK),
        # The kernel answers these probes, so a host that is merely busy is not taken for lost. Dask allows no less.
        DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP="11s",
    )
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.makedirs("/run/netns", exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run/netns"], check=True)
    for line in ("link set lo up", "link add bridge0 type bridge", f"address add {NETWORK}.1/24 dev bridge0"):
        ip(line)
    ip("link set bridge0 up")
    start_seaweedfs()
    start_host(2, "dask", "scheduler")
    start_worker(3)
    start_worker(4)

    bucket, here = Place("s3://lake", s3_options(ENDPOINT, retries=True)), Place(str(WORK))
    once_it_works(lambda: bucket.fs.makedirs("lake", exist_ok=True))
    for day in range(6):
        once_it_works(lambda day=day: bucket.put(f"incoming/{day}.csv", answers(day)))
    here.put("late.csv", answers(6))
    here.put("labels.csv", "item,label\n" + "".join(f"{item},{item % 3}\n" for item in range(21)))

    def names():
        return sorted(worker["name"] for worker in client.scheduler_info(n_workers=-1)["workers"].values())

    def join_late():
        start_worker(5)
        client.wait_for_workers(2, timeout=120)

    with Client(SCHEDULER, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        found = {"see_labels": list(client.run(os.path.exists, str(WORK / "labels.csv")).values())}
        found["plain"] = run_job(bucket, "plain", 2)
        (victim,) = (address for address in client.nthreads() if f"{NETWORK}.4:" in address)
        client.run(cut_off_at_task, 8, workers=[victim])
        found["cut"], found["workers_after_the_cut"] = run_job(bucket, "cut", 2), names()
        found["late"] = run_job(bucket, "late", 1, join_late)
        tasks = client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count))
        found["tasks"], found["scratch"] = dict(tasks.values()), sorted(bucket.files("scratch"))
    print(json.dumps(found), flush=True)


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
        os._exit(1)  # Dask's clean-up would wait for hosts that have failed.
