"""What the linkages refuse, before they allocate anything."""

from dcomp.errors import InputError
from dcomp.runtime.resources import machine_memory, worker_size

MOST_CLUSTERS = 30_000
MOST_VOTES = 10**11


def check_size(
    n_clusters: int, *, bytes_per_cell: int = 8, here: bool = False, can_group: bool = True
) -> None:
    """Refuse a matrix past the limit, or one that cannot fit in a worker (or `here`, in this process)."""
    need, have = bytes_per_cell * n_clusters**2, machine_memory() if here else worker_size()
    if n_clusters <= MOST_CLUSTERS and need <= have:
        return
    advice = "Group the items into fewer initial clusters with `init=`"
    advice = advice if can_group else "Use fewer items"
    if n_clusters > MOST_CLUSTERS:
        cause = f"the limit is {MOST_CLUSTERS:,} of them. {advice}"
    else:
        cause = f"there is {have / 2**30:,.1f} GiB. {advice}, or use more memory"
    raise InputError(
        f"The matrix over pairs of {n_clusters:,} items or initial clusters would need "
        f"{need / 2**30:,.1f} GiB of memory in one process, and {cause}."
    )


def check_votes(votes: float) -> None:
    if votes > MOST_VOTES:
        raise InputError(
            f"The table holds {votes:.3g} votes as quadruplets, and exact sums allow {MOST_VOTES:.0e}. "
            "Check the count column, or divide the counts by a common factor."
        )
