"""What the linkages refuse, before they allocate anything."""

from dcomp.base.runtime.resources import machine_memory, thread_count, usable_memory, worker_size
from dcomp.errors import InputError, check_count

MOST_CLUSTERS = 30_000
MOST_VOTES = 10**11
MOST_RESAMPLES = 10_000
_BYTES_PER_CELL = 8


def matrix_fits(n_clusters: int) -> bool:
    return n_clusters <= MOST_CLUSTERS and _BYTES_PER_CELL * n_clusters**2 <= usable_memory(worker_size())


def trees_at_once(n_clusters: int) -> int:
    """How many trees may be under way together. Dask might put all of them on one worker."""
    room = usable_memory(worker_size()) // (2 * _BYTES_PER_CELL * n_clusters**2)
    return max(min(room, 4 * thread_count()), 1)


def check_size(
    n_clusters: int, *, bytes_per_cell: int = _BYTES_PER_CELL, here: bool = False, can_group: bool = True
) -> None:
    """Refuse a matrix past the limit, or one that cannot fit in a worker (or `here`, in this process)."""
    need, have = bytes_per_cell * n_clusters**2, machine_memory() if here else worker_size()
    if n_clusters <= MOST_CLUSTERS and need <= usable_memory(have):
        return
    advice = "Use fewer items"
    if can_group:
        advice = 'Pass `linkage="regraft", via="space"`, or group the items into fewer initial clusters with `init=`'
    if n_clusters > MOST_CLUSTERS:
        cause = f"the limit is {MOST_CLUSTERS:,} of them. {advice}"
    else:
        cause = (
            f"there is {have / 2**30:,.1f} GiB, of which the process itself leaves "
            f"{usable_memory(have) / 2**30:,.1f}. {advice}, or use more memory"
        )
    raise InputError(
        f"The matrix over pairs of {n_clusters:,} items or initial clusters would need "
        f"{need / 2**30:,.1f} GiB of memory in one process, and {cause}."
    )


def check_resamples(n_resamples: object) -> None:
    check_count("The number of resamples", n_resamples, least=0, most=MOST_RESAMPLES)


def check_votes(votes: float) -> None:
    if votes > MOST_VOTES:
        raise InputError(
            f"The table holds {votes:.3g} votes as quadruplets, and exact sums allow {MOST_VOTES:.0e}. "
            "Check the count column, or divide the counts by a common factor."
        )
