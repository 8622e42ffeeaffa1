"""The collective workloads in torch.distributed, on Gloo over loopback. Usage: gloo_peer.py FOLDER

mpirun starts two of these. They meet through a file in FOLDER, and rank 0 prints workload,microseconds.
"""

import os
import statistics
import sys
import time
from pathlib import Path

import torch
from torch import distributed

from race import calls_in_a_sample

REPLICAS = 2
SAMPLES = 15
# The number of leaves, and the floats in each.
WORKLOADS = {
    "all_reduce_4B": (1, 1),
    "all_reduce_1MiB": (1, 2**18),
    "all_reduce_64MiB": (1, 2**24),
    "all_reduce_tree": (100, 2**8),
}


def time_workload(name: str, rank: int) -> float:
    count, size = WORKLOADS[name]
    inputs = [(torch.arange(1, count * size + 1) * (replica + 1) % 1009).float() for replica in range(REPLICAS)]
    values = inputs[rank].clone()
    leaves = values.split(size)

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            # Several leaves are packed for one call, as DistributedDataParallel packs them.
            packed = torch.cat(leaves) if count > 1 else values
            distributed.all_reduce(packed)
            if count > 1:
                torch.split_with_sizes_copy(packed, [size] * count, out=leaves)
        slowest = torch.tensor(time.perf_counter() - start)
        distributed.all_reduce(slowest, distributed.ReduceOp.MAX)
        return float(slowest)

    seconds(1)
    if not torch.equal(values, inputs[0] + inputs[1]):
        sys.exit(f"weft: Gloo's sum in {name} is wrong.")
    # Gloo sums in place, so the values then double until they are infinite. That does not slow an addition.
    calls = calls_in_a_sample(seconds)
    return statistics.median(seconds(calls) for _ in range(SAMPLES)) / calls * 1e6


def main() -> None:
    folder = Path(sys.argv[1])
    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["PMI_RANK"])
    if sys.platform == "linux":
        # The same two cores as Weft's. Gloo has threads of its own, so each rank may use both.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:REPLICAS])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=REPLICAS)
    for name in WORKLOADS:
        microseconds = time_workload(name, rank)
        if rank == 0:
            print(f"{name}/gloo,{microseconds:.3f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
