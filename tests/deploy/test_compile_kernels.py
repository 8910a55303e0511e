import os
import subprocess
import sys

import pytest

from tests.deploy.test_files import DEPLOY
from tests.jobs.nightly import Nightly
from tests.jobs.test_run import EVERY_STEP, put_two_groups
from tests.store.places import Place


@pytest.mark.slow
def test_a_job_compiles_nothing_after_the_images_script(tmp_path):
    """The script's own compiling is shared with the other tests, through the cache."""
    variables = os.environ | {"NUMBA_DEBUG_CACHE": "1"}

    def kernels_used(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], env=variables, capture_output=True, text=True, check=True
        )
        return {
            line.rpartition(os.sep)[2] for line in done.stdout.splitlines() if line.startswith("[cache] data")
        }

    disk = Place(str(tmp_path))
    put_two_groups(disk)
    job = Nightly(disk, tmp_path / "job.toml").write(
        EVERY_STEP
        + "[[steps]]\nrun = 'cluster'\nname = 'default'\n"
        + "[[steps]]\nrun = 'fit'\ncap_repeats = 2\n[[steps]]\nrun = 'similar'\n[[steps]]\nrun = 'evaluate'\n"
    )
    compiled = kernels_used(DEPLOY / "compile_kernels.py")
    needed = kernels_used("-m", "dcomp", "run", job.file)
    assert len(needed) > 10
    assert needed <= compiled
