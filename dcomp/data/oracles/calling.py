"""Calling a judge that is slow, unreliable and paid by the call: several calls at a time, and again where one fails."""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.errors import DcompError, InputError

log = logging.getLogger("dcomp")

Rows = NDArray[np.intp]
Picks = NDArray[np.int8]

#: Beside the options, which count from 0.
NO_ANSWER, TIE = -1, 127
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
#: An endpoint that asks for a longer wait has used up its quota for the day.
LONGEST_WAIT = 600.0
#: The failed calls in a row that stop a judge which has never answered. A question in three orders takes three.
FIRST_PATIENCE = 12
#: For one that has, beyond those in flight. Their pauses add up to over a minute, which outlasts a short outage.
LATER_PATIENCE = 20

# HTTP statuses. Some endpoints use 403 for a text that they will not read, and not only for a wrong key.
_RATE_LIMITED = 429
_WRONG_SETUP = (401, 402, 404)
_WRONG_QUESTION = (400, 403, 413, 422)


class Limits(NamedTuple):
    """`budget` counts each question of each call."""

    batch_size: int
    concurrency: int
    retries: int
    budget: float


class _Call(NamedTuple):
    rows: Rows
    attempt: int = 0
    due: float = 0.0


class Calls:
    """Puts `count` questions to a judge, through `call`, and hands each call's answers to `keep`.

    A call's place is given to the next only once `keep` has its answers. So a killed process loses at most
    `concurrency` calls. Each failure in a row closes one place until an answer comes, and retries queue behind
    the new questions. So a few calls tell a bad question from a broken judge.

    Attributes:
        picks: for each question. Those that got no answer have `NO_ANSWER`.
        made: the share of the budget that was used.
        error: the last exception that cost a question its answer.
    """

    def __init__(self, count: int, call: Callable[[Rows], Picks], limits: Limits, has_answered: bool) -> None:
        size = min(limits.batch_size, max(math.ceil(count / limits.concurrency), 1))
        self.picks, self.made, self.has_answered = np.full(count, NO_ANSWER, np.int8), 0, has_answered
        self.error: BaseException | None = None
        self._last_error: BaseException | None = None
        self._call, self._limits = call, limits
        self._waiting = deque(_Call(np.arange(at, min(at + size, count))) for at in range(0, count, size))
        self._flying: dict[Future[Picks], _Call] = {}
        self._failures, self._resume_at = 0, 0.0

    def run(self, keep: Callable[[Rows, Picks], None]) -> None:
        """After an error, the calls in flight are awaited and kept before it is raised."""
        with ThreadPoolExecutor(self._limits.concurrency, "dcomp-judge") as pool:
            # One call at a time stays in the caller's thread, as a window or a prompt for a person needs.
            submit = pool.submit if self._limits.concurrency > 1 else _at_once
            try:
                while (pause := self._start(submit)) is not None or self._flying:
                    if not self._flying:
                        time.sleep(pause or 0)
                    elif fatal := self._land(wait(self._flying, pause, FIRST_COMPLETED).done, keep):
                        raise fatal
            finally:
                self._land(wait(self._flying).done, keep)
        if self._is_broken or (self._last_error and not self.has_answered):
            raise self._stopped()

    def _start(self, submit: Callable[..., Future[Picks]]) -> float | None:
        """Fill the free places. Gives the seconds until the next call is due, if a place waits for it."""
        while self._waiting and len(self._flying) < max(self._limits.concurrency - self._failures, 1):
            job = self._waiting[0]
            if self._is_broken or (left := self._limits.budget - self.made) <= 0:
                break
            if (pause := max(job.due, self._resume_at) - time.monotonic()) > 0:
                return pause
            job = self._waiting.popleft()._replace(rows=job.rows[: int(min(left, len(job.rows)))])
            self.made += len(job.rows)
            self._flying[submit(self._call, job.rows)] = job
        return None

    def _land(self, done: set[Future[Picks]], keep: Callable[[Rows, Picks], None]) -> BaseException | None:
        """Gives an error that ends the run."""
        answered, fatal = [], None
        for future in [each for each in self._flying if each in done]:
            job, error = self._flying.pop(future), future.exception()
            if error is not None:
                fatal = self._failed(job, error) or fatal
                continue
            self.picks[job.rows] = future.result()
            is_open = self.picks[job.rows] == NO_ANSWER
            if is_open.all():
                self._count_failure(job, None)
            else:
                self._failures, self.has_answered = 0, True
                answered.append(job.rows[~is_open])
            if is_open.any() and job.attempt < self._limits.retries:
                self._waiting.append(_Call(job.rows[is_open], job.attempt + 1))
        if answered:
            rows = np.sort(np.concatenate(answered))
            keep(rows, self.picks[rows])
        return fatal

    def _failed(self, job: _Call, error: BaseException) -> BaseException | None:
        log.debug("A call to the judge failed with %r.", error)
        status, asked_wait, now = _status(error), _retry_after(error), time.monotonic()
        is_limited = status == _RATE_LIMITED
        self.made -= is_limited * len(job.rows)
        # A reply of the wrong shape is a mistake in the function, which no retry mends.
        is_final = isinstance(error, InputError) or not isinstance(error, Exception)
        if is_final or status in _WRONG_SETUP or (asked_wait or 0) > LONGEST_WAIT:
            return error
        self._count_failure(job._replace(attempt=0) if is_limited else job, error)
        if is_limited:
            self._waiting.appendleft(job)
        elif status in _WRONG_QUESTION and len(job.rows) > 1:
            self._waiting.extend(_Call(row, job.attempt) for row in job.rows[:, None])
        elif status not in _WRONG_QUESTION and job.attempt < self._limits.retries:
            self._waiting.append(_Call(job.rows, job.attempt + 1, now + _pause(job.attempt)))
        elif len(job.rows) > 1:
            return error
        else:
            self.error = error
        beyond = self._failures - self._limits.concurrency
        if asked_wait is None and (is_limited or (beyond > 0 and self._limits.retries)):
            asked_wait = 0 if status in _WRONG_QUESTION else _pause(max(beyond, 0) / 4)
        self._resume_at = max(self._resume_at, now + (asked_wait or 0))
        return None

    def _count_failure(self, job: _Call, error: BaseException | None) -> None:
        """The retries of bad questions come together at the end, and say nothing about the judge."""
        self._failures += job.attempt == 0 or not self.has_answered
        self._last_error = error

    @property
    def _is_broken(self) -> bool:
        patience = self._limits.concurrency + LATER_PATIENCE if self.has_answered else FIRST_PATIENCE
        return self._failures >= patience

    def _stopped(self) -> BaseException:
        message = f"The judge gave no answer to its last {self._failures:,} calls, so the run stopped."
        if self._last_error is None:
            return DcompError(f"{message} Check what it returns. Its answers so far are kept.")
        self._last_error.add_note(f"{message} Its answers so far are kept.")
        return self._last_error


def _pause(doublings: float) -> float:
    return float(min(FIRST_PAUSE * 2 ** min(doublings, 30), LONGEST_PAUSE))


def _reply(error: BaseException) -> Any:
    """The errors of openai, httpx and requests hold the endpoint's reply. That of urllib is one."""
    reply = getattr(error, "response", None)
    return error if reply is None else reply


def _status(error: BaseException) -> object:
    reply = _reply(error)
    return getattr(reply, "status_code", getattr(reply, "status", None))


def _retry_after(error: BaseException) -> float | None:
    """The header has seconds or a date."""
    value = (getattr(_reply(error), "headers", None) or {}).get("Retry-After", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _at_once(function: Callable[..., Picks], *args: Any) -> Future[Picks]:
    future: Future[Picks] = Future()
    try:
        future.set_result(function(*args))
    except Exception as error:
        future.set_exception(error)
    return future
