"""Compares the results of the compute workloads with their targets, and tabulates them."""

import dataclasses

import workloads
from contenders import PEAK_FLOPS
from race import Result
from report import Cell, Table
from workloads import PEERS, Problem


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Weft beside its rivals, on one problem and one set of cores."""

    name: str
    problem: Problem
    target: float
    weft: Result
    rivals: dict[str, Result]
    ceiling: Result | None

    @property
    def speedup(self) -> float:
        return min(self.rivals[peer].microseconds for peer in self.problem.peers) / self.weft.microseconds

    @property
    def share(self) -> float | None:
        """Of the copy's bandwidth, or of the peak rate of arithmetic."""
        if not self.ceiling:
            return None
        if self.problem.is_memory_bound:
            work = self.problem.bytes_moved / Problem("copy", self.problem.sizes).bytes_moved
        else:
            work = (self.problem.flops or 0) / PEAK_FLOPS
        return work * self.ceiling.microseconds / self.weft.microseconds

    @property
    def is_near_copy(self) -> bool:
        if not (self.ceiling and self.share and self.problem.is_memory_bound):
            return False
        return self.weft.microseconds <= workloads.NEAR_COPY * self.ceiling.microseconds

    @property
    def holds(self) -> bool:
        return self.speedup >= self.target or self.is_near_copy

    def disagreements(self) -> list[str]:
        return [
            f"weft: the output of {self.name} differs from {label}'s: checksum {self.weft.checksum:.7g} against "
            f"{theirs.checksum:.7g}, norm {self.weft.norm:.7g} against {theirs.norm:.7g}."
            for label, theirs in self.rivals.items()
            if not self.weft.agrees_with(theirs)
        ]

    def row(self) -> list[Cell]:
        ours, eigen = self.weft.microseconds, self.rivals.get("eigen")
        copy = self.ceiling if self.problem.is_memory_bound else None
        return [
            self.name,
            ours,
            *(self.rivals[peer].microseconds if peer in self.rivals else None for peer in PEERS),
            self.speedup,
            self.target,
            self.holds,
            eigen.microseconds if eigen else None,
            eigen.microseconds / ours if eigen else None,
            copy.microseconds if copy else None,
            self.share,
        ]


def speed_table(comparisons: list[Comparison]) -> Table:
    columns = {
        "workload": "Workload",
        "weft_us": "Weft, µs",
        "jax_us": "JAX",
        "pytorch_us": "PyTorch",
        "torch.compile_us": "`torch.compile`",
        "speedup": "Speedup",
        "target": "Target",
        "holds": "Holds",
        "eigen_us": "Eigen, µs",
        "over_eigen": "Speedup over Eigen",
        "copy_us": "Copy, µs",
        "share_of_ceiling": "Share of ceiling",
    }
    return Table(columns, [comparison.row() for comparison in comparisons])


def _ratio(name: str, what: str, first: float, second: float, *, least: float = 0, most: float = 0) -> list[Cell]:
    holds = first >= least * second if least else first <= most * second
    return [
        name,
        what,
        first,
        second,
        first / second if second else None,
        f">= {least}" if least else f"<= {most}",
        holds,
    ]


def two_core_row(name: str, one: Result, two: Result) -> list[Cell]:
    return _ratio(name, "µs on one core / on two", one.microseconds, two.microseconds, least=workloads.TWO_CORE_SPEEDUP)


def workspace_row(name: str, weft: Result, jax: Result) -> list[Cell]:
    return _ratio(name, "KiB of workspace / XLA's", weft.workspace_bytes / 1024, jax.workspace_bytes / 1024, most=1)


def large_batch_rows(name: str, usual: Result, large: Result) -> list[list[Cell]]:
    batch = f"at {workloads.BATCH_FACTOR} times the batch / at the usual"
    kibibytes = large.workspace_bytes / 1024, usual.workspace_bytes / 1024
    return [
        _ratio(name, f"µs {batch}", large.microseconds, usual.microseconds, most=workloads.LARGE_BATCH_TIME),
        _ratio(name, f"KiB of workspace {batch}", *kibibytes, most=workloads.LARGE_BATCH_WORKSPACE),
    ]


def scaling_table(rows: list[list[Cell]]) -> Table:
    headings = ["Workload", "Compares", "First", "Second", "Ratio", "Target", "Holds"]
    return Table({heading.lower(): heading for heading in headings}, rows)
