"""Running a function in a process of its own, which can be killed before any change to a file.

The processes are forked from a server that has imported this module, so each starts in milliseconds.
"""

import functools
import itertools
import multiprocessing
import os
import signal
import sys

import dask
import pytest
import s3fs

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sends POSIX signals")

_CHANGES = {"os.link", "os.rename", "os.remove"}
_S3_CHANGES = {"put_object", "delete_object", "delete_objects"}


@functools.cache
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.store.preloaded"])
    return context


def start(function, *arguments, **options):
    process = processes().Process(target=_in_one_thread, args=(function, arguments, options), daemon=True)
    process.start()
    return process


def finish(process):
    process.join(90)
    if process.exitcode is None:
        process.kill()
    return process.exitcode


def killed_at(step, root, function, *arguments, **options):
    """Whether the function got as far as its `step`-th change under `root`, where it is sent SIGKILL."""
    status = finish(start(_die_at, step, root, function, arguments, options))
    assert status in (0, -signal.SIGKILL)
    return status != 0


def _in_one_thread(function, arguments, options):
    with dask.config.set(scheduler="synchronous"):
        function(*arguments, **options)


def _die_at(step, root, function, arguments, options):
    steps, call_s3 = itertools.count(1), s3fs.S3FileSystem._call_s3

    def count_change():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch_disk(event, details):
        if event in _CHANGES and str(details[0]).startswith(root):
            count_change()

    async def watch_s3(self, method, *arguments, **options):
        if method in _S3_CHANGES:
            count_change()
        return await call_s3(self, method, *arguments, **options)

    sys.addaudithook(watch_disk)
    s3fs.S3FileSystem._call_s3 = watch_s3
    function(*arguments, **options)
