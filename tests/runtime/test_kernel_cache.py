import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dcomp

PROGRAM = """
import numpy as np
from distributed import Client

def count():
    from dcomp.data.table.item_sums_kernels import count_rows
    return count_rows(np.zeros(4, np.int32), 1)[0], sum(count_rows.stats.cache_misses.values())

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        print(*np.sum(list(client.run(count).values()), axis=0))
"""


@pytest.mark.slow
@pytest.mark.parametrize("home", ["writable", "missing"])
def test_a_read_only_install_compiles_once_if_it_can_cache_at_all(tmp_path, home):
    shutil.copytree(
        Path(dcomp.__file__).parent, tmp_path / "dcomp", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the folder's place stops even root from writing there.
    for package in (tmp_path / "dcomp").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "program.py").write_text(PROGRAM)
    cache = tmp_path / ("cache" if home == "writable" else "program.py/cache")
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(cache), "HOME": str(cache)}

    def run():
        output = subprocess.check_output([sys.executable, "program.py"], cwd=tmp_path, env=environment)
        votes, compilations = map(int, output.split())
        return votes, compilations > 0

    assert run() == (8, True)
    assert run() == (8, home == "missing")
