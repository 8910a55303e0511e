import distributed

from dcomp.base.runtime.tasks import compute
from dcomp.data.table.graph import keep_blocks
from dcomp.oracles import Points


def test_kept_partitions_are_dealt_out_to_workers_that_may_be_replaced(client):
    kept = keep_blocks(Points([1, 2, 4, 8, 16]).sample("triplet", 20, npartitions=4), "hold", len)
    distributed.wait(kept)

    def wishes(keys, dask_scheduler):
        tasks = [dask_scheduler.tasks[key] for key in keys]
        return [(*task.worker_restrictions, task.loose_restrictions) for task in tasks]

    asked = client.run_on_scheduler(wishes, [part.key for part in kept])
    assert sorted(asked) == sorted(2 * [(worker, True) for worker in client.nthreads()])
    assert compute(kept) == [5] * 4
