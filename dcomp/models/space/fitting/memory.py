"""The memory that the items' state needs, and what the workers allow. Rows are streamed, and need none of it."""

from dcomp.base.runtime.lanes import LANES, WIDE_LANES, padded
from dcomp.base.runtime.resources import thread_count, usable_memory, worker_memory, worker_size
from dcomp.base.runtime.tasks import current_client
from dcomp.errors import InputError
from dcomp.models.space.fitting.blocks import MANY_ITEMS
from dcomp.models.space.fitting.rounds import MOST_DIMENSIONS

# Bytes for each item and dimension. A run has three matrices before and after a round, and its draws twice. They are
# spread over the workers, as are the states that wait in a race. Every worker gets all draws, of two rounds.
_RUN, _WAITING, _DRAWS = 28, 24, 6
# A table that is one block also has its variances and the sums of its gradient in one task.
_IN_ONE_TASK = 48


def most_dimensions(n_items: int, width: int) -> int:
    """As many as the workers have room for. Fewer than `width` is an error."""
    if n_items < MANY_ITEMS:
        needed, room = _IN_ONE_TASK * max(n_items, 1), worker_size()
        where = f"on one worker, and the largest has {room / 2**30:.3g} GiB. Use larger workers"
    else:
        needed, room = (
            int(n_items * ((_RUN + _WAITING) / _n_workers() + _DRAWS)),
            usable_memory(worker_size()),
        )
        where = f"on each of {_n_workers():,} workers, which can spare {room / 2**30:.3g} GiB. Add or enlarge workers"
    # Draws are filled up to whole wide lanes.
    total = needed * width + n_items * _DRAWS * (padded(width, WIDE_LANES) - width)
    if total > room:
        raise InputError(
            f"Fitting {n_items:,} items in {width:,} dimensions needs {total / 2**30:.3g} GiB {where}, "
            "or give a smaller `n_components=`."
        )
    return min(room // needed // LANES * LANES, MOST_DIMENSIONS)


def runs_at_once(n_items: int, n_components: int) -> int:
    """Runs in blocks that go on side by side fill each other's waits. They get up to half of the memory."""
    needed = n_items * padded(n_components) * (_RUN / _n_workers() + _DRAWS)
    return max(int(usable_memory(worker_size()) / 2 / needed), 1)


def _n_workers() -> int:
    """How many of the largest worker would have the memory of all."""
    return max(round(worker_memory() * thread_count() / worker_size()), 1) if current_client() else 1
