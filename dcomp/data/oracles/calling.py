"""Calling a judge that is slow and unreliable: several calls at a time, and again where one fails."""

import logging
import math
import random
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.errors import InputError

log = logging.getLogger("dcomp")

Rows = NDArray[np.intp]
Picks = NDArray[np.int8]

#: Beside the options, which count from 0.
NO_ANSWER, TIE = -1, 127
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0


class Limits(NamedTuple):
    batch_size: int
    concurrency: int
    retries: int


class _Call(NamedTuple):
    rows: Rows
    attempt: int = 0
    pause: float = 0.0


def call_all(
    count: int, call: Callable[[Rows], Picks], keep: Callable[[Rows, Picks], None], limits: Limits
) -> Picks:
    """The picks for `count` questions. Those that never got an answer have `NO_ANSWER`.

    A call's place is given to the next only once `keep` has its answers. So a killed process loses at most
    `concurrency` calls. After an error, the calls in flight are awaited and kept before it is raised.
    """
    size = min(limits.batch_size, max(math.ceil(count / limits.concurrency), 1))
    waiting = deque(_Call(np.arange(first, min(first + size, count))) for first in range(0, count, size))
    picks, stopping = np.full(count, NO_ANSWER, np.int8), threading.Event()
    flying: dict[Future[Picks], _Call] = {}

    def attempt(job: _Call) -> Picks:
        return picks[job.rows] if stopping.wait(job.pause) else call(job.rows)

    def land(finished: set[Future[Picks]]) -> BaseException | None:
        answered, failure = [], None
        for future in finished:
            job, error = flying.pop(future), future.exception()
            if error is None:
                picks[job.rows] = future.result()
                answered.append(job.rows[picks[job.rows] != NO_ANSWER])
            rest = job.rows[picks[job.rows] == NO_ANSWER]
            if len(rest) and job.attempt < limits.retries and _may_pass(error):
                log.debug("Asking again after %r.", error or "a reply that is no option")
                pause = min(FIRST_PAUSE * 2**job.attempt, LONGEST_PAUSE) * random.uniform(0.5, 1)
                waiting.appendleft(_Call(rest, job.attempt + 1, pause if error else 0.0))
            else:
                failure = failure or error
        if len(rows := np.sort(np.concatenate([np.zeros(0, np.intp), *answered]))):
            keep(rows, picks[rows])
        return failure

    with ThreadPoolExecutor(limits.concurrency, "dcomp-judge") as pool:
        # One call at a time stays in the caller's thread, as a window or a prompt for a person needs.
        submit = pool.submit if limits.concurrency > 1 else _at_once
        try:
            while waiting or flying:
                while waiting and len(flying) < limits.concurrency:
                    flying[submit(attempt, waiting[0])] = waiting[0]
                    waiting.popleft()
                if failure := land(wait(flying, return_when=FIRST_COMPLETED).done):
                    raise failure
        finally:
            stopping.set()
            land(wait(flying).done)
    return picks


def _may_pass(error: BaseException | None) -> bool:
    """A reply of the wrong shape is a mistake in the function, which no retry mends."""
    return error is None or (isinstance(error, Exception) and not isinstance(error, InputError))


def _at_once(function: Callable[..., Picks], *args: Any) -> Future[Picks]:
    future: Future[Picks] = Future()
    try:
        future.set_result(function(*args))
    except Exception as error:
        future.set_exception(error)
    return future
