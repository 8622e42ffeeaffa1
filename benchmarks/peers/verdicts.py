"""Compares the results of the compute workloads with their targets, and tabulates them."""

import dataclasses

import workloads
from contenders import PEAK_FLOPS, suits_processor
from race import TOLERANCE, Result
from report import Cell, Table
from workloads import PEERS, Problem

# A quarter of the spacing of bfloat16, since the contenders round different sums to it.
BFLOAT16_TOLERANCE = 2**-9


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Weft beside its rivals, on one problem and one set of cores."""

    name: str
    problem: Problem
    wanted: float
    weft: Result
    rivals: dict[str, Result]
    ceiling: Result | None

    @property
    def best_peer(self) -> float:
        return min(result.microseconds for result in self.rivals.values())

    @property
    def speedup(self) -> float:
        return self.best_peer / self.weft.microseconds

    @property
    def target(self) -> float:
        if self.problem.is_row and self.ceiling:
            return min(self.wanted, workloads.READ_SHARE * self.best_peer / self.ceiling.microseconds)
        return self.wanted

    @property
    def is_measured(self) -> bool:
        return suits_processor(self.problem)

    @property
    def holds(self) -> bool:
        return self.speedup >= self.target

    def share(self, microseconds: float) -> float | None:
        """Of the bandwidth of the copy or the read, or of the peak rate of arithmetic in float."""
        if not self.ceiling:
            return None
        if self.problem.is_memory_bound:
            work = self.problem.bytes_moved / Problem("copy", self.problem.sizes).bytes_moved
        else:
            work = 1 if self.problem.is_row else (self.problem.flops or 0) / PEAK_FLOPS
        return work * self.ceiling.microseconds / microseconds

    def disagreements(self) -> list[str]:
        tolerance = BFLOAT16_TOLERANCE if self.problem.is_bfloat16 else TOLERANCE
        return [
            f"weft: the output of {self.name} differs from {label}'s: checksum {self.weft.checksum:.7g} against "
            f"{theirs.checksum:.7g}, norm {self.weft.norm:.7g} against {theirs.norm:.7g}."
            for label, theirs in self.rivals.items()
            if not self.weft.agrees_with(theirs, tolerance)
        ]

    def row(self) -> list[Cell]:
        theirs = self.share(self.best_peer)
        return [
            self.name,
            self.weft.microseconds,
            *(self.rivals[peer].microseconds if peer in self.rivals else None for peer in PEERS),
            self.speedup,
            self.target,
            self.holds if self.is_measured else "not measured",
            self.share(self.weft.microseconds),
            theirs,
            "slow peer" if theirs and theirs < workloads.SLOW_SHARE else "",
        ]


def speed_table(comparisons: list[Comparison]) -> Table:
    columns = {
        "workload": "Workload",
        "weft_us": "Weft, µs",
        "jax_us": "JAX",
        "pytorch_us": "PyTorch",
        "torch.compile_us": "`torch.compile`",
        "onnxruntime_us": "ONNX Runtime",
        "numpy_us": "NumPy",
        "eigen_us": "Eigen",
        "speedup": "Speedup",
        "target": "Target",
        "holds": "Holds",
        "share_of_ceiling": "Share of ceiling",
        "peers_share": "Best peer's share",
        "flag": "Flag",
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


def two_core_row(name: str, one: Result, two: Result, least: float) -> list[Cell]:
    return _ratio(name, "µs on one core / on two", one.microseconds, two.microseconds, least=least)


def precision_row(name: str, narrow: Result, wide: Result) -> list[Cell]:
    return _ratio(name, "µs in bfloat16 / in float", narrow.microseconds, wide.microseconds, most=1)


def limit_row(name: str, workspace_bytes: float) -> list[Cell]:
    return _ratio(
        name, "MiB of workspace / its limit", workspace_bytes / 2**20, workloads.WORKSPACE_LIMITS[name], most=1
    )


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
