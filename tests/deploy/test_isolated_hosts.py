import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.services
ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0,
    reason="makes network and mount namespaces, as only root may",
)
def test_a_job_on_hosts_that_share_no_disk_gives_one_result(tmp_path):
    namespaces = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    done = subprocess.run(
        [*namespaces, sys.executable, "-m", "tests.deploy.isolated_hosts", tmp_path],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        timeout=540,
    )
    for log in sorted(tmp_path.glob("host*.log")):
        print(log.name, log.read_text()[-3000:], sep="\n")
    assert done.returncode == 0
    found = json.loads(done.stdout)
    assert found["see_labels"] == [False, False]
    assert (found["plain"]["rows"], len(found["plain"]["files"])) == (21_000, 10)
    assert found["plain"] == found["cut"] == found["late"]
    assert found["workers_after_the_cut"] == ["host3"]
    assert found["tasks"]["host5"] > 0
    assert found["scratch"] == []
