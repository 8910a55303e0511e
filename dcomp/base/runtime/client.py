"""A client that leaves nothing behind when it cannot reach its scheduler, or loses it."""

from typing import Any

from distributed import Client

# Dask would allow twice the timeout for connecting, which may be a moment.
_SECONDS_TO_CLOSE = 60


class ClosingClient(Client):
    """Dask's own client stays open after most failures to start, and keeps its loop's thread after all of them.

    An open one remains Dask's default scheduler. The garbage collector closes it at last, and needs for that the
    lock which Dask holds while it starts any loop's thread. If the collection runs in that new thread, the two
    wait for each other, and another client or cluster fails to start.
    """

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)  # type: ignore[no-untyped-call]
        except BaseException:
            self.__exit__(None, None, None)
            raise

    def close(self, timeout: Any = _SECONDS_TO_CLOSE) -> Any:
        return super().close(timeout)  # type: ignore[no-untyped-call]

    def __exit__(self, *failure: Any) -> None:
        try:
            super().__exit__(*failure)  # type: ignore[no-untyped-call]
        finally:
            # Not in `close`, which the garbage collector calls, and which must then take no lock.
            self._loop_runner.stop()
