"""Building Dask graphs, and running them on whichever scheduler the caller has."""

import contextlib
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import dask
import dask.base
import dask.callbacks
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph

from dcomp.base.runtime.progress import QUIET_SECONDS, progress, progress_wanted

if TYPE_CHECKING:
    from distributed import Client

_MOST_LAYERS = 64

# For each client, the workers that have been checked, and the check.
_watches: dict[str, tuple[set[str], Callable[[list[str]], None]]] = {}


def task(name: str, function: Callable[..., Any], *args: Any) -> Delayed:
    """One call, shown on the dashboard as `name`. Delayed arguments, and lists of them, are resolved."""
    # Dask optimises and copies the whole graph behind a list of Delayed, but not behind single ones.
    if any(_lists_tasks(arg) for arg in args):
        flat: list[Any] = []
        function = partial(_call_with_lists, function, [_flatten(arg, flat) for arg in args])
        args = tuple(flat)
    # The random name spares Dask from hashing the arguments.
    key = f"{name}-{uuid.uuid4().hex}"
    call: Delayed = delayed(function, name=key, pure=False)(*args, dask_key_name=key)
    return call if len(args) <= _MOST_LAYERS else _in_one_layer(call)


def _lists_tasks(arg: Any) -> bool:
    return isinstance(arg, list) and any(isinstance(each, Delayed) or _lists_tasks(each) for each in arg)


def _flatten(arg: Any, flat: list[Any]) -> Any:
    """Move the values into `flat`, and give their positions there in the same nesting."""
    if _lists_tasks(arg):
        return [_flatten(each, flat) for each in arg]
    flat.append(arg)
    return len(flat) - 1


def _call_with_lists(function: Callable[..., Any], positions: list[Any], *flat: Any) -> Any:
    return function(*_unflatten(positions, flat))


def _unflatten(positions: Any, flat: tuple[Any, ...]) -> Any:
    return [_unflatten(each, flat) for each in positions] if isinstance(positions, list) else flat[positions]


def tree_reduce(
    name: str, combine: Callable[[list[Any]], Any], parts: Sequence[Delayed], *, fan_in: int = 8
) -> Delayed:
    """Combine the parts, in order, a few at a time. `combine` runs at least once."""
    level = list(parts)
    while len(level) > fan_in:
        level = [task(name, combine, level[start : start + fan_in]) for start in range(0, len(level), fan_in)]
    total = task(name, combine, level)
    return total if len(parts) <= _MOST_LAYERS else _in_one_layer(total)


def _in_one_layer(call: Delayed) -> Delayed:
    """Each task is a layer of its own, and Dask's time to copy and cull layers is quadratic in their number."""
    return Delayed(call.key, HighLevelGraph.from_collections(call.key, dict(call.dask)))


def in_one_graph(calls: list[Delayed]) -> list[Delayed]:
    """The same tasks, for handing many to Dask at once."""
    if len(calls) <= _MOST_LAYERS:
        return calls
    whole = task("collect", _identity, calls)
    return [Delayed(call.key, whole.dask, layer=whole.key) for call in calls]


def current_client() -> "Client | None":
    """The caller's client, if Dask would send work to one."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client

    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def this_worker() -> str | None:
    """The address of the worker that runs this task, if one does."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker

    try:
        return str(get_worker().address)
    except ValueError:
        return None


@contextlib.contextmanager
def checking_workers(client: "Client", check: Callable[[list[str]], None]) -> Iterator[None]:
    """Within the block, `compute` gives no result before `check` has passed the workers that have joined."""
    _watches[client.id] = set(client.nthreads()), check
    try:
        yield
    finally:
        _watches.pop(client.id, None)


def compute(tasks: Any, title: str = "") -> Any:
    """The value of a Delayed, or of a list, tuple or dict of them. A title gives it a progress bar."""
    try:
        result = _compute(tasks, title)
    except Exception:
        _check_newcomers()  # One of them may be the cause.
        raise
    _check_newcomers()
    return result


def _check_newcomers() -> None:
    client = current_client() if _watches else None
    if client and client.id in _watches and client.status == "running":
        known, check = _watches[client.id]
        if new := sorted(client.nthreads().keys() - known):
            check(new)
            known.update(new)


def _compute(tasks: Any, title: str) -> Any:
    if not (title and progress_wanted()):
        many = isinstance(tasks, list) and len(tasks) > _MOST_LAYERS
        return dask.base.compute(task("collect", _identity, tasks) if many else tasks)[0]
    whole = task("collect", _identity, tasks)
    if client := current_client():
        return _compute_on_cluster(client, whole, title)
    with (
        progress(title, len(whole.__dask_graph__())) as advance,
        dask.callbacks.Callback(posttask=lambda *_: advance(1)),
    ):
        return whole.compute()


def _compute_on_cluster(client: "Client", whole: Delayed, title: str) -> Any:
    import distributed

    future = client.compute(whole)
    # A traceback would keep the future alive, and with it the work that was interrupted.
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(future.release)
        try:
            distributed.wait(future, timeout=QUIET_SECONDS)
        except TimeoutError:
            # Dask's own bar, which follows the scheduler's tasks, writes to standard output.
            with contextlib.redirect_stdout(sys.stderr):
                print(title)
                distributed.progress(future)
        return future.result()


def _identity(value: Any) -> Any:
    return value
