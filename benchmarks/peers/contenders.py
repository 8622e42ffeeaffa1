"""Who races on a compute workload, and on which cores."""

import dataclasses
import sys
from pathlib import Path
from typing import Self

from race import Entry, Worker, allowed_cores
from report import processor_flags
from workloads import Problem

HERE = Path(__file__).parent
SCRIPTS: dict[str, list[str | Path]] = {
    "jax": [HERE / "jax_peer.py"],
    "pytorch": [HERE / "torch_peer.py", "eager"],
    "torch.compile": [HERE / "torch_peer.py", "compile"],
}
CPU_SCRIPTS: dict[str, list[str | Path]] = {
    **{label: [*script, "cpu"] for label, script in SCRIPTS.items()},
    "onnxruntime": [HERE / "onnx_peer.py"],
    "numpy": [HERE / "numpy_peer.py"],
}
# Enough that the loop's start does not show, and a multiple of any processor's arithmetic in one trip round it.
PEAK_FLOPS = 3 * 2**23


def suits_processor(problem: Problem) -> bool:
    """A target in bfloat16 is about instructions that not every processor has."""
    return not problem.is_bfloat16 or bool({"avx512_bf16", "bf16"} & processor_flags())


@dataclasses.dataclass(frozen=True)
class Contenders:
    """Processes on the same cores. Only one core has `eigen`, which also measures its ceilings."""

    weft: Worker
    peers: dict[str, Worker]
    eigen: Worker | None

    @classmethod
    def on(cls, program: Path, core_count: int) -> Self:
        cores = allowed_cores()[-core_count:]
        return cls(
            Worker("weft", [program, "--serve"], cores),
            {label: Worker(label, [sys.executable, *script], cores) for label, script in CPU_SCRIPTS.items()},
            Worker("eigen", [program.with_name("weft_eigen_peer")], cores) if core_count == 1 else None,
        )

    def rivals(self, problem: Problem) -> dict[str, Entry]:
        workers = filter(None, [*self.peers.values(), self.eigen])
        # PyTorch would take minutes for each call, so JAX alone checks the output.
        peers = problem.peers if suits_processor(problem) else ("jax",)
        return {worker.label: Entry(worker, str(problem)) for worker in workers if worker.label in peers}

    def ceiling(self, problem: Problem) -> Entry | None:
        """A copy of the same size, a read of the matrix that one row meets, or else PEAK_FLOPS of multiply-adds."""
        if problem.is_memory_bound:
            bound = Problem("copy", problem.sizes)
        elif problem.is_row:
            bound = Problem("read", problem.sizes[1:])
        else:
            bound = Problem("fma", (PEAK_FLOPS,))
        return Entry(self.eigen, str(bound)) if self.eigen and (problem.is_memory_bound or problem.flops) else None

    def close(self) -> None:
        for worker in filter(None, [self.weft, *self.peers.values(), self.eigen]):
            worker.close()
